package rollout

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/capabilities"
	"capstan.dev/capstan/internal/model"
)

// Health is how an Addon is doing, as far as a rollout cares.
type Health int

// The states of an Addon, in the order in which a rollout takes them.
const (
	Healthy Health = iota
	// Unknown means that the status or the verdicts say nothing of the current spec yet. They soon will.
	Unknown
	// Busy means that a deploy is under way, or that a required integration is Progressing.
	Busy
	// Held means that a deploy waits for a dependency, which may well be restarting in the same batch.
	Held
	// Broken covers all else that keeps an Addon from being Ready and does not pass by waiting for a deploy.
	Broken
	// Suspended, Deleting and Absent Addons do not follow their assignment, so they are never waited for.
	Suspended
	Deleting
	// Absent means that only the Record is there: the Addon has yet to be restored, or went and left its app.
	Absent
)

// Addon is one Addon that asks for a capability.
type Addon struct {
	// Name is namespace/name.
	Name   string
	Health Health
	// Problem says why the Addon is Broken.
	Problem string
	// Required says that the integration is not optional.
	Required bool
	// Timeout is that of the Addon's lifecycle.
	Timeout time.Duration

	// Deployed is the ID of the view that the Addon has finished deploying, with no other deploy under way.
	// Applied is the ID of the view whose objects are written, whether or not the app is healthy with them.
	Deployed, Applied string
	// Unreported says that the Addon is Healthy and has finished, and that its status has yet to say so.
	Unreported bool
	// Providers lists those that the Addon has, or may have, objects or pods of.
	Providers []string
	// Variants is Providers with their modes.
	Variants []model.Variant
	// Verdict is what controllers say of the integration's objects.
	Verdict model.Verdict

	// integrationFailed says that this is all that makes it Broken, by its status.
	integrationFailed bool
}

// Asks reports whether an Addon has deployed, or is deploying, a Bundle that asks for a capability.
func Asks(r *model.Record, key string) bool {
	return r.Deployed != nil && IntegrationOf(&r.Deployed.Outline, key) != nil ||
		r.Attempt != nil && IntegrationOf(&r.Attempt.Snapshot.Outline, key) != nil
}

// Observe describes an Addon with respect to a capability that it Asks for. addon is nil if it is Absent.
func Observe(key string, addon *v1alpha1.Addon, r *model.Record) Addon {
	a := Addon{Name: r.Key().String()}
	a.Health, a.Problem = healthOf(addon, r)
	if a.Health == Broken && r.Attempt == nil {
		ready := meta.FindStatusCondition(addon.Status.Conditions, v1alpha1.ConditionReady)
		a.integrationFailed = ready.Reason == string(v1alpha1.ReasonIntegrationFailed)
	}
	written := r.Attempt == nil ||
		!r.Attempt.Amended &&
			slices.Contains([]model.Phase{model.PhaseLate, model.PhaseHealth, model.PhaseTest}, r.Attempt.Phase)
	kind, _ := capabilities.ByKey(key)
	for _, snapshot := range r.Snapshots() {
		integration, latest := IntegrationOf(&snapshot.Outline, key), snapshot == r.Latest()
		// A deploy that has written its objects has pruned the earlier ones. Only a proxy outlasts that, in old pods.
		gone := written && !latest && !kind.InjectsProxy
		if integration == nil || gone {
			continue
		}
		a.Required = a.Required || integration.Required
		if integration.InPlace() && !slices.Contains(a.Providers, integration.Status.Provider) {
			a.Providers = append(a.Providers, integration.Status.Provider)
		}
		if integration.InPlace() {
			a.Variants = append(a.Variants, model.Variant{Provider: integration.Status.Provider, Mode: integration.Mode})
		}
		if written && latest {
			a.Applied = integration.Revision
			a.Unreported = a.Health == Healthy && !reports(addon, r, integration)
		}
	}
	if r.Attempt == nil {
		a.Deployed = a.Applied
	}
	return a
}

// Judged returns the Addon with what controllers say of its integrations, which verdicts has by key. They are ahead
// of its status, and say which revision they are about.
func (a Addon) Judged(key string, verdicts map[string]model.Verdict) Addon {
	own, known := verdicts[key]
	if a.Verdict = own; a.Health != Healthy && !a.integrationFailed {
		return a
	}
	if !known || own.Revision != a.Deployed {
		a.Health, a.Unreported = Unknown, false
		return a
	}
	a.Health, a.Problem = Healthy, ""
	for _, key := range slices.Sorted(maps.Keys(verdicts)) {
		v := verdicts[key]
		if !v.Required || v.All.Message == "" {
			continue
		}
		a.Unreported = false // Its status is not going to say Ready.
		switch v.Assigned.Health {
		case v1alpha1.HealthFailed:
			a.Health, a.Problem = Broken, fmt.Sprintf("the %s integration has failed: %s", key, v.Assigned.Message)
			return a
		case v1alpha1.HealthProgressing:
			a.Health = Busy
		default:
		}
	}
	return a
}

// Unconfirmed names the objects that the Addon has deployed, and that a rollout waits for a controller to confirm.
// An optional integration only has to be spoken of: it never holds an Addon back.
func (a Addon) Unconfirmed() string {
	switch v := a.Verdict; {
	case v.Revision == "" || v.Revision != a.Deployed:
		return ""
	case v.Required && v.Assigned.Health == v1alpha1.HealthProgressing:
		return v.Assigned.Message
	default:
		return v.Awaited
	}
}

// reports tells whether an Addon's status says that it has finished deploying an integration.
func reports(addon *v1alpha1.Addon, r *model.Record, integration *model.Integration) bool {
	status := addon.Status.Integrations[integration.Key]
	if status.Health = ""; status.State == v1alpha1.IntegrationApplied {
		status.Message = integration.Status.Message // It is a controller's.
	}
	leftOut := status.State == v1alpha1.IntegrationIncomplete && status.Provider == integration.Status.Provider
	return (status == integration.Status || leftOut) &&
		works(meta.FindStatusCondition(addon.Status.Conditions, v1alpha1.ConditionReady), r)
}

// works reports whether an Addon is Ready, or would be but for a consent that it has lost. The platform meant that.
func works(ready *metav1.Condition, r *model.Record) bool {
	return ready.Status == metav1.ConditionTrue ||
		ready.Reason == string(v1alpha1.ReasonNotAllowed) && r.Revoked() != "" && ready.Message == r.Revoked()
}

// IntegrationOf returns a Bundle's integration with one capability, or nil.
func IntegrationOf(b *model.Bundle, key string) *model.Integration {
	for i := range b.Integrations {
		if b.Integrations[i].Key == key {
			return &b.Integrations[i]
		}
	}
	return nil
}

// healthOf trusts the Record over the status, which follows it by a moment.
func healthOf(addon *v1alpha1.Addon, r *model.Record) (Health, string) {
	if addon == nil {
		return Absent, ""
	}
	ready := meta.FindStatusCondition(addon.Status.Conditions, v1alpha1.ConditionReady)
	switch {
	case addon.DeletionTimestamp != nil:
		return Deleting, ""
	case addon.Spec.Suspend:
		return Suspended, ""
	case r.Attempt != nil && r.Attempt.Failure != nil:
		return Broken, r.Attempt.Failure.Message
	case ready == nil || ready.ObservedGeneration != addon.Generation:
		return Unknown, ""
	case ready.Reason == string(v1alpha1.ReasonWaitingForDependency):
		return Held, ""
	case !works(ready, r) && ready.Reason != string(v1alpha1.ReasonProgressing):
		return Broken, cmp.Or(ready.Message, ready.Reason)
	case r.Attempt != nil:
		return Busy, ""
	}
	return Healthy, ""
}

// On reports whether the Addon has finished deploying with a revision as its active one.
func (a Addon) On(revision *model.Revision) bool { return strings.HasPrefix(a.Deployed, revision.ID) }

// follows reports whether the Addon acts on a new assignment.
func (a Addon) follows() bool { return a.Health < Suspended }
