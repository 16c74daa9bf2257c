package addon

import (
	"context"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/object"
)

// onAddonEvents wakes an Addon that has changed, and those that follow it.
func (r *reconciler) onAddonEvents() handler.TypedEventHandler[*v1alpha1.Addon, reconcile.Request] {
	changed := func(q queue, addon *v1alpha1.Addon, priority int) {
		if deleting(addon) {
			priority = priorityDeleting
		}
		enqueue(q, model.KeyOf(addon), priority)
	}
	return handler.TypedFuncs[*v1alpha1.Addon, reconcile.Request]{
		CreateFunc: func(_ context.Context, e event.TypedCreateEvent[*v1alpha1.Addon], q queue) {
			r.engine.Watcher.AddonChanged(model.KeyOf(e.Object))
			if e.IsInInitialList {
				changed(q, e.Object, handler.LowPriority)
			} else {
				r.engine.NoteEdit(e.Object)
				changed(q, e.Object, priorityEdited)
			}
		},
		UpdateFunc: func(_ context.Context, e event.TypedUpdateEvent[*v1alpha1.Addon], q queue) {
			before, after, key := e.ObjectOld, e.ObjectNew, model.KeyOf(e.ObjectNew)
			statusOnly := sameButForStatus(before, after)
			if !statusOnly || readinessOf(before) != readinessOf(after) {
				r.engine.Watcher.AddonChanged(key)
			}
			if before.Generation != after.Generation {
				r.engine.NoteEdit(after)
			}
			if deleting(after) && !deleting(before) {
				r.state(key).work.Interrupt()
			}
			switch own := r.state(key).ownWrites.arrived(after.Status); {
			case before.ResourceVersion == after.ResourceVersion:
				changed(q, after, handler.LowPriority) // The informer's resync.
			case !statusOnly || !own:
				changed(q, after, priorityEdited)
			}
		},
		DeleteFunc: func(_ context.Context, e event.TypedDeleteEvent[*v1alpha1.Addon], q queue) {
			key := model.KeyOf(e.Object)
			r.engine.Watcher.AddonChanged(key)
			r.state(key).work.Interrupt()
			enqueue(q, key, priorityDeleting)
		},
	}
}

func enqueue(q queue, key model.Key, priority int) {
	ranked := q.(priorityqueue.PriorityQueue[reconcile.Request]) //nolint:forcetypeassert // It is the fairQueue.
	ranked.AddWithOpts(priorityqueue.AddOpts{Priority: &priority}, reconcile.Request{NamespacedName: key})
}

func sameButForStatus(a, b *v1alpha1.Addon) bool {
	return intentOf(a).equal(intentOf(b)) && maps.Equal(a.Labels, b.Labels) && slices.Equal(a.Finalizers, b.Finalizers)
}

// readiness is the part of a status that other Addons depend on. Messages are left out, since they may keep changing.
type readiness struct {
	observedGeneration int64
	ready              bool
}

func readinessOf(addon *v1alpha1.Addon) readiness {
	return readiness{
		addon.Status.ObservedGeneration, meta.IsStatusConditionTrue(addon.Status.Conditions, v1alpha1.ConditionReady),
	}
}

// ownWrites holds digests of the statuses that were sent, until the informer brings them back. That may be before
// the write returns, so resource versions cannot tell.
type ownWrites struct {
	mu      sync.Mutex
	digests []string
}

func (o *ownWrites) expect(status v1alpha1.AddonStatus) {
	const kept = 8 // A write that failed never comes back.
	o.mu.Lock()
	defer o.mu.Unlock()
	o.digests = append(o.digests[max(0, len(o.digests)-kept):], object.Digest(status))
}

// arrived reports whether a status is one that was sent, and forgets it and those before it.
func (o *ownWrites) arrived(status v1alpha1.AddonStatus) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.digests) == 0 {
		return false
	}
	i := slices.Index(o.digests, object.Digest(status))
	o.digests = o.digests[i+1:]
	return i >= 0
}
