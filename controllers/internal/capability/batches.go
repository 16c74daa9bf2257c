package capability

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/platform"
)

// shortcut lets a rollout go on between two full passes.
type shortcut struct {
	batches *platform.Batches
	// capability and stored, the resource version of its State, are what the batches go on from.
	capability v1alpha1.Capability
	stored     string
	// until is when a full pass is due, for the status and the deadlines.
	until time.Time
}

// leaveShortcut ends a full pass that has succeeded.
func (p *pass) leaveShortcut() {
	if batches := p.decision.Batches(); batches != nil && p.capability.GetDeletionTimestamp() == nil {
		p.memo.shortcut = &shortcut{
			batches: batches, capability: p.capability, stored: p.outcome.Stored.Stored.ResourceVersion,
			until: time.Now().Add(p.changes.pace(reportDelay)),
		}
	}
}

// takeShortcut looks only at the Addons that have changed, and begins the next batch if it is time. It returns how
// soon a full pass is due, or 0 if one is now.
func (p *pass) takeShortcut(ctx context.Context) time.Duration {
	last := p.memo.shortcut
	if last == nil || !time.Now().Before(last.until) || !onlyStatusChanged(last.capability, p.capability) {
		return 0
	}
	state, _ := p.Platform.Get(p.kind.Key)
	changed, onlyAddons := p.changes.take(p.kind.Key)
	if !onlyAddons || !state.IsStored() || state.Stored.ResourceVersion != last.stored {
		return 0
	}
	for key := range changed {
		last.batches.Observe(state, key, p.cachedAddon(ctx, key), p.Records.Peek(key))
	}
	next, decided := last.batches.Next(state)
	if !decided {
		return 0
	}
	if next != nil {
		if p.saveNext(ctx, next) != nil {
			return 0 // A full pass tries again, and reports it.
		}
		last.stored = next.Stored.ResourceVersion
	}
	return max(time.Until(last.until), time.Millisecond)
}

// cachedAddon returns nil if there is none. The result is shared.
func (p *pass) cachedAddon(ctx context.Context, key model.Key) *v1alpha1.Addon {
	addon := &v1alpha1.Addon{}
	if p.cache.Get(ctx, key, addon, client.UnsafeDisableDeepCopy) != nil {
		return nil
	}
	return addon
}
