package addon

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/controllers/internal/conditions"
	"capstan.dev/capstan/internal/engine"
	"capstan.dev/capstan/internal/fault"
	"capstan.dev/capstan/internal/model"
)

// messageLimit is under the API server's limit for a condition's message.
const messageLimit = 32000

// statusOf derives an Addon's status from what a reconcile saw. Of the old status it takes only transition times.
func statusOf(addon *v1alpha1.Addon, report engine.Report) v1alpha1.AddonStatus {
	status := v1alpha1.AddonStatus{
		ObservedGeneration:     addon.Generation,
		LastHandledReconcileAt: addon.Annotations[v1alpha1.AnnotationReconcileRequestedAt],
		LastHandledRotate:      addon.Annotations[v1alpha1.AnnotationRotate],
		Integrations:           integrationsOf(report),
		ChartVersion:           report.ChartVersion,
	}
	if r := report.Record; r != nil {
		status.History = r.History
		if r.Tests != nil {
			status.Tests = new(r.Tests.TestRun)
		}
		if latest := r.Latest(); latest != nil {
			status.URLs, status.Warnings = latest.Outline.URLs, latest.Outline.Warnings
		}
	}
	status.Warnings = append(slices.Clip(status.Warnings), integrationWarnings(report)...)
	status.Warnings = append(status.Warnings, gateWarnings(addon, report.Record)...)
	status.Warnings = append(status.Warnings, report.Survey.Warnings()...)
	status.Warnings = append(status.Warnings, report.Warnings...)
	status.Conditions = conditionsOf(addon, report, status)
	return status
}

// conditionsOf returns the conditions that go with the rest of a status.
func conditionsOf(addon *v1alpha1.Addon, report engine.Report, status v1alpha1.AddonStatus) []metav1.Condition {
	build := conditions.Builder{
		Previous: addon.Status.Conditions, Generation: addon.Generation, Now: metav1.Now(), MessageLimit: messageLimit,
	}
	cause := obstacle(addon, report)
	notReleased, notIntegrated := releaseObstacle(report, cause), integrationObstacle(report, status, cause)
	all := append(build.Summary(cause, readyMessage(addon, report, status)),
		build.TrueUnless(v1alpha1.ConditionReleased, notReleased, v1alpha1.ReasonDeployed, deployedMessage(status)),
		build.TrueUnless(v1alpha1.ConditionIntegrated, notIntegrated, v1alpha1.ReasonIntegrated, integratedMessage(status)),
	)
	if diverged := divergence(report); diverged != nil {
		all = append(all, build.True(v1alpha1.ConditionDiverged, diverged.Reason, diverged.Message))
	}
	if held := hold(report); held != nil {
		all = append(all, build.True(v1alpha1.ConditionHeld, held.Reason, held.Message))
	}
	if len(report.Drifted) > 0 {
		drifted := slices.Compact(slices.Sorted(slices.Values(report.Drifted)))
		all = append(all, build.True(v1alpha1.ConditionDrifted, v1alpha1.ReasonDrifted, strings.Join(drifted, "; ")))
	}
	return all
}

// obstacle returns what keeps the Addon from being Ready, or nil.
func obstacle(addon *v1alpha1.Addon, report engine.Report) *fault.Error {
	if deleting(addon) {
		if f := report.Unfinished; f != nil && f.Reason == v1alpha1.ReasonProgressing {
			return fault.Wait(v1alpha1.ReasonDeleting, "%s", f.Message)
		}
		return report.Unfinished
	}
	refusal := fault.Of(report.Refusal)
	undeployedChanges := report.Record == nil || report.Record.Attempt != nil || report.Behind
	switch {
	case addon.Spec.Suspend && refusal == nil && undeployedChanges:
		return fault.Wait(v1alpha1.ReasonSuspended, "suspended, with changes that are not deployed; run capstan resume")
	case refusal != nil && refusal.Reason == v1alpha1.ReasonAwaitingInstaller:
		// An installer starts when it sees this reason, so it is not shown until the integrations are in place.
		return cmp.Or(report.Unfinished, refusal)
	}
	return cmp.Or(refusal, report.Unfinished, divergence(report), report.Unhealthy)
}

func divergence(report engine.Report) *fault.Error {
	if report.Diverged == "" {
		return nil
	}
	return fault.Stall(v1alpha1.ReasonDiverged,
		"%s. Drift is not repaired; edit the Addon, or run capstan reconcile --force, to deploy the spec", report.Diverged)
}

// hold describes the rollback that is held, or returns nil. It is no obstacle: the app runs as someone wants it to.
func hold(report engine.Report) *fault.Error {
	if report.Record == nil || report.Record.Held == nil {
		return nil
	}
	next := "edit the Addon, or run capstan reconcile --force, to deploy the spec"
	if report.Behind {
		next = "the Addon has changed since, and that is not deployed yet"
	}
	return fault.Wait(v1alpha1.ReasonHeld, "held at a rollback to sequence %d; %s", report.Record.Held.Sequence, next)
}

// releaseObstacle returns why the chart is not deployed as the spec says, or nil.
func releaseObstacle(report engine.Report, cause *fault.Error) *fault.Error {
	r := report.Record
	if r == nil || r.Deployed == nil || r.Removal != nil {
		return cause
	}
	followsSpec := report.Refusal == nil && report.Diverged == "" && !report.Behind
	chartAtRest := r.Attempt == nil || r.Attempt.Operation == model.Sync
	if followsSpec && chartAtRest {
		return hold(report)
	}
	return cause
}

func readyMessage(addon *v1alpha1.Addon, report engine.Report, status v1alpha1.AddonStatus) string {
	message := deployedMessage(status)
	if len(status.History) == 0 {
		message = integratedMessage(status)
	}
	if hold(report) != nil {
		message += fmt.Sprintf("; held at a rollback to sequence %d", report.Record.Held.Sequence)
	}
	if addon.Spec.Suspend {
		message += "; suspended"
	}
	return message
}

func deployedMessage(status v1alpha1.AddonStatus) string {
	switch {
	case len(status.History) == 0:
		return "there is no chart to deploy"
	case status.History[0].ChartVersion == "":
		return "deployed"
	}
	return "deployed version " + status.History[0].ChartVersion
}
