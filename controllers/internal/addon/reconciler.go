// Package addon reconciles Addons. The engine does the work. This package connects it to a manager, shares the
// workers between namespaces, and turns the engine's reports into status, events and metrics.
package addon

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/engine"
	"capstan.dev/capstan/internal/fair"
	"capstan.dev/capstan/internal/lru"
	"capstan.dev/capstan/internal/model"
)

type reconciler struct {
	engine *engine.Engine
	client client.Client
	events events.EventRecorder
	memory *fair.Budget
	wake   func(model.Key)

	mu     sync.Mutex
	states map[model.Key]*state
	// routineEvents is by namespace.
	routineEvents *lru.Cache[string, *rate.Limiter]
}

// Reconcile implements reconcile.Reconciler.
func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	key := req.NamespacedName
	addon, err := r.fetch(ctx, key)
	switch {
	case apierrors.IsNotFound(err):
		r.forget(key)
		return reconcile.Result{}, r.engine.Sweep(ctx, key)
	case err != nil:
		return reconcile.Result{}, err
	}

	s := r.state(key)
	s.noticeEdit(addon)
	if delay := s.throttle.admit(time.Now()); delay > 0 {
		return r.requeue(addon, delay), nil
	}

	step := r.deploy
	if deleting(addon) {
		step = r.remove
	}
	retryAfter, err := step(ctx, addon)
	return r.requeue(addon, retryAfter), ignoreOutdated(err)
}

// deploy has the engine deploy or maintain the Addon. It returns when to reconcile again, or 0.
func (r *reconciler) deploy(ctx context.Context, addon *v1alpha1.Addon) (time.Duration, error) {
	if err := r.addFinalizer(ctx, addon); err != nil {
		return 0, err
	}
	stop := r.showProgressIfSlow(ctx, addon)
	report, deferral := r.run(ctx, addon, r.engine.Reconcile)
	stop()
	r.sendEvents(ctx, addon, report.Events)

	switch {
	case shuttingDown(ctx):
		return 0, nil
	case deferral != nil:
		return r.publishDeferred(ctx, addon, report, deferral)
	case report.RestoreDone:
		if err := ignoreOutdated(r.endRestore(ctx, addon)); err != nil {
			return 0, err
		}
	}
	return r.publish(ctx, addon, report)
}

// remove has the engine uninstall the Addon, and then lets it go. It returns when to reconcile again, or 0.
func (r *reconciler) remove(ctx context.Context, addon *v1alpha1.Addon) (time.Duration, error) {
	if !controllerutil.ContainsFinalizer(addon, v1alpha1.Finalizer) {
		return 0, nil
	}
	r.state(model.KeyOf(addon)).work.Resume() // The deletion has interrupted whatever was under way.
	report, deferral := r.run(ctx, addon, r.engine.Remove)
	r.sendEvents(ctx, addon, report.Events)

	switch {
	case shuttingDown(ctx):
		return 0, nil
	case deferral != nil:
		return r.publishDeferred(ctx, addon, report, deferral)
	case report.Unfinished == nil:
		return 0, r.removeFinalizer(ctx, addon)
	}
	return r.publish(ctx, addon, report)
}

// fetch returns the Addon from the cache, with what the reconciler has written since.
func (r *reconciler) fetch(ctx context.Context, key model.Key) (*v1alpha1.Addon, error) {
	addon := &v1alpha1.Addon{}
	if err := r.client.Get(ctx, key, addon); err != nil {
		return nil, err
	}
	r.state(key).overlayLastWrite(addon)
	return addon, nil
}

// requeue returns the result that reconciles an Addon again after a delay, unless that is 0.
func (r *reconciler) requeue(addon *v1alpha1.Addon, after time.Duration) reconcile.Result {
	result := reconcile.Result{RequeueAfter: after}
	if !deleting(addon) { // A retry does not keep the priority of what woke the Addon.
		result.Priority = new(priorityOf(r.engine.Records.Peek(model.KeyOf(addon)), priorityEdited))
	}
	return result
}

func deleting(addon *v1alpha1.Addon) bool { return addon.DeletionTimestamp != nil }

// shuttingDown reports whether the operator is stopping. What that cuts short is no failure, and is not reported.
func shuttingDown(ctx context.Context) bool { return errors.Is(ctx.Err(), context.Canceled) }

// ignoreOutdated drops an error that only says that the Addon has changed, which brings another reconcile anyway.
func ignoreOutdated(err error) error {
	if apierrors.IsConflict(err) {
		return nil
	}
	return client.IgnoreNotFound(err)
}
