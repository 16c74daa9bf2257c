package capability

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/platform/rollout"
)

// store saves a State that says something new, and adds the finalizer.
//
// The finalizer is added only once there is a State, so it tells a State that is lost from one that never was. Until
// then the State gives Addons nothing, so a crash leaves nothing behind that would outlast a deletion.
func (p *pass) store(ctx context.Context, state *rollout.State) error {
	if p.outcome.Stored == nil {
		first := state.Clone()
		first.Ready = false
		if err := p.save(ctx, first); err != nil {
			return err
		}
		state.Serial, state.Stored = first.Serial, first.Stored
	}
	if p.capability.GetDeletionTimestamp() == nil {
		if err := p.setFinalizer(ctx, controllerutil.AddFinalizer); err != nil {
			return err
		}
	}
	before := p.outcome.Stored
	if before.IsStored() && state.Equal(before) && !before.PredatesUsers() {
		return nil
	}
	if err := p.save(ctx, state); err != nil {
		return err
	}
	p.announceChanges(before, state)
	return nil
}

func (p *pass) save(ctx context.Context, state *rollout.State) error {
	state.Outrank(p.Records.List())
	return p.saveNext(ctx, state)
}

// saveNext is save for a State that follows one which a full pass has checked. It reads no Record.
func (p *pass) saveNext(ctx context.Context, state *rollout.State) error {
	state.Owner = p.capability.GetUID()
	if err := p.Platform.Save(ctx, state); err != nil {
		return err
	}
	p.outcome.Stored = state
	return nil
}

func (p *pass) setFinalizer(ctx context.Context, change func(client.Object, string) bool) error {
	changed, err := forClient(p.capability)
	if err != nil {
		return err
	}
	before, _ := changed.DeepCopyObject().(client.Object)
	if !change(changed, v1alpha1.Finalizer) {
		return nil
	}
	patch := client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})
	if err := p.cache.Patch(ctx, changed, patch); err != nil {
		return fmt.Errorf("update the finalizer: %w", err)
	}
	p.capability.SetFinalizers(changed.GetFinalizers())
	p.capability.SetResourceVersion(changed.GetResourceVersion())
	return nil
}
