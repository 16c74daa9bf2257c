// Package rollout decides which revision of a capability each Addon is on, and keeps that decision.
//
// A rollout deploys nothing. It changes the platform as some Addons see it, a batch at a time, and learns from
// their Records how that went. Aim, Advance and Claim are pure functions from one State to the next. The
// package platform calls them, and the capability controller stores the State before it acts on it.
package rollout

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/model"
)

// State is all that must last of one capability. Its JSON is a stored format: see codec.go.
// A State that a Store holds is shared, and never changes.
type State struct {
	Key string `json:"key"`
	// Serial grows with each save. Addons note it in their Records, which is how an older copy is recognised.
	// It is 0 for a State that was stored before there were serials, and such a State lists no Users.
	Serial int64 `json:"serial,omitempty"`
	// Owner is the UID that the capability had at the last save. A restore gives it another.
	Owner types.UID `json:"owner,omitempty"`
	// Ready says that the capability has been Ready once. Until then no Addon is integrated with it.
	Ready bool `json:"ready,omitempty"`
	// Withdrawn says that the capability is being deleted, and that Addons no longer see it.
	Withdrawn bool `json:"withdrawn,omitempty"`

	// Revisions holds, by ID, every revision that the other fields name.
	Revisions map[string]*model.Revision `json:"revisions"`
	// Current is the revision in effect. It changes when a rollout ends.
	Current string `json:"current"`
	Swap    *Swap  `json:"swap,omitempty"`

	// Default is the assignment of every Addon but those in Pinned, which a rollout has yet to reach.
	// Pinned has them by namespace/name.
	Default Assignment            `json:"default"`
	Pinned  map[string]Assignment `json:"pinned,omitempty"`

	// Components lists the Addons that were made for the providers. One enters it before it is created.
	Components []Component `json:"components,omitempty"`
	// Users has the Addons that are integrated, by namespace/name. It stands in for a Record that cannot be read or
	// has yet to be restored. It is replaced, and never changed.
	Users map[string]User `json:"users,omitempty"`

	// Stored identifies the stored copy that this was read from. It is empty for a new State.
	Stored model.Stored `json:"-"`
}

// User is what a capability remembers of one Addon.
type User struct {
	// Shares has, by provider, the Addon's input that the provider's Aggregate has taken.
	Shares map[string]json.RawMessage `json:"shares,omitempty"`
	// LeftOut says why an Aggregate has not taken it.
	LeftOut string `json:"leftOut,omitempty"`
}

func (u User) equal(o User) bool {
	return u.LeftOut == o.LeftOut && maps.EqualFunc(u.Shares, o.Shares, slices.Equal[json.RawMessage])
}

// KeyOf returns the key of the Addon that a State names as namespace/name.
func KeyOf(addon string) model.Key {
	namespace, name, _ := strings.Cut(addon, "/")
	return model.Key{Namespace: namespace, Name: name}
}

// Assignment is a model.Capability that names its revisions by ID.
type Assignment struct {
	Active  string `json:"active"`
	Beside  string `json:"beside,omitempty"`
	Relaxed bool   `json:"relaxed,omitempty"`
}

// Swap is a rollout under way: to another provider or mode, a new definition or new settings.
type Swap struct {
	// To is the revision that Addons move to.
	To string `json:"to"`
	// Leaving is the revision of the provider or the mode that is retired at the end. It is empty if both stay.
	Leaving string             `json:"leaving,omitempty"`
	Phase   v1alpha1.SwapPhase `json:"phase"`

	// Relax says that Addons accept plaintext while they are split between two meshes.
	Relax bool `json:"relax,omitempty"`
	// Overlap says that an Addon that has moved keeps the leaving provider beside the new one until the end.
	Overlap bool `json:"overlap,omitempty"`
	// EasedIn lists the Addons that spec.require brings into a Strict mesh. They accept plaintext until all have moved.
	EasedIn []string `json:"easedIn,omitempty"`

	// Batch lists the Addons that were reassigned last. The next batch waits for them.
	Batch []string `json:"batch,omitempty"`
	// Watched lists the Addons that were healthy when they were reassigned. One that breaks halts the rollout.
	Watched []string `json:"watched,omitempty"`
	// Suspects were watched on the way to an earlier revision. Those that are broken try the new one first.
	Suspects []string `json:"suspects,omitempty"`
}

// Start returns the State of a capability that has just been declared.
func Start(key string, revision *model.Revision) *State {
	return &State{
		Key: key, Revisions: map[string]*model.Revision{revision.ID: revision},
		Current: revision.ID, Default: Assignment{Active: revision.ID},
	}
}

// IsStored reports whether the State was read from the cluster or written to it. It is false for nil.
func (s *State) IsStored() bool { return s != nil && s.Stored.ResourceVersion != "" }

// InEffect returns the revision in effect.
func (s *State) InEffect() *model.Revision { return s.Revisions[s.Current] }

// Target returns the revision that every Addon is on, or will be when the rollout ends.
func (s *State) Target() *model.Revision {
	if s.Swap != nil {
		return s.Revisions[s.Swap.To]
	}
	return s.InEffect()
}

// Leaving returns the revision of the provider that is being swapped out, or nil.
func (s *State) Leaving() *model.Revision {
	if s.Swap == nil {
		return nil
	}
	return s.Revisions[s.Swap.Leaving]
}

// Reversed reports whether the rollout leads back to the provider in effect, from one that never took over.
func (s *State) Reversed() bool {
	return s.Leaving() != nil && s.Target().Variant() == s.InEffect().Variant()
}

// Destination names, for a message, what the rollout leads to.
func (s *State) Destination() string {
	switch to := s.Target(); {
	case s.Leaving() == nil:
		return "the new revision of " + to.Provider
	case s.changesMode():
		return cmp.Or(to.Mode, "the default") + " mode of " + to.Provider
	default:
		return to.Provider
	}
}

// View returns the capability as an Addon sees it.
func (s *State) View(addon model.Key) model.Capability {
	view := s.view(s.assignment(addon.String()))
	view.LeftOut = s.Users[addon.String()].LeftOut
	view.Serial = s.Serial + 1 // A view that has 0 is not from a State.
	return view
}

// Offered returns the View, less all that a Withdrawn capability no longer gives.
func (s *State) Offered(addon model.Key) model.Capability {
	view := s.View(addon)
	if s.Withdrawn {
		return model.Capability{Withdrawn: true, Serial: view.Serial}
	}
	return view
}

func (s *State) view(a Assignment) model.Capability {
	return model.Capability{
		Ready: s.Ready, Active: s.Revisions[a.Active], Beside: s.Revisions[a.Beside], Relaxed: a.Relaxed,
	}
}

func (s *State) assignment(addon string) Assignment {
	if a, pinned := s.Pinned[addon]; pinned {
		return a
	}
	return s.Default
}

// assignments lists every assignment that some Addon may have, with repeats.
func (s *State) assignments() []Assignment {
	return append(slices.Collect(maps.Values(s.Pinned)), s.Default)
}

// Clone returns a copy that can be changed freely, but for its revisions and the Swap's lists, which are replaced
// and never changed.
func (s *State) Clone() *State {
	c := *s
	c.Revisions, c.Pinned, c.Components = maps.Clone(s.Revisions), maps.Clone(s.Pinned), slices.Clone(s.Components)
	if s.Swap != nil {
		c.Swap = new(*s.Swap)
	}
	return &c
}

// Equal reports whether two States say the same. Revisions follow from the rest, and neither Serial nor Owner
// is worth a save.
func (s *State) Equal(o *State) bool {
	if s == nil || o == nil {
		return s == o
	}
	return s.Ready == o.Ready && s.Withdrawn == o.Withdrawn && s.Current == o.Current && s.Swap.equal(o.Swap) &&
		s.Default == o.Default && maps.Equal(s.Pinned, o.Pinned) && slices.Equal(s.Components, o.Components) &&
		maps.EqualFunc(s.Users, o.Users, User.equal)
}

func (s *Swap) equal(o *Swap) bool {
	if s == nil || o == nil {
		return s == o
	}
	return s.To == o.To && s.Leaving == o.Leaving && s.Phase == o.Phase && s.Relax == o.Relax && s.Overlap == o.Overlap &&
		slices.Equal(s.Batch, o.Batch) && slices.Equal(s.Watched, o.Watched) && slices.Equal(s.Suspects, o.Suspects) &&
		slices.Equal(s.EasedIn, o.EasedIn)
}

// named returns the IDs of the revisions that the State refers to.
func (s *State) named() map[string]bool {
	ids := map[string]bool{s.Current: true}
	if s.Swap != nil {
		ids[s.Swap.To], ids[s.Swap.Leaving] = true, true
	}
	for _, a := range s.assignments() {
		ids[a.Active], ids[a.Beside] = true, true
	}
	delete(ids, "")
	return ids
}
