package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/capabilities"
	"capstan.dev/capstan/internal/cluster/health"
	"capstan.dev/capstan/internal/engine/observe"
	"capstan.dev/capstan/internal/fault"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/object"
	"capstan.dev/capstan/internal/provider"
)

// Integrations are judged after a deploy and apart from it. So whatever a provider's controller says of one, no app is
// rolled back, deployed again or pruned for it.

// integrationJudge gives each of an Addon's integrations a Verdict.
type integrationJudge struct{ *pass }

// healthCache is what is remembered of the health of one Bundle's objects.
type healthCache struct {
	bundle     string
	judgements observe.Judgements
	// origins stands in for those of a Snapshot that has none. It is nil until it is needed.
	origins []model.Origin
}

// healthOf returns what is remembered for a Bundle, and forgets that for any other.
func (s *session) healthOf(snapshot *model.Snapshot) *healthCache {
	if s.health == nil || s.health.bundle != snapshot.Digest {
		s.health = &healthCache{bundle: snapshot.Digest, judgements: observe.Judgements{}}
	}
	return s.health
}

// Verdicts returns the health of an Addon's integrations by key, as it was last judged. The map is shared. Status
// cannot stand in for it, since that does not say which revision it speaks of.
func (e *Engine) Verdicts(addon model.Key) map[string]model.Verdict {
	e.mu.Lock()
	defer e.mu.Unlock()
	if s := e.sessions[addon]; s != nil {
		return s.verdicts
	}
	return nil
}

// OnVerdicts registers the function that is told when an Addon's Verdicts change. Call it before any reconcile. The
// function must not block.
func (e *Engine) OnVerdicts(changed func(model.Key)) { e.verdictsChanged = changed }

// reportVerdicts judges the integrations, and returns why a required one keeps the Addon from being Ready, or nil.
func (j integrationJudge) reportVerdicts(ctx context.Context) *fault.Error {
	verdicts, err := j.judgeIntegrations(ctx)
	j.engine.mu.Lock()
	changed := !maps.Equal(j.session.verdicts, verdicts)
	j.session.verdicts, j.report.Verdicts = verdicts, verdicts
	j.engine.mu.Unlock()
	if changed && j.engine.verdictsChanged != nil {
		j.engine.verdictsChanged(j.key)
	}
	if err != nil {
		return fault.Of(j.retry.backOff(err))
	}
	return firstUnready(verdicts)
}

// firstUnready returns the first failure of a required integration, or else the first wait for one, or nil.
func firstUnready(verdicts map[string]model.Verdict) (first *fault.Error) {
	for _, key := range slices.Sorted(maps.Keys(verdicts)) {
		switch v := verdicts[key].All; {
		case !verdicts[key].Required:
		case v.Health == v1alpha1.HealthFailed:
			return fault.Stall(v1alpha1.ReasonIntegrationFailed, "the %s integration has failed: %s", key, v.Message)
		case v.Health == v1alpha1.HealthProgressing && first == nil:
			first = fault.Wait(v1alpha1.ReasonProgressing, "waiting for the %s integration: %s", key, v.Message)
		}
	}
	return first
}

// judgeIntegrations returns a Verdict for each integration of the latest Bundle, or nil while they are being written.
func (j integrationJudge) judgeIntegrations(ctx context.Context) (map[string]model.Verdict, error) {
	latest, attempt := j.record.Latest(), j.record.Attempt
	beingWritten := attempt != nil && (attempt.Phase == model.PhasePrepare || attempt.Amended)
	if j.Providers == nil || latest == nil || len(latest.Outline.Integrations) == 0 || beingWritten {
		return nil, nil
	}
	findings, err := j.examineIntegrations(ctx)
	if err != nil {
		return nil, err
	}
	verdicts := map[string]model.Verdict{}
	for _, integration := range latest.Outline.Integrations {
		var v model.Verdict
		if integration.InPlace() {
			v = observe.Sum(findings[integration.Key]).Awaiting(integration.Awaits)
		}
		if v.Awaited != "" && v.All.Message == "" && j.isStateful(integration.Key) {
			v = v.Awaiting(v.Awaited) // An app cannot work without its data, so silence is not enough.
		}
		v.Required = integration.Required
		if attempt == nil {
			v.Revision = integration.Revision
		}
		verdicts[integration.Key] = v
	}
	return verdicts, nil
}

func (j integrationJudge) isStateful(key string) bool {
	active := j.Capabilities(j.key)[key].Active
	return active != nil && active.Definition != nil && active.Definition.Stateful
}

// examineIntegrations returns what is found of each integration object that counts, by capability.
func (j integrationJudge) examineIntegrations(ctx context.Context) (map[string][]observe.Finding, error) {
	entries := slices.DeleteFunc(slices.Clone(j.record.Inventory),
		func(e model.Entry) bool { return e.Role != model.RoleIntegration })
	if len(entries) == 0 {
		return nil, nil
	}
	providers, err := j.integrators(ctx)
	if err != nil {
		return nil, err
	}
	findings, observer := map[string][]observe.Finding{}, j.observer(nil)
	for _, entry := range entries {
		if !health.Judged(entry.GroupKind()) && !providers.haveRuleFor(entry) {
			continue
		}
		from, current, err := j.originOf(ctx, entry.Ref)
		if err != nil {
			return nil, err
		}
		if !current {
			continue // It is about to be pruned.
		}
		maker, known := providers[from.Source]
		if !known {
			maker.Rules = health.Standard // Its definition is no longer at hand.
		}
		rule := maker.Rules[entry.GroupKind()]
		state, counts, err := observer.Integration(ctx, j.key, entry, rule)
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", entry.Ref, err)
		}
		if counts {
			findings[from.Key] = append(findings[from.Key], observe.Finding{
				Ref: entry.Ref, Health: state, Beside: maker.beside,
				Due: (maker.Managed || entry.Stateful) && !maker.beside && rule.Judges() && !rule.Silent,
			})
		}
	}
	return findings, nil
}

// integrators holds the providers that the Addon is integrated with, by the Source of their objects.
type integrators map[string]integrator

type integrator struct {
	provider.Health
	// beside says that it is not the Addon's own, and runs only while a swap lasts.
	beside bool
}

func (all integrators) haveRuleFor(entry model.Entry) bool {
	for _, i := range all {
		if i.Rules[entry.GroupKind()].Judges() {
			return true
		}
	}
	return false
}

func (j integrationJudge) integrators(ctx context.Context) (integrators, error) {
	all, views := integrators{}, j.Capabilities(j.key)
	for _, integration := range j.record.Latest().Outline.Integrations {
		kind := capabilities.KindOf(integration.Key, nil)
		view := views[integration.Key]
		for _, revision := range []*model.Revision{view.Beside, view.Active} {
			if revision == nil || !integration.InPlace() {
				continue
			}
			h, err := j.Providers.Health(ctx, revision)
			if err != nil {
				return nil, err
			}
			all[provider.Source(kind, revision.Provider)] = integrator{h, revision != view.Active}
		}
	}
	return all, nil
}

// originOf reports false for an object that the latest Bundle does not have.
func (j integrationJudge) originOf(ctx context.Context, ref object.Ref) (model.Origin, bool, error) {
	origins := j.record.Latest().Origins
	if origins == nil {
		memory := j.session.healthOf(j.record.Latest())
		if memory.origins == nil {
			bundle, err := j.bundles.unpack(ctx, j.record.Latest())
			if err != nil {
				return model.Origin{}, false, err
			}
			memory.origins = bundle.Origins()
		}
		origins = memory.origins
	}
	if i := slices.IndexFunc(origins, func(o model.Origin) bool { return o.Ref == ref }); i >= 0 {
		return origins[i], true, nil
	}
	return model.Origin{}, false, nil
}

// componentRules returns the rules of the providers that install the Addon. It is nil for one that is no component.
// They are kept out of its spec, so that a rule that is new deploys nothing.
func componentRules(ctx context.Context, p *pass) (health.Rules, error) {
	if p.Providers == nil || !p.facts().IsComponent() {
		return nil, nil
	}
	rules := maps.Clone(health.Standard)
	for _, revision := range p.Installers(p.key.Name) {
		h, err := p.Providers.Health(ctx, revision)
		if err != nil {
			return nil, err
		}
		maps.Copy(rules, h.Rules)
	}
	return rules, nil
}
