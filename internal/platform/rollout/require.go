package rollout

import (
	"encoding/json"
	"slices"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/object"
)

// deferring returns a State that has never been Ready, with the Addons that are joining it kept on its revision less
// spec.require. They run already, so they must neither wait for the provider nor all restart when it is Ready.
func (s *State) deferring(joining []string) *State {
	if len(joining)+len(s.Pinned) == 0 {
		return s
	}
	next := s.Clone()
	next.Pinned = map[string]Assignment{}
	if len(joining) == 0 {
		return next
	}
	lenient := withoutRequirement(s.InEffect())
	next.Revisions[lenient.ID] = lenient
	for _, name := range joining {
		next.Pinned[name] = Assignment{Active: lenient.ID}
	}
	return next
}

// withoutRequirement returns the revision that a spec would have without spec.require.
func withoutRequirement(revision *model.Revision) *model.Revision {
	var spec map[string]json.RawMessage
	_ = json.Unmarshal(revision.Spec, &spec) // Its requirement has been read from it.
	delete(spec, "require")
	lenient := &model.Revision{Provider: revision.Provider, Files: revision.Files}
	lenient.Spec, _ = json.Marshal(spec)
	lenient.ID = object.Digest(lenient)
	lenient.Mode = revision.Mode
	return lenient
}

// admitDeferred begins the rollout that brings in the Addons which were deferred, if there are any.
func (s *State) admitDeferred() {
	if s.Swap == nil && len(s.Pinned) > 0 {
		s.Swap = &Swap{To: s.Current, Phase: v1alpha1.SwapInstalling}
	}
}

// toEaseIn lists the Addons that go on accepting plaintext until all have joined a Strict mesh. Otherwise the first
// batch would refuse its callers in the later ones. No Addon is among them that refuses plaintext now.
func (s *State) toEaseIn(seen Situation) []string {
	joins := func(a Addon) bool { return a.follows() && has(seen.Joining, a.Name) }
	if s.Swap.Relax || !s.strict(s.Target()) || !slices.ContainsFunc(seen.Addons, joins) {
		return nil
	}
	var names []string
	for _, a := range seen.Addons {
		if joins(a) || s.assignment(a.Name).Relaxed {
			names = append(names, a.Name)
		}
	}
	return names
}

// goalOf returns the assignment that the current phase gives to an Addon.
func (s *State) goalOf(addon string) Assignment {
	goal := s.goal(s.assignment(addon))
	goal.Relaxed = goal.Relaxed || s.Swap.Phase == v1alpha1.SwapMoving && has(s.Swap.EasedIn, addon)
	return goal
}

// Declare notes a capability's spec.require, which may be nil, as it is in the cluster. A State follows that only once
// the spec has been accepted.
func (s *Store) Declare(key string, requirement *v1alpha1.Requirement) {
	s.mu.Lock()
	changed := object.Digest(s.declared[key]) != object.Digest(requirement)
	s.declared[key] = requirement
	s.mu.Unlock()
	if changed {
		s.announce(nil, true, false)
	}
}

// Declared returns what Declare was last told of a capability, or nil. It is shared.
func (s *Store) Declared(key string) *v1alpha1.Requirement {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.declared[key]
}
