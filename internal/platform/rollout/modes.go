package rollout

import (
	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/model"
)

// changesMode reports whether the swap is between two modes of one provider.
func (s *State) changesMode() bool {
	return s.Leaving() != nil && s.Leaving().Provider == s.Target().Provider
}

// otherModes returns, sorted, the modes of a revision's provider that are not its own and are still in use: by an
// Addon, or by a change of mode that may yet be undone without a swap.
func (s *State) otherModes(revision *model.Revision, addons []Addon) []string {
	var modes []string
	if s.changesMode() && s.Swap.Phase != v1alpha1.SwapRetiring {
		modes = Addon{Variants: []model.Variant{s.Leaving().Variant()}}.modesOtherThan(revision)
	}
	for _, a := range addons {
		modes = append(modes, a.modesOtherThan(revision)...)
	}
	return union(modes, nil)
}

// modesOtherThan lists the modes of a revision's provider, but for its own, that the Addon may have pods in.
func (a Addon) modesOtherThan(revision *model.Revision) (modes []string) {
	for _, v := range a.Variants {
		if v.Provider == revision.Provider && v.Mode != revision.Mode {
			modes = append(modes, v.Mode)
		}
	}
	return modes
}
