package rollout

import (
	"cmp"
	"maps"
	"slices"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/capabilities"
	"capstan.dev/capstan/internal/model"
)

// DefaultBatchSize is how many Addons move at a time, unless the spec says.
const DefaultBatchSize = 10

// Situation is all that Advance knows of the cluster.
type Situation struct {
	Steering v1alpha1.SwapSpec
	// Addons lists those that ask for the capability or that it is required of, sorted by name.
	Addons []Addon
	// Joining names those of them that run without the integration, though the target requires it of them.
	Joining []string
	// Installed says that the target's components are Ready and that its APIs are served.
	Installed bool
	// Blocked says that no Addon may move, because the spec was refused or one of them cannot.
	Blocked bool
	// Retired says that the components that are no longer needed are gone.
	Retired bool
	// Cold says that the target acts on an Addon's objects only after a while, and that this has not passed since the
	// last Addon moved.
	Cold bool
	// Settling says that what a phase changes takes effect only after a while, and that this has not passed since the
	// last Addon of the phase arrived.
	Settling bool
}

// Obstacle is what a rollout is waiting for.
type Obstacle int

// The obstacles.
const (
	// None means that no rollout is under way.
	None Obstacle = iota
	// Installing waits for the target's components and APIs.
	Installing
	// Moving waits for the Addons of the batch.
	Moving
	// Halted waits for Addons that were healthy and no longer are.
	Halted
	Paused
	Blocked
	// Unretired waits for spec.swap.retire.
	Unretired
	// WarmingUp waits for the target to take over from the leaving provider, or for spec.swap.retire.
	WarmingUp
	// Settling waits for what no status tells: for the pods that a phase has replaced to stop serving, or for new
	// gateways to load the routes that they have accepted.
	Settling
	// Retiring waits for the caller to remove the components that are no longer needed.
	Retiring
)

// Wait says why Advance went no further.
type Wait struct {
	For Obstacle
	// Addons are the ones that it is Moving, or Halted by.
	Addons []Addon
}

// Advance takes a rollout as far as it can go without waiting. It does not change s.
func Advance(s *State, seen Situation) (*State, Wait) {
	if !s.Ready {
		s = s.deferring(seen.Joining)
	}
	if s.Swap == nil && (s.Ready || !seen.Installed) {
		return s, Wait{}
	}
	next := s.Clone()
	if !s.Ready {
		next.Ready = true
		next.admitDeferred()
	}
	for next.Swap != nil {
		if wait := next.step(seen); wait.For != None {
			return next, wait
		}
		next.enterNextPhase()
	}
	return next, Wait{}
}

// Kind returns the capability's, under the definition that the target has.
func (s *State) Kind() capabilities.Kind { return capabilities.KindOf(s.Key, s.Target().Definition) }

// phases lists those that the Swap goes through, in order.
func (s *State) phases() []v1alpha1.SwapPhase {
	phases := []v1alpha1.SwapPhase{v1alpha1.SwapInstalling, v1alpha1.SwapMoving}
	if s.Swap.Relax {
		phases = []v1alpha1.SwapPhase{
			v1alpha1.SwapInstalling, v1alpha1.SwapRelaxing, v1alpha1.SwapMoving, v1alpha1.SwapTightening,
		}
	} else if len(s.Swap.EasedIn) > 0 {
		phases = append(phases, v1alpha1.SwapTightening)
	}
	awaitsRetirement := s.Kind().Overlap == capabilities.OverlapObjects || s.warmsUp()
	if s.Swap.Overlap && awaitsRetirement {
		phases = append(phases, v1alpha1.SwapAwaitingRetirement)
	}
	return append(phases, v1alpha1.SwapRetiring)
}

// warmsUp reports whether the leaving provider can go on serving an Addon until the new one does. The way back needs
// none of that, since the provider in effect has served every Addon all along.
func (s *State) warmsUp() bool {
	return s.Kind().Overlap == capabilities.OverlapWarmUp && s.Leaving() != nil && !s.Reversed()
}

func (s *State) enterNextPhase() {
	phases := s.phases()
	if at := slices.Index(phases, s.Swap.Phase) + 1; at < len(phases) {
		s.Swap.Phase, s.Swap.Batch = phases[at], nil
		return
	}
	s.Current, s.Swap = s.Swap.To, nil
}

// step does the work of the current phase, and returns no obstacle once that is done.
func (s *State) step(seen Situation) Wait {
	switch s.Swap.Phase {
	case v1alpha1.SwapInstalling:
		// The way back to a provider that no Addon has left does not depend on its health.
		if !seen.Installed && (!s.Reversed() || s.anyAssignedTo(s.Leaving().Variant())) {
			return Wait{For: Installing}
		}
		s.Swap.EasedIn = s.toEaseIn(seen)
		if s.warmsUp() {
			s.Swap.Overlap = seen.Cold && seen.Steering.Retire != s.Leaving().Provider
		}
		return Wait{}
	case v1alpha1.SwapAwaitingRetirement:
		return s.awaitRetirement(seen)
	}
	wait := s.moveInBatches(seen)
	if wait.For == None && seen.Settling && s.settles() {
		if !seen.Installed {
			return Wait{For: Installing} // A Gateway may count as ready before its controller has looked at its pods.
		}
		return Wait{For: Settling}
	}
	if wait.For == None && s.Swap.Phase == v1alpha1.SwapRetiring && !seen.Retired {
		return Wait{For: Retiring}
	}
	return wait
}

// settles reports whether the phase has changed something that the next one counts on.
func (s *State) settles() bool {
	return len(s.Swap.Batch) > 0 && s.Swap.Phase != v1alpha1.SwapRetiring && (s.Swap.Relax || s.Swap.Overlap)
}

// awaitRetirement keeps both providers at work.
func (s *State) awaitRetirement(seen Situation) Wait {
	switch {
	case seen.Steering.Retire == s.Leaving().Provider:
		return Wait{}
	case !s.warmsUp():
		return Wait{For: Unretired}
	case !seen.Installed:
		return Wait{For: Installing}
	case seen.Cold:
		return Wait{For: WarmingUp}
	default:
		return Wait{}
	}
}

func (s *State) anyAssignedTo(variant model.Variant) bool {
	return slices.ContainsFunc(s.assignments(), func(a Assignment) bool {
		return s.Revisions[a.Active].Variant() == variant
	})
}

// goal returns the assignment that the current phase gives to an Addon that has a.
func (s *State) goal(a Assignment) Assignment {
	switch s.Swap.Phase {
	case v1alpha1.SwapRelaxing:
		a.Relaxed = true
		if s.changesMode() && s.Revisions[a.Active].Mode != s.Target().Mode {
			// One control plane knows the pods of both modes, so a proxy may call the first that moves as that mode does.
			a.Beside = s.Swap.To
		}
		return a
	case v1alpha1.SwapMoving:
		moved := Assignment{Active: s.Swap.To, Relaxed: s.Swap.Relax}
		if s.Swap.Overlap {
			moved.Beside = s.Swap.Leaving
		}
		return moved
	default:
		return Assignment{Active: s.Swap.To}
	}
}

// Pending reports whether the current phase of the Swap has yet to reassign an Addon.
func (s *State) Pending(addon string) bool { return s.goalOf(addon) != s.assignment(addon) }

// moveInBatches gives every Addon the assignment of the current phase, a batch at a time.
func (s *State) moveInBatches(seen Situation) Wait {
	for {
		if broken := s.newlyBroken(seen.Addons); len(broken) > 0 {
			return Wait{For: Halted, Addons: broken}
		}
		if moving := s.inFlight(seen.Addons); len(moving) > 0 {
			return Wait{For: Moving, Addons: moving}
		}
		batch := s.choose(seen.Addons, int(cmp.Or(seen.Steering.BatchSize, DefaultBatchSize)))
		if len(batch) == 0 && s.goal(s.Default) == s.Default {
			// Batches go by the Records, which is quicker. Whoever sees a phase end must find every status agree.
			if late := filter(seen.Addons, func(a Addon) bool {
				return a.Unreported && has(s.Swap.Batch, a.Name)
			}); len(late) > 0 {
				return Wait{For: Moving, Addons: late}
			}
			s.unpinAllBut(seen.Addons)
			return Wait{}
		}
		switch {
		case seen.Blocked:
			return Wait{For: Blocked}
		case seen.Steering.Paused:
			return Wait{For: Paused}
		case !seen.Installed:
			return Wait{For: Installing}
		}
		if unknown := filter(batch, func(a Addon) bool { return a.Health == Unknown }); len(unknown) > 0 {
			return Wait{For: Moving, Addons: unknown}
		}
		s.reassign(batch, seen.Addons)
		if moving := s.inFlight(batch); len(moving) > 0 {
			// What is known of them is from before they were reassigned, so they are not judged yet.
			return Wait{For: Moving, Addons: moving}
		}
	}
}

// newlyBroken returns the Addons that were healthy before they were reassigned, and are broken now.
func (s *State) newlyBroken(addons []Addon) []Addon {
	return filter(addons, func(a Addon) bool { return a.Health == Broken && has(s.Swap.Watched, a.Name) })
}

// inFlight returns the Addons of the last batch that have yet to arrive.
func (s *State) inFlight(addons []Addon) []Addon { return filter(addons, s.Awaits) }

// Awaits reports whether an Addon is of the last batch and has yet to arrive. One that was healthy must be so again,
// and have its objects confirmed. Of any other it is only asked that it writes its objects, if it can.
func (s *State) Awaits(a Addon) bool {
	if !a.follows() || !has(s.Swap.Batch, a.Name) {
		return false
	}
	view := s.view(s.assignment(a.Name)).ID()
	if has(s.Swap.Watched, a.Name) {
		return a.Deployed != view || a.Health == Unknown || a.Unconfirmed() != ""
	}
	return a.Applied != view && a.Health != Broken && a.Health != Held
}

// choose picks the next batch among the Addons that are Pending: those that an earlier revision broke, or else the
// healthiest. It looks no further than it must, since it runs for each batch.
func (s *State) choose(addons []Addon, size int) (batch []Addon) {
	take := func(wanted func(*Addon) bool) {
		for i := 0; i < len(addons) && len(batch) < size; i++ {
			if wanted(&addons[i]) && s.Pending(addons[i].Name) {
				batch = append(batch, addons[i])
			}
		}
	}
	if take(func(a *Addon) bool { return a.Health == Broken && has(s.Swap.Suspects, a.Name) }); len(batch) > 0 {
		return batch
	}
	for health := Healthy; health <= Absent; health++ {
		take(func(a *Addon) bool { return a.Health == health })
	}
	return batch
}

// reassign gives a batch its new assignment. From the first batch on, an Addon that is new starts with that too.
func (s *State) reassign(batch, all []Addon) {
	pinned := make(map[string]Assignment, len(all))
	for _, a := range all {
		pinned[a.Name] = s.assignment(a.Name)
	}
	var names, watched []string
	for _, a := range batch {
		pinned[a.Name] = s.goalOf(a.Name)
		names = append(names, a.Name)
		if a.Health == Healthy || has(s.Swap.Suspects, a.Name) {
			watched = append(watched, a.Name)
		}
	}
	s.Default = s.goal(s.Default)
	maps.DeleteFunc(pinned, func(_ string, a Assignment) bool { return a == s.Default })
	s.Pinned, s.Swap.Batch, s.Swap.Watched = pinned, union(names, nil), union(s.Swap.Watched, watched)
}

// unpinAllBut forgets the Addons that are gone, or no longer ask for the capability.
func (s *State) unpinAllBut(addons []Addon) {
	if len(s.Pinned) == 0 {
		return
	}
	present := make(map[string]bool, len(addons))
	for _, a := range addons {
		present[a.Name] = true
	}
	maps.DeleteFunc(s.Pinned, func(name string, _ Assignment) bool { return !present[name] })
}

// Stragglers returns the Addons that are still on a provider or in a mode that has been swapped out, by provider.
// They are suspended, broken or being deleted, and that provider's components stay until they have moved or gone.
func (s *State) Stragglers(addons []Addon) map[string][]Addon {
	behind := map[string][]Addon{}
	for _, a := range addons {
		for _, provider := range a.Providers {
			if provider != s.Target().Provider || len(a.modesOtherThan(s.Target())) > 0 {
				behind[provider] = append(behind[provider], a)
			}
		}
	}
	return behind
}

// Status reports the rollout, or returns nil if there is none.
func (s *State) Status(addons []Addon) *v1alpha1.SwapStatus {
	if s.Swap == nil {
		return nil
	}
	to := s.Target()
	status := &v1alpha1.SwapStatus{From: cmp.Or(s.Leaving(), to).Provider, To: to.Provider, Phase: s.Swap.Phase}
	for _, a := range addons {
		if a.Health == Deleting || a.Health == Absent {
			continue
		}
		status.Total++
		if a.On(to) {
			status.Moved++
		}
	}
	return status
}

func filter(addons []Addon, keep func(Addon) bool) []Addon {
	var kept []Addon
	for _, a := range addons {
		if keep(a) {
			kept = append(kept, a)
		}
	}
	return kept
}

// has looks in a sorted list.
func has(names []string, name string) bool {
	_, found := slices.BinarySearch(names, name)
	return found
}
