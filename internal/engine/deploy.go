package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/cluster/kube"
	"capstan.dev/capstan/internal/engine/decide"
	"capstan.dev/capstan/internal/engine/plan"
	"capstan.dev/capstan/internal/fault"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/object"
)

// deployer carries out the Record's Attempt, phase by phase. Each phase can be repeated, so a crash only repeats work.
type deployer struct {
	*pass
	// plan is the Attempt's, for as long as nothing may have invalidated it.
	plan *model.Plan
}

// advance takes the Attempt as far as it goes now. It returns why it has not finished, if it has not.
func (d *deployer) advance(ctx context.Context) error {
	attempt := d.record.Attempt
	if attempt.Amended {
		attempt.Failure = nil
	}
	err := d.runPhases(ctx)
	if err == nil {
		return d.retry.backOff(d.finish(ctx))
	}
	setback := d.classify(ctx, attempt.Progress, err)
	if setback.Failed != nil {
		return d.fail(ctx, setback)
	}
	return d.pause(ctx, setback.Report)
}

// replanning runs a step again, with a new plan, while objects change between being planned and being written.
func (d *deployer) replanning(step func() error) error {
	return retryStale(func() error {
		err := step()
		if errors.Is(err, errStale) {
			d.plan = nil
		}
		return err
	})
}

func (d *deployer) runPhases(ctx context.Context) error {
	attempt := d.record.Attempt
	phases := attempt.Phases()
	at := slices.Index(phases, attempt.Phase)
	if attempt.Amended {
		err := d.replanning(func() error { return d.write(ctx, supports) })
		if err == nil {
			err = d.replanning(func() error { return d.closeOpenRoutes(ctx) })
		}
		if err == nil && attempt.Passed(model.PhasePrune) {
			err = d.replanning(func() error { return d.prune(ctx) })
		}
		if err != nil {
			return err
		}
		attempt.Amended = false
	}
	for _, phase := range phases[at:] {
		if phase != attempt.Phase {
			attempt.Progress = model.Progress{Phase: phase, Since: d.Clock.Now(), Tries: attempt.Tries}
		}
		if err := d.replanning(func() error { return d.runPhase(ctx, phase) }); err != nil {
			return err
		}
	}
	return nil
}

func (d *deployer) runPhase(ctx context.Context, phase model.Phase) error {
	attempt := d.record.Attempt
	pre, post := attempt.Operation.Events()
	switch phase {
	case model.PhasePrepare:
		return d.prepare(ctx)
	case model.PhasePreHooks:
		return d.runHooks(ctx, pre)
	case model.PhaseApply:
		return d.write(ctx, func(s model.Step) bool { return !s.Late })
	case model.PhasePostHooks:
		return d.runHooks(ctx, post)
	case model.PhasePrune:
		return d.prune(ctx)
	case model.PhaseLate:
		return d.writeLate(ctx)
	case model.PhaseHealth:
		return awaitHealth(ctx, d.pass)
	case model.PhaseTest:
		return d.runHooks(ctx, model.Test)
	}
	return fmt.Errorf("the phase %q has no step", phase)
}

func (d *deployer) runHooks(ctx context.Context, event model.HookEvent) error {
	run, err := newHookRun(ctx, d.pass, event, &d.record.Attempt.Progress)
	if err != nil || len(run.hooks) == 0 {
		return err
	}
	d.plan = nil // A hook may change anything.
	return run.runAll(ctx)
}

// supports selects what must be in place before hooks and pods run: crds/, Secrets and integration objects.
func supports(s model.Step) bool {
	return !s.Late && slices.Contains([]model.Role{model.RoleCRD, model.RoleSecret, model.RoleIntegration}, s.Entry.Role)
}

// prepare makes the namespace, opens the Helm record, which locks out other deployers, and writes what supports
// the Release.
func (d *deployer) prepare(ctx context.Context) error {
	_, planned, err := d.planAttempt(ctx)
	if err != nil {
		return err
	}
	if planned.Namespace != nil {
		_, err := d.Client.Apply(ctx, planned.Namespace, kube.ApplyOptions{Create: true})
		if err != nil && !kube.IsStale(err) {
			return fmt.Errorf("create namespace %s: %w", d.record.TargetNamespace, err)
		}
	}
	target := object.Ref{Kind: object.Namespace.Kind, Name: d.record.TargetNamespace}
	createsTarget := func(s model.Step) bool { return s.Entry.Ref == target && s.Action == model.ActionCreate }
	if err := d.write(ctx, createsTarget); err != nil {
		return err
	}
	if d.record.Attempt.Failure == nil && decide.LockDueIn(d.facts()) == 0 {
		if err := d.writeRevision(ctx, d.asDeploy().Pending()); err != nil {
			return err
		}
	}
	kinds := kindsOfCRDs(planned.Steps)
	if err := d.write(ctx, supports); err != nil || d.record.Attempt.Operation == model.Sync {
		return err
	}
	if err := d.closeOpenRoutes(ctx); err != nil {
		return err
	}
	return awaitKinds(ctx, d.pass, kinds)
}

// planAttempt returns the Attempt's plan, which is made anew after a pause or a hook: the cluster has moved on.
func (d *deployer) planAttempt(ctx context.Context) (*plan.Planner, *model.Plan, error) {
	planner, err := d.latestPlanner(ctx)
	if err != nil || d.plan != nil {
		return planner, d.plan, err
	}
	planner.Applied = d.record.Attempt.Passed(model.PhaseApply)
	planned, err := planner.Deploy(ctx, d.record.Attempt.Operation)
	if err == nil {
		err = d.refuse(ctx, planned.Problems)
	}
	if err == nil {
		err = awaitRecompile(d.pass, planner.Bundle, planned)
	}
	if err == nil && d.record.Intend(planned.Steps) {
		err = d.save(ctx)
	}
	if err == nil {
		d.plan = planned
	}
	return planner, planned, err
}

// write carries out the steps of the Attempt's plan that match, hooks aside, and takes them out of it.
func (d *deployer) write(ctx context.Context, matches func(model.Step) bool) error {
	planner, planned, err := d.planAttempt(ctx)
	if err != nil {
		return err
	}
	var due, rest []model.Step
	for _, step := range planned.Steps {
		if step.Entry.Role != model.RoleHook && matches(step) {
			due = append(due, step)
		} else {
			rest = append(rest, step)
		}
	}
	planned.Steps = rest
	if err := d.carryOut(ctx, planner, due); err != nil {
		return err
	}
	if adopted := model.NamesOf(due, model.ActionAdopt); adopted != "" {
		d.report.event(v1alpha1.ReasonAdopted, "Took over %s", adopted)
	}
	return nil
}

// prune removes what the Bundle no longer has. It waits for finalizers only if it is about to delete a workload,
// which may be the controller that has to remove them.
func (d *deployer) prune(ctx context.Context) error {
	planner, planned, err := d.planAttempt(ctx)
	if err != nil {
		return err
	}
	rest := planned.Removals
	if slices.ContainsFunc(rest, deletesController) {
		n := slices.IndexFunc(rest, func(s model.Step) bool {
			return s.Action != model.ActionOrphan && plan.StageOf(s.Entry) != plan.StageCustomObjects
		})
		if err := d.carryOut(ctx, planner, rest[:n]); err != nil {
			return err
		}
		rest = rest[n:]
	}
	if err := d.carryOut(ctx, planner, rest); err != nil && !fault.IsWaiting(err) {
		return err
	}
	for _, step := range planned.Removals {
		d.record.Drop(step.Entry.Slot())
	}
	if orphans := model.NamesOf(planned.Removals, model.ActionOrphan); orphans != "" {
		d.report.event(v1alpha1.ReasonOrphaned, "Left in place, and no longer managed: %s", orphans)
	}
	planned.Removals = nil
	return nil
}

func deletesController(s model.Step) bool {
	return s.Action == model.ActionDelete && s.Entry.Role == model.RoleObject && s.Entry.Group == "apps"
}

// writeLate writes the objects whose kinds appear only once the app runs, as each does.
func (d *deployer) writeLate(ctx context.Context) error {
	_, planned, err := d.planAttempt(ctx)
	if err != nil {
		return err
	}
	var late []model.Step
	for _, step := range planned.Steps {
		if step.Late && step.Entry.Role != model.RoleHook {
			late = append(late, step)
			d.report.Unserved = d.report.Unserved || step.Entry.Role == model.RoleIntegration
		}
	}
	if err := d.write(ctx, func(s model.Step) bool { return !s.Late }); err != nil {
		return err
	}
	return waitFor(ctx, d.pass, late)
}
