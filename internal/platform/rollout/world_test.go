package rollout

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/model"
)

// revision reads "a1" as the first revision of provider a, and "a1x" as one in its mode x.
func revision(id string) *model.Revision {
	mode := strings.TrimLeft(id[1:], "0123456789")
	return &model.Revision{ID: id, Provider: id[:1], Mode: mode, Spec: json.RawMessage(`{}`)}
}

// world plays the controllers' parts around a State: it stores every decision, and lets Addons follow.
type world struct {
	*testing.T
	state *State
	seen  Situation
	wait  Wait
}

// newWorld has n Addons, app/00 and so on, on revision a1 of a Ready capability.
func newWorld(t *testing.T, key string, n int) *world {
	t.Helper()
	w := &world{T: t, state: Start(key, revision("a1"))}
	w.seen = Situation{Installed: true, Retired: true, Steering: v1alpha1.SwapSpec{BatchSize: 2, AllowPlaintext: true}}
	w.advance()
	for i := range n {
		w.create(fmt.Sprintf("app/%02d", i))
	}
	return w
}

func (w *world) create(name string) {
	w.seen.Addons = append(w.seen.Addons, Addon{Name: name})
	slices.SortFunc(w.seen.Addons, func(a, b Addon) int { return strings.Compare(a.Name, b.Name) })
	w.follow(w.addon(name))
}

func (w *world) remove(name string) {
	w.seen.Addons = filter(w.seen.Addons, func(a Addon) bool { return a.Name != name })
}

func (w *world) addon(name string) *Addon {
	return &w.seen.Addons[slices.IndexFunc(w.seen.Addons, func(a Addon) bool { return a.Name == name })]
}

// follow deploys an Addon's assignment, if it can.
func (w *world) follow(a *Addon) {
	if a.Health == Healthy {
		view := w.state.view(w.state.assignment(a.Name))
		a.Deployed, a.Applied, a.Providers = view.ID(), view.ID(), []string{view.Active.Provider}
		a.Variants = []model.Variant{view.Active.Variant()}
	}
}

func (w *world) followAll() {
	for i := range w.seen.Addons {
		w.follow(&w.seen.Addons[i])
	}
}

// keep goes on from what a restart would read.
func (w *world) keep(s *State) {
	w.Helper()
	stored := s.Clone()
	stored.dropUnnamedRevisions()
	secret, err := states.Encode(SecretName(s.Key), s.Stored, stored)
	if err != nil {
		w.Fatal(err)
	}
	if w.state, err = states.Decode(secret); err != nil || !w.state.Equal(s) {
		w.Fatalf("stored %+v, and read %+v: %v", s, w.state, err)
	}
}

func (w *world) aim(id string) {
	w.Helper()
	aimed, err := Aim(w.state, w.state.Key, revision(id), w.seen.Steering)
	if err != nil {
		w.Fatal(err)
	}
	w.keep(aimed)
}

func (w *world) advance() {
	w.Helper()
	before := w.state.Clone()
	next, wait := Advance(w.state, w.seen)
	if !w.state.Equal(before) {
		w.Fatal("Advance changed its argument")
	}
	w.wait = wait
	w.keep(next)
}

// run goes on until the rollout waits for something other than Addons that follow, and tells each batch.
func (w *world) run() (story []string) {
	w.Helper()
	for range 1000 {
		before := w.state
		w.advance()
		if w.state.Equal(before) && w.wait.For != Moving || w.state.Swap == nil {
			return story
		}
		if w.wait.For == Moving && !w.state.Equal(before) {
			batch := w.state.Swap.Batch
			story = append(story, fmt.Sprintf("%s %s to %s", w.state.Swap.Phase,
				strings.ReplaceAll(strings.Join(batch, ","), "app/", ""), w.state.view(w.state.assignment(batch[0])).ID()))
		}
		w.followAll()
	}
	w.Fatalf("the rollout is stuck: %+v", w.wait)
	return nil
}

// runTo stops at the first batch of a phase.
func (w *world) runTo(phase v1alpha1.SwapPhase) {
	w.Helper()
	for w.state.Swap.Phase != phase {
		w.advance()
		w.followAll()
	}
}

func (w *world) expectWait(want Obstacle, addons ...string) {
	w.Helper()
	var names []string
	for _, a := range w.wait.Addons {
		names = append(names, a.Name)
	}
	if w.wait.For != want || !slices.Equal(names, addons) {
		w.Fatalf("waits for %d %v, want %d %v", w.wait.For, names, want, addons)
	}
}

// expectEnd checks that the rollout is over, with every healthy Addon plainly on one revision.
func (w *world) expectEnd(id string) {
	w.Helper()
	s := w.state
	if s.Swap != nil || s.Current != id || s.Default != (Assignment{Active: id}) || len(s.Pinned) > 0 ||
		len(s.Revisions) != 1 {
		w.Fatalf("want an end on %s, got %+v, %+v, waiting for %+v", id, s, s.Swap, w.wait)
	}
	for _, a := range w.seen.Addons {
		if a.Health == Healthy && a.Deployed != id {
			w.Errorf("%s is on %s, want %s", a.Name, a.Deployed, id)
		}
	}
}
