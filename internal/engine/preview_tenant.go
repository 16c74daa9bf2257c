package engine

import (
	"context"
	"reflect"
	"slices"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/compile/secrets"
	"capstan.dev/capstan/internal/engine/decide"
	"capstan.dev/capstan/internal/engine/plan"
	"capstan.dev/capstan/internal/fault"
	"capstan.dev/capstan/internal/model"
)

// A tenant cannot read its Addon's Record, nor all of its integration objects. So its preview rebuilds the Record from
// the Helm release, as after a loss, and compares the integration objects with those that the live spec compiles to.

const byOperator = "only the operator may dry-run it"

// PlanAsTenant is Plan, or PlanRemoval if deleting is set, for an Engine whose client may read only the Addon's own
// namespace. live is the Addon that the cluster has, or nil.
func PlanAsTenant(ctx context.Context, e *Engine, addon, live *v1alpha1.Addon, deleting bool) (*Preview, error) {
	p, preview := e.newPass(addon, nil), &Preview{}
	p.tenant = true
	if _, err := p.identity.FallBack(ctx, addon.TargetNamespace(), &e.abilities); err != nil {
		return nil, err
	}
	if addon.TargetNamespace() == addon.Namespace && addon.Spec.Source != nil {
		if err := p.ledger.Load(ctx, 0); err != nil {
			return nil, err
		}
	}
	t := tenantPreview{pass: p, Preview: preview}
	t.compileLive(ctx, live)
	if err := t.plan(ctx, deleting); err != nil {
		return nil, p.mask.error(ctx, err)
	}
	preview.Refusal = plan.Refusal(preview.Problems, addon, e.Namespace)
	p.mask.preview(ctx, preview)
	return preview, nil
}

// CompileAsTenant returns what a live Addon's spec compiles to, for an Engine like that of PlanAsTenant. It reads no
// Helm record, so it also serves a user who may read no Secret, unless the Addon itself reads one.
func CompileAsTenant(ctx context.Context, e *Engine, addon *v1alpha1.Addon) (*model.Bundle, error) {
	p := e.newPass(addon, nil)
	p.tenant = true
	if _, err := p.identity.FallBack(ctx, addon.TargetNamespace(), &e.abilities); err != nil {
		return nil, err
	}
	candidate, err := proposer{p}.compile(ctx, p.platform(), false)
	return candidate.Bundle, p.mask.error(ctx, err)
}

// ClusterAsTenant is Engine.Cluster for such an Engine.
func ClusterAsTenant(ctx context.Context, e *Engine, addon *v1alpha1.Addon) model.Cluster {
	r := e.unwatchedReader(addon)
	r.tenant = true
	_, _ = r.identity.FallBack(ctx, addon.TargetNamespace(), &e.abilities) // If this fails, so does the first read.
	return r
}

type tenantPreview struct {
	*pass
	*Preview
}

// compileLive takes what the live spec compiles to for what is deployed.
func (t tenantPreview) compileLive(ctx context.Context, live *v1alpha1.Addon) {
	if live == nil || live.Status.ObservedGeneration == 0 {
		return
	}
	edited := t.addon
	defer func() { t.addon = edited }()
	t.addon = live
	candidate, err := proposer{t.pass}.compile(ctx, t.platform(), false)
	if err != nil {
		t.Warnings = append(t.Warnings,
			"the live spec does not compile, so what its integrations and secrets have made is not known")
		return
	}
	t.Deployed = candidate.Bundle
	for _, item := range t.Deployed.Items() {
		if item.Role != model.RoleIntegration {
			t.record.Put(model.Entry{
				Ref: item.Ref(), Version: item.Content.GroupVersionKind().Version, Role: item.Role, Generated: item.Generated,
			})
		}
	}
}

func (t tenantPreview) plan(ctx context.Context, deleting bool) error {
	candidate, err := proposer{t.pass}.compile(ctx, t.platform(), true)
	if err != nil {
		return err
	}
	course, err := proposer{t.pass}.choose(ctx, candidate)
	if err != nil {
		return err
	}
	if course.Action == decide.HandOver {
		return fault.Stall(v1alpha1.ReasonForbidden, "its release is as an installer left it, and only the operator's "+
			"record says more; ask the platform team for a plan, or compare the files with capstan diff --base")
	}
	t.accept(decide.Transition{Record: course.Record})
	if deleting {
		err := previewRemoval(ctx, t.pass, t.Preview)
		t.Removals = append(t.Removals, compareIntegrations(t.Deployed, nil)...)
		return err
	}

	t.Bundle, t.Operation = course.Bundle, course.Operation
	if t.Deployed != nil && !t.Bundle.HasChart() { // With no Helm release, nothing else shows that it is installed.
		t.Operation = model.Upgrade
		if t.Deployed.ReleaseDigest() == t.Bundle.ReleaseDigest() {
			t.Operation = model.Sync
		}
	}
	course.Bundle = new(*course.Bundle)
	course.Bundle.Integrations, course.Bundle.URLs = nil, nil // Without URLs, no host is claimed.
	planned, err := proposer{t.pass}.plan(ctx, course)
	if err != nil {
		return err
	}
	// The operator's Bundle goes on holding the store when nothing is generated any more.
	isStore := func(s model.Step) bool { return secrets.IsStore(t.record, s.Entry) }
	planned.Removals = slices.DeleteFunc(planned.Removals, isStore)
	planned.Steps = append(planned.Steps, compareIntegrations(t.Deployed, t.Bundle)...)
	planned.Warnings = slices.Concat(t.Warnings, t.Bundle.Warnings, planned.Warnings)
	t.Plan = *planned
	return nil
}

// compareIntegrations has a step for each integration object of two Bundles, either of which may be nil.
func compareIntegrations(before, after *model.Bundle) (steps []model.Step) {
	old := integrationItems(before)
	for _, item := range integrationItems(after) {
		step := model.Step{
			Entry:  model.Entry{Ref: item.Ref(), Role: item.Role},
			Action: model.ActionCreate, Desired: item.Content, Unverified: byOperator,
		}
		if i := slices.IndexFunc(old, func(o model.Item) bool { return o.Ref() == item.Ref() }); i >= 0 {
			step.Action, step.Live = model.ActionUpdate, old[i].Content
			if reflect.DeepEqual(step.Live, step.Desired) {
				step.Action, step.Unverified = model.ActionUnchanged, ""
			}
			old = slices.Delete(old, i, i+1)
		}
		steps = append(steps, step)
	}
	for _, item := range old {
		steps = append(steps, model.Step{Entry: model.Entry{Ref: item.Ref(), Role: item.Role}, Action: model.ActionDelete})
	}
	return steps
}

func integrationItems(b *model.Bundle) []model.Item {
	if b == nil {
		return nil
	}
	return slices.DeleteFunc(b.Items(), func(item model.Item) bool { return item.Role != model.RoleIntegration })
}
