package engine

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/model"
)

// policyListLife bounds how long a policy can go unseen by an Addon that was edited before it was made, if the watch of
// policies has failed too.
const policyListLife = 2 * time.Second

// policyList is the cluster's SourcePolicies, as one request found them.
type policyList struct {
	policies []v1alpha1.SourcePolicy
	version  string
	// asked is when the request began.
	asked time.Time
}

// sharedPolicies lets Addons that were created or edited together be compiled under one list of the policies. The list
// must have been asked for after the edit, so a policy that exists by then binds that deploy, whatever a watch does.
type sharedPolicies struct {
	mu   sync.Mutex
	last policyList
	// edits has those that are still to be compiled.
	edits map[model.Key]edit
}

type edit struct {
	uid        types.UID
	generation int64
	seen       time.Time
}

func (s *sharedPolicies) noteEdit(addon *v1alpha1.Addon, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.edits == nil {
		s.edits = map[model.Key]edit{}
	}
	s.edits[model.KeyOf(addon)] = edit{addon.UID, addon.Generation, now}
}

func (s *sharedPolicies) forget(addon model.Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.edits, addon)
}

// offer keeps a list, unless a later one is known.
func (s *sharedPolicies) offer(list policyList) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if list.asked.After(s.last.asked) {
		s.last = list
	}
}

// take returns a list that will do for the first compile of an edit. Any later one has another cause, which may be
// newer than the list. watched is the version that the watch has last seen.
func (s *sharedPolicies) take(addon *v1alpha1.Addon, watched string, now time.Time) (_ policyList, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e, noted := s.edits[model.KeyOf(addon)]
	if !noted || e.uid != addon.UID || e.generation != addon.Generation {
		return policyList{}, false
	}
	delete(s.edits, model.KeyOf(addon))
	return s.last, s.last.asked.After(e.seen) && now.Sub(s.last.asked) < policyListLife && s.last.version == watched
}
