package platform

import (
	"slices"
	"time"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/platform/rollout"
)

// Phase names the state that a capability is in. It is derived on every pass, and never stored.
type Phase string

// The phases of a capability that is being served.
const (
	// Installing has never been Ready, and waits for its provider. No Addon is integrated with it yet.
	Installing Phase = "Installing"
	// Ready has a provider that works, and no rollout under way.
	Ready Phase = "Ready"
	// Degraded has been Ready, and its provider does not work now.
	Degraded Phase = "Degraded"
	// RollingOut moves Addons to new settings or a new definition of the same provider.
	RollingOut Phase = "RollingOut"
	// Swapping moves Addons to another provider.
	Swapping Phase = "Swapping"
	// Invalid has a spec that resolves to no revision. What was rolled out before goes on being served.
	Invalid Phase = "Invalid"
	// Blocked has a valid spec whose rollout may not begin, or go on.
	Blocked Phase = "Blocked"
)

// The phases of a capability whose stored State is in question. It changes nothing in them, other than to rebuild that.
const (
	// Unknown has a State that is unreadable, or is missing or out of date and cannot be rebuilt.
	Unknown Phase = "Unknown"
	// Rebuilding replaces a missing or out-of-date State with one that is made from the spec.
	Rebuilding Phase = "Rebuilding"
	// Restoring has come back from a backup, and waits for the rest of it.
	Restoring Phase = "Restoring"
	// Held has something to change, and waits for another capability's State or an Addon's Record.
	Held Phase = "Held"
)

// The phases of a capability that is being deleted, in order.
const (
	// InUse is still required by Addons or by other capabilities, and is served as before.
	InUse Phase = "InUse"
	// Withdrawing waits for Addons to take their optional integrations off.
	Withdrawing Phase = "Withdrawing"
	// Uninstalling waits for its components to go.
	Uninstalling Phase = "Uninstalling"
	// Removed has nothing left but its State and its finalizer.
	Removed Phase = "Removed"
)

// Decision is what should happen to a capability now. The caller stores State first, and acts on the rest only if that
// succeeds.
type Decision struct {
	Phase Phase
	// State is the one to store. If it is nil, nothing may be written.
	State *rollout.State
	// Write lists the components to create or update. One that has no resource version is new.
	Write []*v1alpha1.Addon
	// Retire names the components to delete, once Finalizing, if it is not nil, has no objects left to finalize.
	Retire     []string
	Finalizing *model.Revision
	// Running has what the target installs, and then what the leaving provider does while it still serves Addons.
	Running []Installation

	// Deadlines are for the next call of Decide, unless State could not be stored.
	Deadlines rollout.Deadlines
	// RecheckAfter is when the next of them ends, or 0.
	RecheckAfter time.Duration

	subject    *Subject
	evaluation Evaluation
	// cause explains the Phase, unless Report does: it knows more about a rollout and about uninstalling.
	cause error
	// seen is what the rollout was told, and wait what it said.
	seen rollout.Situation
	wait rollout.Wait
	// overdue says that a rollout has waited too long for components.
	overdue bool
}

// Decide says what should happen to a capability. It does no I/O, and changes none of its arguments.
func Decide(s *Subject, e Evaluation, deadlines rollout.Deadlines, now time.Time) Decision {
	d := Decision{subject: s, evaluation: e, Deadlines: deadlines.Clone()}
	switch {
	case s.unknown(s.Kind.Key) != "":
		d.recoverState(now)
	case s.deleting():
		d.remove(now)
	default:
		d.serve(now)
	}
	return d
}

// serve takes the capability as far towards its spec as it can go without waiting.
func (d *Decision) serve(now time.Time) {
	s, e := d.subject, d.evaluation
	if e.State == nil {
		d.Phase, d.cause = Invalid, e.Refusal
		return
	}
	state := e.State.Clone()
	e.Target.claim(state)
	users := s.movingUsers(state)
	release := s.release(state, e.Target, state.Stragglers(users), e.Uncached)

	d.Deadlines.Enforce(now, state, users)
	d.seen = rollout.Situation{
		Steering: s.steering(), Addons: users, Joining: userNames(s.joining(state)),
		Installed: e.Readiness.Err == nil, Blocked: e.Refusal != nil, Retired: len(release.Delete) == 0,
		Cold: d.Deadlines.Cold(now, state, e.Target.WarmUp), Settling: d.Deadlines.Settling(now, state, e.Target.Settle),
	}
	state, d.wait = rollout.Advance(state, d.seen)

	d.Running = []Installation{e.Target}
	var retire []string
	if everyAddonHasMoved := d.wait.For == rollout.None || d.wait.For == rollout.Retiring; everyAddonHasMoved {
		state.Components, retire = release.Keep, release.Delete
	} else if leavingStillServes(state) {
		// What it aggregates of its Addons is kept current.
		e.Leaving.claim(state)
		d.Running = append(d.Running, *e.Leaving)
	}
	state.Users = s.usersToStore(state, d.Running)

	next := changes{state: state, write: s.componentsToWrite(d.Running), retire: retire}
	if d.hold(next, now) {
		return
	}
	d.State, d.Write, d.Retire, d.Finalizing = state, next.write, retire, state.Leaving()
	d.Phase, d.cause = servingPhase(e, state)
	untilDeadline := d.Deadlines.Start(now, state, d.wait)
	d.RecheckAfter = Soonest(untilDeadline, d.Deadlines.WarmUp(now, state, d.wait, e.Target.WarmUp),
		d.Deadlines.Settle(now, state, d.wait, e.Target.Settle))
	d.overdue = d.Deadlines.Overdue(now)
}

// changes is what a pass would write.
type changes struct {
	state  *rollout.State
	write  []*v1alpha1.Addon
	retire []string
}

// servingPhase names the phase of a capability that goes on with a State.
func servingPhase(e Evaluation, state *rollout.State) (phase Phase, cause error) {
	switch {
	case e.Revision == nil:
		return Invalid, e.Refusal
	case e.Refusal != nil:
		return Blocked, e.Refusal
	case state.Leaving() != nil:
		return Swapping, nil
	case state.Swap != nil:
		return RollingOut, nil
	case e.Readiness.Err == nil:
		return Ready, nil
	case state.Ready:
		return Degraded, e.Readiness.Err
	default:
		return Installing, e.Readiness.Err
	}
}

// Soonest returns the shortest of some delays, of which 0 means never.
func Soonest(delays ...time.Duration) time.Duration {
	delays = slices.DeleteFunc(delays, func(delay time.Duration) bool { return delay <= 0 })
	if len(delays) == 0 {
		return 0
	}
	return slices.Min(delays)
}
