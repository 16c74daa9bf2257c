package platform

import (
	"slices"
	"strings"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/platform/rollout"
)

// Batches takes a rollout from one batch to the next without a new Snapshot, which would read every Addon for each.
// It goes on from a Decision, and holds for as long as nothing changes but Addons that have been reassigned.
type Batches struct {
	subject *Subject
	seen    rollout.Situation
	// outdated says that an Addon has changed on which the forecast rests, so that no further batch may begin.
	outdated bool
	// broken says that an Addon has broken, which may halt the rollout.
	broken bool
}

// Batches returns nil unless the Decision only waits for a batch. The Decision must not be used afterwards.
func (d *Decision) Batches() *Batches {
	rollingOut := d.Phase == RollingOut || d.Phase == Swapping
	if !rollingOut || d.wait.For != rollout.Moving || len(d.State.Swap.Batch) == 0 || len(d.Write) > 0 {
		return nil
	}
	return &Batches{subject: d.subject, seen: d.seen}
}

// Observe takes in the change of an Addon, its Record or its verdicts. addon and r are nil if they cannot be read.
// state is the stored one.
func (b *Batches) Observe(state *rollout.State, key model.Key, addon *v1alpha1.Addon, r *model.Record) {
	i, known := b.find(key.String())
	if !known || addon == nil || r == nil || unusableRecord(addon) != "" || !rollout.Asks(r, state.Key) {
		b.outdated = true
		return
	}
	b.seen.Addons[i] = b.subject.recordedUser(addon, r).Addon
	b.outdated = b.outdated || state.Pending(key.String())
	b.broken = b.broken || b.seen.Addons[i].Health == rollout.Broken
}

func (b *Batches) find(addon string) (index int, found bool) {
	return slices.BinarySearchFunc(b.seen.Addons, addon,
		func(a rollout.Addon, name string) int { return strings.Compare(a.Name, name) })
}

// underWay reports whether the last batch has yet to arrive. It looks at no other Addon.
func (b *Batches) underWay(state *rollout.State) bool {
	return slices.ContainsFunc(state.Swap.Batch, func(addon string) bool {
		i, found := b.find(addon)
		return found && state.Awaits(b.seen.Addons[i])
	})
}

// Next returns the State that begins the next batch, or nil while the last one is waited for. It reports false if
// there is more to decide than that, which takes a Snapshot.
func (b *Batches) Next(state *rollout.State) (next *rollout.State, decided bool) {
	if !b.broken && b.underWay(state) {
		return nil, true
	}
	b.broken = false
	next, wait := rollout.Advance(state, b.seen)
	switch {
	case wait.For != rollout.Moving || next.Swap.Phase != state.Swap.Phase:
		return nil, false
	case slices.Equal(next.Swap.Batch, state.Swap.Batch):
		return nil, true
	case b.outdated:
		return nil, false
	}
	return next, true
}
