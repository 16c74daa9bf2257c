package addon

import (
	"context"
	"slices"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/phrase"
)

// noteLimit is under the API server's limit for an event's note.
const noteLimit = 1000

// A namespace gets routineBurst routine events in a row, and then one in routineInterval. That is kept count of for the
// routineNamespaces that had one last.
const (
	routineBurst      = 5
	routineInterval   = 10 * time.Second
	routineNamespaces = 1000
)

var (
	// routineReasons get no event when a condition takes them on.
	routineReasons = []v1alpha1.Reason{v1alpha1.ReasonReady, v1alpha1.ReasonProgressing, v1alpha1.ReasonDeleting}
	// waitingReasons get a Normal event. Any other reason gets a Warning.
	waitingReasons = []v1alpha1.Reason{
		v1alpha1.ReasonAwaitingInstaller, v1alpha1.ReasonAwaitingRestore, v1alpha1.ReasonWaitingForCapability,
		v1alpha1.ReasonWaitingForDependency, v1alpha1.ReasonSuspended,
	}
)

// sendEvents sends events, and logs and counts them.
func (r *reconciler) sendEvents(ctx context.Context, addon *v1alpha1.Addon, events []model.Event) {
	for _, e := range events {
		eventType := corev1.EventTypeNormal
		if e.Warning {
			eventType = corev1.EventTypeWarning
		}
		log.FromContext(ctx).Info(e.Message, "reason", e.Reason, "type", eventType)
		if !e.Routine || r.routineEventsOf(addon.Namespace).Allow() {
			r.events.Eventf(addon, nil, eventType, string(e.Reason), "Reconcile", "%s", phrase.Shorten(e.Message, noteLimit))
		}
		count(model.KeyOf(addon), e)
	}
}

func (r *reconciler) routineEventsOf(namespace string) *rate.Limiter {
	r.mu.Lock()
	defer r.mu.Unlock()
	limiter, found := r.routineEvents.Get(namespace)
	if !found {
		limiter = rate.NewLimiter(rate.Every(routineInterval), routineBurst)
		r.routineEvents.Put(namespace, limiter, 1)
	}
	return limiter
}

// transitions returns an event for each new reason of Ready and Drifted, unless one was just sent with that reason.
func transitions(before, after v1alpha1.AddonStatus, sent []model.Event) []model.Event {
	var events []model.Event
	for _, conditionType := range []string{v1alpha1.ConditionReady, v1alpha1.ConditionDrifted} {
		now := meta.FindStatusCondition(after.Conditions, conditionType)
		if now == nil {
			continue
		}
		old, reason := meta.FindStatusCondition(before.Conditions, conditionType), v1alpha1.Reason(now.Reason)
		unchanged := old != nil && old.Reason == now.Reason
		duplicate := slices.ContainsFunc(sent, func(e model.Event) bool { return e.Reason == reason })
		if unchanged || duplicate || slices.Contains(routineReasons, reason) {
			continue
		}
		events = append(events, model.Event{
			Reason: reason, Message: now.Message, Warning: !slices.Contains(waitingReasons, reason),
		})
	}
	return events
}
