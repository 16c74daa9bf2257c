package rollout

import (
	"slices"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/capabilities"
	"capstan.dev/capstan/internal/fault"
	"capstan.dev/capstan/internal/model"
)

// Aim returns the State that heads for a revision: s itself if it does already. The caller plans the result before
// storing it. s is nil for a capability that has just been declared.
func Aim(s *State, key string, want *model.Revision, steering v1alpha1.SwapSpec) (*State, error) {
	if s == nil {
		return Start(key, want), nil
	}
	if s.Target().ID == want.ID && !s.Withdrawn {
		return s, nil
	}
	if !s.Ready {
		// No Addon is integrated yet, so there is nothing to move.
		fresh := Start(key, want)
		fresh.Components, fresh.Stored = slices.Clone(s.Components), s.Stored
		return fresh, nil
	}
	next := s.Clone()
	next.Withdrawn = false
	if s.Target().ID == want.ID {
		return next, nil
	}

	if leaving := s.Leaving(); leaving != nil && want.Variant() != leaving.Variant() &&
		want.Variant() != s.Target().Variant() {
		return nil, fault.Stall(v1alpha1.ReasonSwapBlocked,
			"the swap from %[1]s to %[2]s has not ended, so %[3]s cannot be chosen yet; "+
				"set %[2]s to finish the swap, or %[1]s to undo it",
			leaving.Variant(), s.Target().Variant(), want.Variant()).At("spec.provider")
	}
	if s.Swap != nil && s.Swap.Phase == v1alpha1.SwapRetiring {
		// Every Addon has moved, and the old provider may be half gone: the way back is a swap of its own.
		next.Current, next.Swap = s.Swap.To, nil
	}
	if err := checkPlaintext(next, want, steering); err != nil {
		return nil, err
	}
	next.Revisions[want.ID] = want
	next.swapTo(want)
	return next, nil
}

// SecretsRefusal returns the reason for refusing a revision that names a Secret which is missing. It reports false
// for the way back to the revision that has been running, which nothing may block. s may be nil.
func (s *State) SecretsRefusal(want *model.Revision) (reason v1alpha1.Reason, checked bool) {
	if s == nil || !s.Ready {
		return v1alpha1.ReasonValuesFailed, true
	}
	return v1alpha1.ReasonSwapBlocked, want.ID != s.Current
}

// checkPlaintext refuses to begin a swap that would weaken a Strict mesh without consent.
func checkPlaintext(s *State, want *model.Revision, steering v1alpha1.SwapSpec) error {
	from := s.InEffect()
	begins := want.Variant() != from.Variant() && s.Target().Variant() == from.Variant()
	if begins && s.strict(from) && s.strict(want) && !steering.AllowPlaintext {
		why := from.Provider + " and " + want.Provider + " share no mTLS"
		if from.Provider == want.Provider {
			why = "the modes of " + want.Provider + " need not share mTLS"
		}
		return fault.Stall(v1alpha1.ReasonSwapBlocked,
			"%s, so every Addon accepts plaintext until the swap ends; set this field to true to allow that",
			why).At("spec.swap.allowPlaintext")
	}
	return nil
}

// swapTo replaces the Swap with one towards want.
func (s *State) swapTo(want *model.Revision) {
	before, target := s.Swap, s.Target()
	swap := &Swap{To: want.ID, Phase: v1alpha1.SwapInstalling}
	onward := before != nil && want.Variant() == target.Variant()
	switch {
	case want.Variant() != target.Variant():
		swap.Leaving = target.ID
	case onward:
		swap.Leaving = before.Leaving
	}
	if onward && want.ID != s.Current {
		swap.Suspects = union(before.Suspects, before.Watched)
	}
	s.Swap = swap

	leaving := s.Leaving()
	if leaving == nil {
		return
	}
	// The last batch is assigned to the new provider before it has arrived there.
	split := onward && before.Phase == v1alpha1.SwapMoving && (before.Relax || before.Overlap) ||
		slices.ContainsFunc(s.assignments(), func(a Assignment) bool {
			return s.Revisions[a.Active].Variant() != want.Variant()
		})
	switch kind := s.Kind(); {
	case kind.Overlap == capabilities.OverlapObjects:
		// The provider in effect has served every Addon all along, so the way back to it needs no overlap.
		swap.Overlap = !s.Reversed()
	case kind.Overlap == capabilities.OverlapShares:
		swap.Overlap = split
	case kind.InjectsProxy:
		// A restarting app has pods in both meshes for a while.
		swap.Overlap, swap.Relax = split, split && (s.strict(leaving) || s.strict(want) || s.changesMode())
	}
}

// strict reports whether a revision's apps refuse plaintext, and so the pods of any other provider.
func (s *State) strict(revision *model.Revision) bool {
	return s.Kind().RefusesPlaintext(revision.Spec)
}

// union returns a new, sorted list of what is in either.
func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}
