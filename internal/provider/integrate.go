package provider

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/capabilities"
	"capstan.dev/capstan/internal/cue"
	"capstan.dev/capstan/internal/fault"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/object"
)

// App is the Addon once its chart is rendered.
type App struct {
	// Release is nil for an Addon that has neither a source nor objects.
	Release *model.Release
	// Secrets are the Bundle's, with those of Wiring.ClientSecrets among them.
	Secrets   []model.Object
	Cluster   model.Cluster
	Lifecycle model.Lifecycles
	// Operands are merged and valid. Widening is as in model.Input.
	Operands map[string]v1alpha1.Operand
	Widening model.Widening
}

// Result holds the fields of a model.Bundle that integrations give, sorted as it has them.
type Result struct {
	Integrations []model.Integration
	Pods         []model.PodMetadata
	Coverage     model.Coverage
	Hosts        []string
	URLs         []string
	Warnings     []string
	// Requests has, by key, what each integration's provider was asked. No Bundle keeps it.
	Requests map[string]json.RawMessage
}

// integrator holds the state of one call of Integrate.
type integrator struct {
	*Wiring
	source App
	app    *capabilities.App
	// pods holds what providers add to each workload, by its ID.
	pods     map[string]podMetadata
	warnings []string
	asked    map[string]json.RawMessage
}

// Integrate has each provider integrate the app. Call it once. It fails if a required integration cannot be
// made, or a request names something that the chart does not have.
func (w *Wiring) Integrate(ctx context.Context, source App) (*Result, error) {
	if len(w.pending) == 0 {
		return &Result{Coverage: model.Coverage{Full: w.coversFully(source), Operands: source.Operands}}, nil
	}
	contents, err := w.contents(ctx, source)
	if err != nil {
		return nil, err
	}
	app, err := w.binding.NewApp(contents)
	if err != nil {
		return nil, err
	}
	i := &integrator{Wiring: w, source: source, app: app, pods: map[string]podMetadata{}}
	result := &Result{}
	i.deferEntries()
	var errs []error
	for _, p := range w.pending {
		if !p.skipped() {
			if err := i.connect(ctx, p); err != nil && w.makesGates(p) {
				errs = append(errs, err)
			} else if err != nil {
				errs = append(errs, w.skipOrFail(p, err, i.causeOf(err)))
			}
		}
		result.Integrations = append(result.Integrations, p.result)
	}
	if err := joinByUrgency(errs); err != nil {
		return nil, err
	}
	slices.SortFunc(result.Integrations, func(a, b model.Integration) int { return strings.Compare(a.Key, b.Key) })
	result.Requests = i.asked
	result.Hosts, result.URLs = w.binding.Addresses()
	drains, undrained := w.binding.Drains(app)
	result.Pods, result.Warnings = i.podMetadata(drains), append(i.warnings, undrained...)
	result.Warnings = append(result.Warnings, w.withheldWarnings()...)
	i.reportCoverage(result, contents)
	return result, nil
}

// causeOf classifies a failure of connect. A wrong target is a mistake in an Addon that brings its own chart. A
// component's may be gone because of an override, and a live one may be gone only for now.
func (i *integrator) causeOf(err error) cause {
	reason := fault.Of(err).Reason
	wrongTarget := reason == v1alpha1.ReasonInvalidSpec
	switch {
	case reason == v1alpha1.ReasonUnsupported, reason == v1alpha1.ReasonNotAllowed, wrongTarget && i.binding.IsComponent():
		return bySpec
	case wrongTarget && i.addon.Spec.Source != nil:
		return byMistake
	default:
		return byOutage
	}
}

// connect runs an integration's providers, and fills in its result. It keeps nothing if it fails.
func (i *integrator) connect(ctx context.Context, p *pendingIntegration) error {
	made, err := i.runEnforced(ctx, p)
	if err != nil {
		return err
	}
	p.result.Mode = p.active.description.ModeOf(p.active.capability)
	outputs := []*output{made}
	if p.overlaps() {
		other, err := i.runBeside(ctx, p)
		if err != nil {
			return err
		}
		outputs = append(outputs, other)
	}
	i.asked = union(i.asked, map[string]json.RawMessage{p.kind.Key: made.request})
	seen := map[object.Ref]bool{}
	for _, out := range outputs {
		i.binding.Connect(p.kind, out.connections)
		for _, o := range out.objects {
			if !seen[o.Ref()] {
				p.result.Objects, seen[o.Ref()] = append(p.result.Objects, o), true
			}
		}
		if out.share != nil {
			p.result.Shares = union(p.result.Shares, map[string]json.RawMessage{out.provider: out.share})
		}
		for _, warning := range out.warnings {
			i.warnings = append(i.warnings, p.kind.Key+": "+warning)
		}
	}
	slices.SortFunc(p.result.Objects, func(a, b model.Object) int { return a.Ref().Compare(b.Ref()) })
	for _, w := range i.app.Workloads {
		i.pods[w.ID] = podMetadata{
			Labels:      union(i.pods[w.ID].Labels, made.pods.Labels, made.workloads[w.ID].Labels),
			Annotations: union(i.pods[w.ID].Annotations, made.pods.Annotations, made.workloads[w.ID].Annotations),
		}
	}
	return i.finishGates(p, made)
}

// overlaps reports whether a swap has a second provider serve the Addon too.
func (p *pendingIntegration) overlaps() bool {
	return p.beside != nil && p.beside.name != p.active.name && p.kind.Overlap != capabilities.OverlapNone
}

// runBeside runs the provider that the Addon is not assigned to. What it cannot honour is only reported.
func (i *integrator) runBeside(ctx context.Context, p *pendingIntegration) (*output, error) {
	out := &output{}
	err := p.kind.Unhonoured(i.requests, p.beside.provider)
	if err == nil {
		out, err = i.run(ctx, p.kind, p.beside)
	}
	switch {
	case err != nil && fault.Of(err).Reason == v1alpha1.ReasonUnsupported:
		return &output{
			warnings: []string{fmt.Sprintf("provider %s does not serve the Addon during the swap: %v", p.beside.name, err)},
		}, nil
	case err != nil:
		return nil, err
	case p.kind.Overlap == capabilities.OverlapShares:
		out.objects, out.connections = nil, capabilities.Connections{}
	}
	out.warnings = nil
	return out, nil
}

// output is the checked result of #Integrate.
type output struct {
	provider    string
	request     json.RawMessage
	objects     []model.Object
	pods        podMetadata
	workloads   map[string]podMetadata
	share       json.RawMessage
	warnings    []string
	connections capabilities.Connections
}

func (i *integrator) run(ctx context.Context, kind capabilities.Kind, in *installed) (*output, error) {
	resolved, err := i.binding.Resolve(kind, in.name, i.app)
	if err != nil {
		return nil, err
	}
	addon := i.identity(resolved)
	raw, err := call[integrateOutput](ctx, i.runtime, in.loaded, cue.Integrate, integrateInput{
		contextInput: in.context, Facts: in.provider.FactsJSON(), Peers: in.provider.Peers,
		Addon: addonInput{addon, i.app.WorkloadsFor(kind)}, Request: resolved.Request,
	})
	if err != nil {
		return nil, mapFaults(err, func(f *fault.Error) { f.Message, f.Field = f.Error(), kind.Field() })
	}
	if err := in.unsupported(kind.Field(), raw.Unsupported); err != nil {
		return nil, err
	}
	if err := errors.Join(i.check(raw), raw.Check(kind, in.provider)); err != nil {
		return nil, in.badOutput(cue.Integrate, err)
	}
	out := &output{
		provider: in.name, pods: raw.Pods, workloads: raw.Workloads, warnings: append(resolved.Warnings, raw.Warnings...),
		request: resolved.Request, connections: raw.Connections,
	}
	if out.objects, err = i.finish(ctx, in, raw); err != nil {
		return nil, err
	}
	if len(raw.Share) > 0 {
		out.share, err = json.Marshal(share{Addon: addon, Share: raw.Share})
	}
	return out, err
}

// identity returns the Addon as the CUE that is given a request sees it.
func (w *Wiring) identity(request capabilities.Resolved) addonIdentity {
	return addonIdentity{
		ID: w.addon.Namespace + "/" + w.addon.Name, Name: w.addon.Name, Namespace: w.addon.TargetNamespace(),
		ReleaseName: w.addon.ReleaseName(), ObjectName: request.ObjectName,
	}
}

func (i *integrator) check(out *integrateOutput) error {
	if err := out.Pods.check(); err != nil {
		return fmt.Errorf("pods: %w", err)
	}
	byID := func(w *capabilities.Workload, id string) int { return cmp.Compare(w.ID, id) }
	for _, id := range sortedKeys(out.Workloads) {
		if _, found := slices.BinarySearchFunc(i.app.Workloads, id, byID); !found && !i.isGate(id) {
			return fmt.Errorf("workloads: the app has no %s", id)
		}
		if err := out.Workloads[id].check(); err != nil {
			return fmt.Errorf("workloads.%s: %w", id, err)
		}
	}
	for _, c := range out.Secrets {
		if out.Objects[c.Object] == nil {
			return fmt.Errorf("secrets: there is no object %q", c.Object)
		}
	}
	return out.Objects.check()
}

// finish copies secrets into a provider's objects, and makes them ready to apply.
func (i *integrator) finish(ctx context.Context, in *installed, out *integrateOutput) ([]model.Object, error) {
	var finished []model.Object
	for _, key := range sortedKeys(out.Objects) {
		o := model.Object{Content: out.Objects[key], Source: Source(in.kind, in.name)}
		for _, c := range out.Secrets {
			if c.Object != key {
				continue
			}
			value, err := i.copiedValue(ctx, in, c)
			if err != nil {
				return nil, mapFaults(err, func(f *fault.Error) { f.Field = in.kind.Field() })
			}
			if !setAt(o.Content.Object, c.Pointer, value) {
				return nil, in.badOutput(cue.Integrate, fmt.Errorf("secrets: object %q has no place %s", key, c.Pointer))
			}
			if o.Ref().GroupKind() != object.Secret {
				o.Sensitive = append(o.Sensitive, c.Pointer)
			}
		}
		if err := errors.Join(in.markStateful(o.Content), object.Normalize(o.Content)); err != nil {
			return nil, in.badOutput(cue.Integrate, fmt.Errorf("object %q: %w", key, err))
		}
		finished = append(finished, o)
	}
	return finished, nil
}

// podMetadata joins what the providers add to pods with Capstan's own marks. Those follow from the request
// alone, so that pods do not restart for them when a skipped integration becomes possible.
func (i *integrator) podMetadata(drains map[string]object.Drain) []model.PodMetadata {
	var all []model.PodMetadata
	for _, w := range i.app.Workloads {
		m := model.PodMetadata{
			Workload: w.Ref, Labels: union(i.pods[w.ID].Labels, w.Marks), Annotations: i.pods[w.ID].Annotations,
		}
		m.Drain, m.At = drains[w.ID], w.Place()
		if m.Labels != nil || m.Annotations != nil || m.Drain.Seconds > 0 {
			all = append(all, m)
		}
	}
	return byWorkload(all)
}

// union returns a new map in which a later layer wins, or nil if that would be empty.
func union[T any](layers ...map[string]T) map[string]T {
	all := map[string]T{}
	for _, layer := range layers {
		maps.Copy(all, layer)
	}
	if len(all) == 0 {
		return nil
	}
	return all
}
