package engine

import (
	"context"
	"fmt"
	"sync"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/engine/decide"
	"capstan.dev/capstan/internal/engine/lifecycle"
	"capstan.dev/capstan/internal/helm"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/object"
)

// reservations holds the objects that deploys under way are about to create or adopt. Guarded writes give each
// object one owner by themselves, but two Addons that start together could win a part each, and both be stuck.
// Nothing but that is at stake, so reservations are not stored.
type reservations struct {
	mu      sync.Mutex
	holders map[object.Ref]model.Key
	held    map[model.Key][]object.Ref
}

// reserve takes all the objects that the plan is about to make the Addon's, or takes none and lists those that
// another Addon holds.
func reserve(p *pass, b *model.Bundle, planned *model.Plan) []model.Problem {
	f, policy := p.facts(), lifecycle.New(b.Lifecycle)
	var wanted []object.Ref
	for _, step := range planned.Steps {
		takes := step.Action == model.ActionAdopt
		if step.Action == model.ActionCreate {
			decision := policy.Decide(lifecycle.Subject{Entry: step.Entry, Desired: step.Desired})
			takes = decision.Create.Strategy != v1alpha1.CreateSkipIfExists
		}
		if takes && mayWrite(f, step) {
			wanted = append(wanted, step.Entry.Ref)
		}
	}
	if opensRelease(f, b) { // Its record may be written last.
		wanted = append(wanted, object.Ref{
			Kind: object.Secret.Kind, Namespace: f.Release().Namespace, Name: helm.ReleaseSecretName(f.Release().Name, 1),
		})
	}
	var problems []model.Problem
	for ref, holder := range p.engine.reservations.replace(p.key, wanted) {
		p.Watcher.FollowAddon(p.key, holder)
		problems = append(problems,
			model.Problem{Ref: ref, Reason: v1alpha1.ReasonPreexistingObjects, Message: "belongs to Addon " + holder.String()})
	}
	return problems
}

// opensRelease reports whether deploying a Bundle would write the first record of a Helm release.
func opensRelease(f decide.Facts, b *model.Bundle) bool { return b.HasChart() && len(f.Revisions) == 0 }

// confirmReleaseFree looks again for a Helm release whose first record has just been reserved. Another Addon may have
// reserved it, written it and let go, all since the revisions were loaded.
func confirmReleaseFree(ctx context.Context, p *pass, b *model.Bundle) error {
	f := p.facts()
	if !opensRelease(f, b) {
		return nil
	}
	revisions, err := p.Watcher.Revisions(ctx, p.key, f.Release())
	if err == nil && len(revisions) > 0 {
		err = fmt.Errorf("someone else installed Helm release %s while this install was being planned", f.Release())
	}
	return err
}

// mayWrite reports whether the Addon is known to have the right to a step. A tenant's chart can name anyone's object
// in a step that cannot be dry-run, as when its kind or its namespace does not exist yet.
func mayWrite(f decide.Facts, step model.Step) bool {
	dryRun := step.DryRun && step.Unverified == ""
	platform := f.OfPlatform() || step.Entry.Role == model.RoleIntegration
	return dryRun || platform || step.Entry.Namespace == f.Addon.Namespace
}

// release gives up an Addon's reservations.
func (r *reservations) release(addon model.Key) { r.replace(addon, nil) }

// replace gives up what an Addon holds, and takes refs unless others hold some of them, which it then returns.
func (r *reservations) replace(addon model.Key, refs []object.Ref) (taken map[object.Ref]model.Key) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, ref := range r.held[addon] {
		delete(r.holders, ref)
	}
	delete(r.held, addon)

	taken = map[object.Ref]model.Key{}
	for _, ref := range refs {
		if holder, ok := r.holders[ref]; ok {
			taken[ref] = holder
		}
	}
	if len(taken) > 0 || len(refs) == 0 {
		return taken
	}
	if r.held == nil {
		r.holders, r.held = map[object.Ref]model.Key{}, map[model.Key][]object.Ref{}
	}
	r.held[addon] = refs
	for _, ref := range refs {
		r.holders[ref] = addon
	}
	return nil
}
