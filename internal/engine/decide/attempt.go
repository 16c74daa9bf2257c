package decide

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/engine/lifecycle"
	"capstan.dev/capstan/internal/model"
)

// Transition is the Record that follows something that has happened, and the events that tell of it. The caller stores
// the Record, and only then takes it for the Addon's and sends the events.
type Transition struct {
	Record *model.Record
	Events []model.Event
}

// Begin makes a Course the Record's Attempt. snapshot is its Bundle, packed. Whatever the plan will write enters the
// inventory, so that no crash can leave an object that deletion does not know of.
func Begin(f Facts, c *Course, snapshot model.Snapshot, plan *model.Plan) Transition {
	t := Transition{Record: c.Record.Clone(), Events: slices.Concat(c.Events, rotationEvents(c.Bundle))}
	snapshot.Inherited = c.Inherited
	snapshot.Outline.Warnings = slices.Concat(c.Bundle.Warnings, plan.Warnings)
	t.Record.Intend(plan.Steps)

	if c.Action == Amend {
		attempt := t.Record.Attempt
		attempt.Snapshot, attempt.Amended, attempt.Since = snapshot, true, f.Now
		return t
	}
	t.abandon(f, "Superseded by a later change")
	policy := lifecycle.New(c.Bundle.Lifecycle)
	t.Record.Attempt = newAttempt(f, snapshot, c.Operation, policy.PostHooks())
	t.Record.Attempt.Tested = policy.Tests(c.Operation) && len(c.Bundle.Hooks(model.Test)) > 0
	if c.StartsDeploy() {
		var notes []string
		if len(c.Bundle.Rotated) > 0 {
			notes = append(notes, "Rotates "+strings.Join(c.Bundle.Rotated, ", "))
		}
		if orphans := model.NamesOf(plan.Removals, model.ActionOrphan); orphans != "" {
			notes = append(notes, "Left in place: "+orphans)
		}
		t.Record.Diverged = ""
		t.openHistory(f, c.Bundle, strings.Join(notes, ". "))
		c.Cause.noteIn(&t.Record.History[0])
		if held := t.Record.Held; held != nil {
			t.Record.History[0].RollbackTo = new(held.Sequence)
		}
	}
	return t
}

// Abandon ends an Attempt that is Overtaken. What it wrote stays in the inventory.
func Abandon(f Facts) Transition {
	t := Transition{Record: f.Record.Clone()}
	if f.Record.Attempt.Operation == model.Rollback {
		t.Record.Held = nil // What is deployed is not what was to be held.
	}
	t.abandon(f, fmt.Sprintf("Given up: someone else changed Helm release %s meanwhile", f.Release()))
	if !t.Record.Released() {
		t.Record.Compiled = model.Provenance{} // Nothing of the spec is deployed, so it is still to be acted on.
	}
	return t
}

// RollsBack reports whether a failure of the Attempt is followed by a rollback.
func RollsBack(f Facts) bool {
	return f.Record.Attempt.Operation == model.Upgrade && f.Record.Released() &&
		f.Policy().OnFailure() == v1alpha1.FailureRollback &&
		!f.Record.AddsGuard() // Going back would let in whom the spec keeps out.
}

// Fallback is what a rollback deploys: the deployed Bundle, with any generated value that has been replaced since.
type Fallback struct {
	Bundle *model.Bundle
	// Snapshot is the Bundle, packed.
	Snapshot model.Snapshot
}

// Fail records that the Attempt has failed, as progress says. If it RollsBack and there is a Fallback, the next Attempt
// goes back to that.
func Fail(f Facts, progress model.Progress, back *Fallback) Transition {
	t := Transition{Record: f.Record.Clone()}
	r, failed, failure := t.Record, t.Record.Attempt, progress.Failure
	failed.Progress = progress

	event := model.Event{Reason: failure.Reason, Warning: true, Message: failure.Message}
	if r.Deploying() && r.History[0].Outcome != v1alpha1.OutcomeFailed {
		r.History[0].Outcome, r.History[0].Message = v1alpha1.OutcomeFailed, failure.Message
		event.Outcome, event.Took = v1alpha1.OutcomeFailed, f.Now.Sub(failed.Began)
	}
	t.Events = append(t.Events, event)

	if RollsBack(f) && back != nil {
		if r.Rejected == nil { // Otherwise the Attempt only brought new values, and it is the spec that stays rejected.
			r.Rejected = &model.Rejection{ReleaseDigest: failed.Snapshot.ReleaseDigest, Message: failure.Message}
			r.Rejected.FullCoverage = failed.Snapshot.Outline.Coverage.Full
		}
		r.Attempt = newAttempt(f, back.Snapshot, model.Rollback, failed.PostHooks)
		r.Attempt.Snapshot.Inherited = false
		t.openHistory(f, back.Bundle, fmt.Sprintf("Undoes sequence %d", r.History[0].Sequence))
		if restored, known := r.DeployedEntry(); known {
			r.History[0].RollbackTo = new(restored.Sequence)
		}
	}
	return t
}

// Finish records that the Attempt has succeeded. A Sync is worth an event only if it wrote something.
func Finish(f Facts, wrote bool) Transition {
	t := Transition{Record: f.Record.Clone()}
	r, attempt := t.Record, t.Record.Attempt
	if attempt.Operation != model.Sync {
		r.Earlier = earlierAfterDeploy(r)
	}
	r.Deployed, r.Attempt = &attempt.Snapshot, nil
	switch {
	case attempt.Operation != model.Sync:
		t.closeHistory(f, attempt)
	case wrote:
		t.Events = []model.Event{
			{Reason: v1alpha1.ReasonIntegrated, Message: "Brought the integrations and Secrets up to date"},
		}
	}
	return t
}

func newAttempt(f Facts, s model.Snapshot, operation model.Operation, order v1alpha1.PostHookOrder) *model.Attempt {
	return &model.Attempt{
		Snapshot: s, Operation: operation, PostHooks: order, Began: f.Now,
		Progress: model.Progress{Phase: model.PhasePrepare, Since: f.Now},
	}
}

// abandon ends the Attempt, if there is one, without finishing it.
func (t *Transition) abandon(f Facts, why string) {
	r := t.Record
	if r.Deploying() && r.History[0].Outcome == v1alpha1.OutcomeInProgress {
		r.History[0].Outcome, r.History[0].Message = v1alpha1.OutcomeFailed, why
		t.Events = append(t.Events, model.Event{
			Reason: v1alpha1.ReasonProgressing, Outcome: v1alpha1.OutcomeFailed, Took: f.Now.Sub(r.Attempt.Began),
			Message: fmt.Sprintf("Sequence %d did not finish. %s", r.History[0].Sequence, why),
		})
	}
	r.Attempt = nil
}

// openHistory gives the Attempt its sequence, and its Helm revision if it deploys a chart.
func (t *Transition) openHistory(f Facts, b *model.Bundle, message string) {
	r := t.Record
	entry := v1alpha1.HistoryEntry{
		Sequence: r.LastSequence() + 1, DeployedBy: v1alpha1.DeployerOperator, Outcome: v1alpha1.OutcomeInProgress,
		Time: metav1.NewTime(f.Now).Rfc3339Copy(), Message: message,
	}
	if f.Deployer.IsInstaller {
		entry.DeployedBy = v1alpha1.DeployerInstaller
	}
	if b.HasChart() {
		r.HelmRevision = NextRevision(f.With(r))
		entry.ChartVersion, entry.SourceRevision = b.Release.Chart.Version, b.Release.Chart.Revision
		entry.HelmRevision = r.HelmRevision
	}
	r.AddHistory(entry)
}

func (t *Transition) closeHistory(f Facts, attempt *model.Attempt) {
	entry := &t.Record.History[0]
	if entry.Outcome == v1alpha1.OutcomeFailed {
		entry.Message = "" // It has recovered.
	}
	t.Record.TakenOver = 0
	if entry.HelmRevision == 0 {
		t.Record.HelmRevision = 0 // The Addon has no chart any more.
	}

	event := model.Event{Reason: v1alpha1.ReasonDeployed, Outcome: v1alpha1.OutcomeDeployed}
	if attempt.Operation == model.Rollback {
		event.Reason, event.Outcome = v1alpha1.ReasonRolledBack, v1alpha1.OutcomeRolledBack
	}
	entry.Outcome, event.Took = event.Outcome, f.Now.Sub(attempt.Began)
	event.Routine = entry.Sequence == 0 && entry.DeployedBy == v1alpha1.DeployerOperator
	by := strings.ToLower(string(entry.DeployedBy))
	event.Message = fmt.Sprintf("Sequence %d: %s by the %s", entry.Sequence, attempt.Operation, by)
	if entry.ChartVersion != "" {
		event.Message += ", chart version " + entry.ChartVersion
	}
	if attempt.Tested {
		event.Message += "; its tests passed"
	}
	t.Events = append(t.Events, event)
}
