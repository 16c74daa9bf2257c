package rollout

import (
	"fmt"
	"maps"
	"time"
)

const (
	// longestWait bounds every wait of a rollout, whatever timeout an Addon's author has chosen.
	longestWait = 30 * time.Minute
	// startDelay is for an Addon's turn to come, and for its chart to be rendered.
	startDelay = 30 * time.Second
)

// Deadlines ends the waits of one capability's rollouts. It is kept in memory, so a restart begins each wait anew.
// The zero value is ready to use.
type Deadlines struct {
	// addons has those that were waited for and have not arrived, by name.
	addons map[string]deadline
	// provider is for the components to be installed or retired.
	provider deadline
	// warmUp is for the target to take over from the leaving provider.
	warmUp deadline
	// settle is for the changes of a phase to take effect.
	settle deadline
}

// deadline is when the wait for a goal ends.
type deadline struct {
	goal string
	at   time.Time
	// confirming says that the Addon has deployed, and that only a controller's word is waited for.
	confirming bool
}

// Clone returns a copy that can be changed freely.
func (d *Deadlines) Clone() Deadlines {
	c := *d
	c.addons = maps.Clone(d.addons)
	return c
}

// moveTimeout is how long an Addon is waited for. Its hooks and its pods may each take its timeout.
func (a Addon) moveTimeout() time.Duration {
	return min(2*min(a.Timeout, longestWait)+startDelay, longestWait)
}

// confirmationTimeout is how long a controller is waited for, once the Addon has deployed.
func (a Addon) confirmationTimeout() time.Duration { return min(a.Timeout, longestWait) }

// Enforce calls the Addons Broken that have been waited for too long. Advance then halts if they were healthy, and
// otherwise leaves them behind.
func (d *Deadlines) Enforce(now time.Time, s *State, addons []Addon) {
	if s.Swap == nil {
		*d = Deadlines{}
		return
	}
	for i, a := range addons {
		due, awaited := d.addons[a.Name]
		if !awaited {
			continue
		}
		view := s.view(s.assignment(a.Name)).ID()
		arrived := a.Health == Healthy && a.Deployed == view && !a.Unreported && a.Unconfirmed() == ""
		switch {
		case arrived || due.goal != view:
			delete(d.addons, a.Name)
		case due.confirming != (a.Deployed == view && a.Unconfirmed() != ""):
			if due.confirming { // The controller has spoken, and whatever else is waited for begins anew.
				delete(d.addons, a.Name)
			}
		case !now.Before(due.at) && a.follows() && a.Health != Broken:
			addons[i].Health, addons[i].Unreported = Broken, false
			addons[i].Problem = fmt.Sprintf("it has not moved within %s", a.moveTimeout())
			if due.confirming {
				addons[i].Problem = fmt.Sprintf("no controller has confirmed its integration within %s: %s",
					a.confirmationTimeout(), a.Unconfirmed())
			}
			if a.Health == Held {
				addons[i].Problem += ", because it waits for a dependency"
			}
		}
	}
}

// Cold reports whether the target, which needs warmUp, has yet to have it.
func (d *Deadlines) Cold(now time.Time, s *State, warmUp time.Duration) bool {
	return d.warmUp.pending(now, s, warmUp)
}

// WarmUp times a wait for WarmingUp, and returns how much of it is left.
func (d *Deadlines) WarmUp(now time.Time, s *State, wait Wait, warmUp time.Duration) time.Duration {
	return d.warmUp.countDown(now, s, wait.For == WarmingUp, warmUp)
}

// Settling reports whether the changes of the current phase, which take effect within delay, may not have yet.
func (d *Deadlines) Settling(now time.Time, s *State, delay time.Duration) bool {
	return d.settle.pending(now, s, delay)
}

// Settle times a wait for Settling, and returns how much of it is left.
func (d *Deadlines) Settle(now time.Time, s *State, wait Wait, delay time.Duration) time.Duration {
	return d.settle.countDown(now, s, wait.For == Settling, delay)
}

// pending reports whether the current phase has yet to wait out a delay.
func (d *deadline) pending(now time.Time, s *State, delay time.Duration) bool {
	begun := s.Swap != nil && d.goal == s.Swap.goal()
	return delay > 0 && (!begun || now.Before(d.at))
}

// countDown returns what is left of a delay. It begins anew once the rollout has waited for anything else.
func (d *deadline) countDown(now time.Time, s *State, waiting bool, delay time.Duration) time.Duration {
	if !waiting {
		*d = deadline{}
		return 0
	}
	if d.goal != s.Swap.goal() {
		*d = deadline{goal: s.Swap.goal(), at: now.Add(min(delay, longestWait))}
	}
	return max(d.at.Sub(now), time.Millisecond)
}

// goal tells one phase of one rollout from any other.
func (s *Swap) goal() string { return s.To + string(s.Phase) }

// Start gives a deadline to what Advance waits for, unless it has one. It returns how long it is until the first
// ends, or 0 for a wait that has none or is Overdue.
func (d *Deadlines) Start(now time.Time, s *State, wait Wait) time.Duration {
	if wait.For == Installing || wait.For == Retiring {
		if goal := s.Swap.goal(); d.provider.goal != goal {
			d.provider = deadline{goal: goal, at: now.Add(longestWait)}
		}
		return max(d.provider.at.Sub(now), 0)
	}
	d.provider = deadline{}
	if wait.For != Moving {
		return 0
	}
	if d.addons == nil {
		d.addons = map[string]deadline{}
	}
	first := longestWait
	for _, a := range wait.Addons {
		view, timeout := s.view(s.assignment(a.Name)).ID(), a.moveTimeout()
		confirming := a.Deployed == view && a.Unconfirmed() != ""
		if confirming {
			timeout = a.confirmationTimeout()
		}
		if due := d.addons[a.Name]; due.goal != view || due.confirming != confirming {
			d.addons[a.Name] = deadline{goal: view, at: now.Add(timeout), confirming: confirming}
		}
		first = min(first, d.addons[a.Name].at.Sub(now))
	}
	return max(first, time.Millisecond)
}

// Overdue reports whether components have been waited for too long.
func (d *Deadlines) Overdue(now time.Time) bool {
	return d.provider.goal != "" && !now.Before(d.provider.at)
}
