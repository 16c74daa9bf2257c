package engine

import (
	"context"
	"slices"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/engine/decide"
	"capstan.dev/capstan/internal/engine/plan"
	"capstan.dev/capstan/internal/engine/redact"
	"capstan.dev/capstan/internal/model"
)

// Preview is what reconciling or deleting an Addon would do. Making one writes nothing.
type Preview struct {
	model.Plan
	// Operation is empty for a deletion.
	Operation model.Operation
	// Refusal sums up the Plan's problems, or is nil.
	Refusal error
	// Redactor knows the secrets that the Plan's objects may hold outside Secrets.
	Redactor *redact.Redactor
	// Bundle is what would be deployed, and Deployed what is. Either may be nil.
	Bundle, Deployed *model.Bundle
}

// Plan previews applying an Addon, by the very steps that Reconcile takes before its first write.
// Dependencies that are not Ready do not stop it.
func (e *Engine) Plan(ctx context.Context, addon *v1alpha1.Addon) (*Preview, error) {
	return e.preview(ctx, addon, previewDeploy)
}

// PlanRemoval previews deleting an Addon.
func (e *Engine) PlanRemoval(ctx context.Context, addon *v1alpha1.Addon) (*Preview, error) {
	return e.preview(ctx, addon, previewRemoval)
}

func (e *Engine) preview(
	ctx context.Context, addon *v1alpha1.Addon, fill func(context.Context, *pass, *Preview) error,
) (_ *Preview, err error) {
	p, preview := e.newPass(addon, nil), &Preview{}
	if err := p.load(ctx); err != nil {
		return nil, err
	}
	if preview.Deployed, err = p.bundles.unpack(ctx, p.record.Latest()); err != nil {
		return nil, err
	}
	user, err := p.identity.FallBack(ctx, addon.TargetNamespace(), &e.abilities)
	if err != nil {
		return nil, err
	}
	if user != "" {
		preview.Warnings = append(preview.Warnings, "planned with your own rights, because "+user+
			" has none yet or you may not act as it; the operator deploys as that identity")
	}

	if err := fill(ctx, p, preview); err != nil {
		return nil, p.mask.error(ctx, err)
	}
	preview.Refusal = plan.Refusal(preview.Problems, addon, e.Namespace)
	p.mask.preview(ctx, preview)
	return preview, nil
}

// previewDeploy accepts each Transition that a reconcile would store, and goes on from there.
func previewDeploy(ctx context.Context, p *pass, preview *Preview) error {
	if f := p.facts(); decide.Next(f, decide.Start) == decide.GiveUp {
		p.accept(decide.Abandon(f))
	}
	candidate, err := proposer{p}.compile(ctx, p.platform(), p.facts().Edited())
	if err != nil {
		return err
	}
	course, err := proposer{p}.choose(ctx, candidate)
	if err != nil {
		return err
	}
	p.accept(decide.Transition{Record: course.Record})
	if heldBack := p.facts().HeldBack(); heldBack != nil {
		preview.Warnings = append(preview.Warnings, heldBack.Error())
	}
	if divergence := p.facts().Divergence(); divergence != "" {
		preview.Warnings = append(preview.Warnings, divergence)
	}
	if preview.Operation = course.Operation; course.Action == decide.Hold {
		return nil
	}

	planned, err := proposer{p}.plan(ctx, course)
	if err != nil {
		return err
	}
	if _, err := (proposer{p}).intend(ctx, course, planned); err != nil {
		return err
	}
	// A Sync passes over the Release's objects, which any other operation checks and writes.
	f := p.facts()
	if course.Operation == model.Sync && decide.Next(f, decide.Advance) == decide.Maintain && !f.State().Diverged() {
		if err := previewRepairs(ctx, repairer{p}, planned); err != nil {
			return err
		}
	}
	planned.Warnings = slices.Concat(
		preview.Warnings, rotationWarnings(course.Bundle), course.Bundle.Warnings, planned.Warnings)
	preview.Plan, preview.Bundle = *planned, course.Bundle
	return nil
}

// previewRepairs adds the repairs of drift that would follow a plan, and warns of drift that would stay.
func previewRepairs(ctx context.Context, r repairer, planned *model.Plan) error {
	seen, err := r.observer(nil).Observe(ctx, r.record)
	if err != nil {
		return err
	}
	suspects := slices.DeleteFunc(seen.Suspects, func(e model.Entry) bool { return !e.Role.OfRelease() })
	_, repairs, err := r.planRepairs(ctx, suspects)
	if err != nil {
		return err
	}
	for _, step := range repairs.Steps {
		change := describeDrift(step)
		i := slices.IndexFunc(planned.Steps, func(s model.Step) bool { return s.Entry.Slot() == step.Entry.Slot() })
		passedOver := i >= 0 && planned.Steps[i].Action == model.ActionUnchanged
		if change == "" || !passedOver || step.Entry.Drift == v1alpha1.DriftIgnore {
			continue
		}
		if why := decide.ObstacleToRepair(step, repairs.Problems); why != "" {
			planned.Warnings = append(planned.Warnings, unrepaired(change, why))
			continue
		}
		step.Why = "a repair of drift"
		planned.Steps[i] = step
	}
	return nil
}

func previewRemoval(ctx context.Context, p *pass, preview *Preview) error {
	planner, err := p.planner(ctx, nil, nil)
	if err != nil {
		return err
	}
	preview.Removals, preview.Problems, err = planner.Remove(ctx, p.record.Inventory, plan.Uninstalling)
	if err != nil || preview.Deployed == nil || decide.SkipsDeleteHooks(p.facts()) {
		return err
	}
	for _, event := range []model.HookEvent{model.PreDelete, model.PostDelete} {
		for _, hook := range preview.Deployed.Hooks(event) {
			preview.Steps = append(preview.Steps, model.Step{
				Entry:  model.Entry{Ref: hook.Ref(), Role: model.RoleHook},
				Action: model.ActionRun, Why: string(event) + " hook",
			})
		}
	}
	return nil
}
