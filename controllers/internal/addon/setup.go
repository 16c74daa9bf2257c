package addon

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/controllers/internal/events"
	"capstan.dev/capstan/internal/engine"
	"capstan.dev/capstan/internal/fair"
	"capstan.dev/capstan/internal/limits"
	"capstan.dev/capstan/internal/lru"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/platform/rollout"
)

const (
	// reconcileTimeout only guards against a bug: a reconcile waits for nothing, and each request has its own limit.
	reconcileTimeout = 10 * time.Minute
	// The back-off after an error of the controller's own, such as a failed write of status.
	firstRetry, longestRetry = 50 * time.Millisecond, 30 * time.Second
)

// Options is what the controller works with.
type Options struct {
	Engine   *engine.Engine
	Platform *rollout.Store
	// Concurrency is how many Addons are reconciled at once, slow ones aside, and the most for one namespace.
	Concurrency int
	// Wrap goes around the reconciler.
	Wrap func(reconcile.Reconciler) reconcile.Reconciler
}

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// Setup adds the controller to a manager, and returns the function that wakes an Addon. Call it before the Engine's
// Records and the Platform begin to watch.
func Setup(mgr ctrl.Manager, o Options) (wake func(model.Key), err error) {
	records, watcher := o.Engine.Records, o.Engine.Watcher
	r := &reconciler{
		engine: o.Engine, client: mgr.GetClient(), events: events.Recorder(mgr),
		memory: fair.NewBudget(limits.ReconcileMemory()...), states: map[model.Key]*state{},
		routineEvents: lru.New[string, *rate.Limiter](routineNamespaces),
	}
	var running atomic.Pointer[queue]
	wake = func(key model.Key) {
		// Until the controller runs there is nothing to miss: it begins with every Addon.
		if q := running.Load(); q != nil {
			enqueue(*q, key, priorityOf(records.Peek(key), priorityWoken))
		}
	}
	r.wake = wake
	records.OnChange(watcher.AddonChanged)
	records.OnExternalChange(wake)
	o.Platform.OnChange(func(addons []model.Key) {
		if addons == nil {
			addons = o.Engine.Known()
		}
		for _, key := range addons {
			wake(key)
		}
	})

	backOff := workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](firstRetry, longestRetry)
	// For names the controller and its log's fields. Its own handler would know neither priorities nor own writes.
	never := builder.WithPredicates(predicate.NewPredicateFuncs(func(client.Object) bool { return false }))
	return wake, ctrl.NewControllerManagedBy(mgr).For(&v1alpha1.Addon{}, never).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: workersPerPlace * o.Concurrency,
			ReconciliationTimeout:   reconcileTimeout,
			RateLimiter:             backOff,
			NewQueue: func(name string, retries workqueue.TypedRateLimiter[reconcile.Request]) queue {
				return newFairQueue(name, retries, o.Concurrency)
			},
		}).
		WatchesRawSource(source.Kind(mgr.GetCache(), &v1alpha1.Addon{}, r.onAddonEvents())).
		WatchesRawSource(source.Func(func(ctx context.Context, q queue) error {
			running.Store(&q)
			go wakeStrays(ctx, mgr, o.Engine, wake)
			return nil
		})).
		Complete(o.Wrap(r))
}

// wakeStrays queues each Addon that was deleted while no operator ran, so that its Record is cleaned up.
func wakeStrays(ctx context.Context, mgr ctrl.Manager, e *engine.Engine, wake func(model.Key)) {
	if !mgr.GetCache().WaitForCacheSync(ctx) {
		return
	}
	for _, r := range e.Records.List() {
		if addon, err := e.Addon(ctx, r.Key()); addon == nil && err == nil {
			wake(r.Key())
		}
	}
}
