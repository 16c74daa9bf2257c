// Package provider is Capstan's side of the provider contract. It gives a provider's functions their input,
// checks what they return, and caches what does not change. What is the same under every provider is in the
// package capabilities.
package provider

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/capabilities"
	"capstan.dev/capstan/internal/cluster/health"
	"capstan.dev/capstan/internal/cluster/undecodable"
	"capstan.dev/capstan/internal/cue"
	"capstan.dev/capstan/internal/fault"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/phrase"
)

// Evaluator runs the CUE of providers and of definitions, as *cue.Evaluator does.
type Evaluator interface {
	Describe(context.Context, cue.Provider) (*cue.Description, error)
	Call(ctx context.Context, p cue.Provider, f cue.Function, in json.RawMessage) (json.RawMessage, error)
	Define(ctx context.Context, files map[string]string, naming cue.Naming) (*model.Definition, error)
	Admit(ctx context.Context, d *model.Definition, in json.RawMessage) (json.RawMessage, error)
	Review(ctx context.Context, d *model.Definition, in json.RawMessage) (json.RawMessage, error)
}

// Runtime runs providers. It is safe for concurrent use, and a process needs only one.
type Runtime struct {
	evaluator Evaluator
	loaded    *cache[*loaded]
	installed *cache[*installed]
	defined   *cache[capabilities.Kind]
	known     knownKinds
}

// NewRuntime returns a Runtime with empty caches.
func NewRuntime(evaluator Evaluator) *Runtime {
	return &Runtime{
		evaluator: evaluator,
		loaded:    newCache[*loaded](), installed: newCache[*installed](), defined: newCache[capabilities.Kind](),
	}
}

// Description is what a provider declares. It is shared: do not change it.
type Description struct {
	// Capability is a key, as are Requires and Uses.
	Capability string
	Summary    string
	Requires   []string
	Uses       []string
	Honours    []string
	APIs       []schema.GroupVersionKind
	// MinKubernetesVersion is empty if it states none.
	MinKubernetesVersion string
	// Modes has the values of config.mode, the default first. It is empty if a change of that is no swap.
	Modes []string
	// Aggregates says that its components depend on the Addons' shares.
	Aggregates bool
	// GivesFacts says that it has #Facts.
	GivesFacts bool
	// Health has its own rules, over the standard ones.
	Health health.Rules
}

// loaded is a revision's CUE, checked against the contract.
type loaded struct {
	name        string
	source      cue.Provider
	description *Description
	managed     bool
}

// Describe checks a revision's definition against the contract, and returns what it declares.
func (r *Runtime) Describe(ctx context.Context, revision *model.Revision) (*Description, error) {
	l, err := r.load(ctx, revision)
	if err != nil {
		return nil, err
	}
	return l.description, nil
}

// DescribeFiles is Describe for CUE that is no definition yet.
func (r *Runtime) DescribeFiles(ctx context.Context, files map[string]string) (*Description, error) {
	return r.describeAmong(ctx, r.Kinds(), files)
}

// describeAmong also refuses the keys of other capabilities that look misspelt, or that the provider could never have.
func (r *Runtime) describeAmong(
	ctx context.Context, kinds capabilities.Registry, files map[string]string,
) (*Description, error) {
	d, err := r.describe(ctx, kinds, cue.NewProvider(files))
	if d == nil {
		return nil, err
	}
	errs := []error{err}
	for _, key := range slices.Concat(d.Requires, d.Uses) {
		_, known := kinds.ByKey(key)
		if _, near := phrase.Closest(key, kinds.Keys()); !known && (near || slices.Contains(d.Requires, key)) {
			errs = append(errs,
				providerError("requires, uses: there is no capability %q%s", key, phrase.Hint(key, kinds.Keys())))
		}
	}
	return d, errors.Join(errs...)
}

// Check checks a definition against the contract and its own name, and returns what it declares.
func (r *Runtime) Check(ctx context.Context, definition *v1alpha1.CapabilityProvider) (*Description, error) {
	return r.CheckAmong(ctx, r.Kinds(), definition)
}

// CheckAmong is Check for a platform that has other kinds than the Runtime knows.
func (r *Runtime) CheckAmong(
	ctx context.Context, kinds capabilities.Registry, definition *v1alpha1.CapabilityProvider,
) (*Description, error) {
	if err := undecodable.Error(definition); err != nil {
		return nil, err
	}
	d, err := r.describeAmong(ctx, kinds, definition.Spec.Files)
	if err != nil {
		return nil, err
	}
	kind := kinds.Named(d.Capability)
	if definition.Spec.Capability != kind.Kind {
		return nil, fault.Stall(v1alpha1.ReasonInvalidSpec, "is %s, but the files implement %s",
			definition.Spec.Capability, kind.Kind).At("spec.capability")
	}
	if name := kind.ProviderName(NameOf(definition)); definition.Name != name {
		return nil, fault.Stall(v1alpha1.ReasonInvalidSpec, "a provider of %s must be named %s",
			kind.Kind, name).At("metadata.name")
	}
	return d, nil
}

func (r *Runtime) load(ctx context.Context, revision *model.Revision) (*loaded, error) {
	return r.loaded.get(ctx, revision.ID, func() (*loaded, error) {
		l := &loaded{name: revision.Provider, source: cue.NewProvider(revision.Files), managed: isManaged(revision)}
		var own capabilities.Registry
		if d := revision.Definition; d != nil {
			own = own.With(capabilities.KindOf(d.Key, d))
		}
		var err error
		l.description, err = r.describe(ctx, own, l.source)
		return l, l.attribute(err)
	})
}

func (r *Runtime) describe(
	ctx context.Context, kinds capabilities.Registry, source cue.Provider,
) (*Description, error) {
	declared, err := r.evaluator.Describe(ctx, source)
	if err != nil {
		return nil, err
	}
	var rest struct {
		Description          string            `json:"description"`
		Uses                 []string          `json:"uses"`
		MinKubernetesVersion string            `json:"minKubernetesVersion"`
		Modes                []string          `json:"modes"`
		Health               []json.RawMessage `json:"health"`
	}
	if err := json.Unmarshal(declared.Data, &rest); err != nil {
		return nil, providerError("%v", err)
	}
	d := &Description{
		Capability: declared.Capability, Summary: rest.Description,
		Requires: declared.Requires, Uses: rest.Uses, Honours: declared.Honours,
		MinKubernetesVersion: rest.MinKubernetesVersion, Aggregates: declared.Defines(cue.Aggregate),
		GivesFacts: declared.Defines(cue.ProvideFacts), Modes: rest.Modes,
	}
	for _, api := range declared.APIs {
		d.APIs = append(d.APIs, schema.GroupVersionKind(api))
	}

	kind, known := kinds.ByKey(d.Capability)
	switch {
	case !known:
		return nil, providerError("capability: there is no capability %q%s",
			d.Capability, phrase.Hint(d.Capability, kinds.Keys()))
	case !kind.BuiltIn() && kind.Definition() == nil:
		return nil, providerError("capability: CapabilityDefinition %s is not in effect; correct that first", kind.Key)
	}
	d.Health, err = acceptHealth(rest.Health)
	errs := []error{err}
	for _, name := range d.Honours {
		if !slices.Contains(kind.Fields, name) {
			errs = append(errs, providerError("honours: %s has no field %q%s", kind.Kind, name, phrase.Hint(name, kind.Fields)))
		}
	}
	if len(d.Modes) > 0 && !kind.InjectsProxy {
		errs = append(errs, providerError("modes: a provider of %s can have none; remove them", kind.Kind))
	}
	if slices.Contains(slices.Concat(d.Requires, d.Uses), d.Capability) {
		errs = append(errs, providerError("a provider of %s cannot require or use %s itself", kind.Kind, kind.Key))
	}
	return d, errors.Join(errs...)
}

// call runs one of a provider's functions.
func call[Out, In any](ctx context.Context, r *Runtime, l *loaded, f cue.Function, in In) (*Out, error) {
	data, err := json.Marshal(in)
	if err != nil {
		return nil, fmt.Errorf("encoding the input of %s: %w", f, err)
	}
	if data, err = r.evaluator.Call(ctx, l.source, f, data); err != nil {
		return nil, l.attribute(err)
	}
	out := new(Out)
	if err := decode(data, out, strict); err != nil {
		return nil, l.badOutput(f, err)
	}
	return out, nil
}

func (l *loaded) settingsField() string { return "spec.providerSettings." + l.name }

func (l *loaded) componentField(name string) string { return l.settingsField() + ".components." + name }
