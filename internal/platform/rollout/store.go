package rollout

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/cluster/kube"
	"capstan.dev/capstan/internal/cluster/record"
	"capstan.dev/capstan/internal/model"
)

// Store reads and writes the capabilities' States, by the rules of a record.SecretStore. It answers from memory,
// after Watch or Load.
type Store struct {
	states    *record.SecretStore[State]
	namespace string

	mu sync.RWMutex
	// doubts says, by key, why a capability's State cannot be trusted.
	doubts map[string]string
	// declared has each capability's spec.require, by key.
	declared  map[string]*v1alpha1.Requirement
	listeners []func([]model.Key)
	followers []func(onlyAddons bool)
}

// NewStore returns the Store of an operator's namespace.
func NewStore(client *kube.Client, namespace string) *Store {
	s := &Store{namespace: namespace, doubts: map[string]string{}, declared: map[string]*v1alpha1.Requirement{}}
	s.states = record.NewSecretStore(client, namespace, states, record.SecretOptions[State]{
		KeepIfDeleted: keepUnlessWithdrawn, ListAfterConflict: true, Changed: s.changed,
	})
	return s
}

// keepUnlessWithdrawn keeps the State of a capability whose Secret was deleted, perhaps with the operator's
// namespace. Otherwise every app would lose its integration.
func keepUnlessWithdrawn(last *State) *State {
	if last.Withdrawn {
		return nil
	}
	kept := last.Clone()
	kept.Stored = model.Stored{}
	return kept
}

// OnChange registers a function that is told which Addons see the platform differently now; nil means that any
// may. It must not block.
func (s *Store) OnChange(listener func(addons []model.Key)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listeners = append(s.listeners, listener)
}

// OnAnyChange registers a function that is called whenever a State changes or goes. It is told whether the change is
// only in what the State says of single Addons. It must not block.
func (s *Store) OnAnyChange(follower func(onlyAddons bool)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.followers = append(s.followers, follower)
}

// Watch keeps the Store current until ctx ends. It returns once every State has been read.
func (s *Store) Watch(ctx context.Context) error { return s.states.Watch(ctx) }

// Load reads every State once, for a command that does not Watch.
func (s *Store) Load(ctx context.Context) error { return s.states.Load(ctx) }

// Capabilities returns the declared capabilities, by key, as one Addon sees them. One whose State cannot be read, or
// is in doubt, is Unknown. The zero key gives what a new Addon would see. The map is the caller's; the revisions in
// it are shared.
func (s *Store) Capabilities(addon model.Key) map[string]model.Capability {
	s.mu.RLock()
	defer s.mu.RUnlock()
	views := map[string]model.Capability{}
	for key, why := range s.doubts {
		if why != "" {
			views[key] = model.Capability{Unknown: why}
		}
	}
	for _, key := range s.Keys() {
		switch state, err := s.Get(key); {
		case err != nil:
			views[key] = model.Capability{Unknown: err.Error()}
		case state != nil && s.doubts[key] == "":
			views[key] = state.Offered(addon)
		}
	}
	return views
}

// Keys lists those of the capabilities that have a State, be it unreadable, in no order.
func (s *Store) Keys() []string {
	var keys []string
	s.states.Each(func(secret string, e record.Entry[State]) {
		if key, ok := keyOfSecret(secret); ok && (e.Value != nil || e.Err != nil) {
			keys = append(keys, key)
		}
	})
	return keys
}

// Doubt says why a capability's State cannot be trusted: it is missing or out of date. "" ends the doubt.
func (s *Store) Doubt(key, why string) {
	s.mu.Lock()
	changed := s.doubts[key] != why
	s.doubts[key] = why
	s.mu.Unlock()
	if changed {
		s.announce(nil, true, false)
	}
}

// Get returns a capability's State, or nil if it has none. It is shared: change a Clone.
func (s *Store) Get(key string) (*State, error) {
	known := s.states.Get(SecretName(key))
	return known.Value, known.Err
}

// List returns every State that can be read, sorted by key. They are shared.
func (s *Store) List() []*State {
	all := s.states.Values()
	slices.SortFunc(all, func(a, b *State) int { return strings.Compare(a.Key, b.Key) })
	return all
}

// Installers returns the revisions of the providers that manage a component, by whose rules its objects are judged.
func (s *Store) Installers(component string) []*model.Revision {
	var all []*model.Revision
	for _, state := range s.List() {
		all = append(all, state.installers(component)...)
	}
	return all
}

// Save stores a State, which is shared from then on.
func (s *Store) Save(ctx context.Context, state *State) error {
	state.Serial++
	state.dropUnnamedRevisions()
	name := SecretName(state.Key)
	stored, err := s.states.Write(ctx, name, state.Stored, state)
	if err != nil {
		return fmt.Errorf("save the capability's record: %w", err)
	}
	state.Stored = stored
	s.states.Remember(name, stored.ResourceVersion, state)
	return nil
}

// Delete removes a State that is Withdrawn, or not stored.
func (s *Store) Delete(ctx context.Context, state *State) error {
	if err := s.states.Delete(ctx, SecretName(state.Key), state.Stored); err != nil {
		return fmt.Errorf("delete the capability's record: %w", err)
	}
	return nil
}

// changed works out which Addons a change concerns, and tells the listeners.
func (s *Store) changed(c record.Change[State]) {
	addons, all := affected(c.Before.Value, c.After.Value)
	for _, component := range changedInstallers(c.Before.Value, c.After.Value) {
		addons = append(addons, model.Key{Namespace: s.namespace, Name: component})
	}
	all = all || c.Before.Err != nil || c.After.Err != nil
	s.announce(addons, all, !all && sameButForAddons(c.Before.Value, c.After.Value))
}

func (s *Store) announce(addons []model.Key, all, onlyAddons bool) {
	s.mu.RLock()
	listeners, followers := s.listeners, s.followers
	s.mu.RUnlock()
	if all {
		addons = nil
	}
	if all || len(addons) > 0 {
		for _, listener := range listeners {
			listener(addons)
		}
	}
	for _, follower := range followers {
		follower(onlyAddons)
	}
}

// affected lists the Addons whose view differs between two States, or says that any Addon's may.
func affected(before, after *State) (addons []model.Key, all bool) {
	if before == nil || after == nil {
		return nil, before != after
	}
	wentBack := after.Serial < before.Serial
	if wentBack || before.Default != after.Default || before.Ready != after.Ready || before.Withdrawn != after.Withdrawn {
		return nil, true
	}
	differing := map[string]bool{}
	for one, other := range map[*State]*State{before: after, after: before} {
		for addon, pinned := range one.Pinned {
			if other.assignment(addon) != pinned {
				differing[addon] = true
			}
		}
		for addon, user := range one.Users {
			if user.LeftOut != "" && other.Users[addon].LeftOut != user.LeftOut {
				differing[addon] = true
			}
		}
	}
	for addon := range differing {
		addons = append(addons, KeyOf(addon))
	}
	return addons, false
}

// sameButForAddons reports whether two stored States differ at most in their users, and in which have been reassigned.
func sameButForAddons(before, after *State) bool {
	bare := func(s *State) *State {
		c := *s
		c.Pinned, c.Users = nil, nil
		if s.Swap != nil {
			c.Swap = new(*s.Swap)
			c.Swap.Batch, c.Swap.Watched = nil, nil
		}
		return &c
	}
	return before.IsStored() && after.IsStored() && before.Stored.UID == after.Stored.UID &&
		len(before.Revisions) == len(after.Revisions) && bare(before).Equal(bare(after))
}
