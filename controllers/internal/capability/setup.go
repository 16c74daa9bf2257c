// Package capability reconciles the capability kinds, all with one reconciler, and CapabilityProviders and
// CapabilityDefinitions. It holds the watches, the writes and the status. The package platform decides what to do.
package capability

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/capabilities"
	"capstan.dev/capstan/controllers/internal/events"
	"capstan.dev/capstan/internal/cluster/kube"
	"capstan.dev/capstan/internal/cluster/record"
	"capstan.dev/capstan/internal/cluster/watch"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/platform"
	"capstan.dev/capstan/internal/platform/rollout"
	"capstan.dev/capstan/internal/provider"
)

// Options holds what the controllers share with the rest of the operator.
type Options struct {
	// Namespace is the operator's.
	Namespace string
	Client    *kube.Client
	Records   *record.Store
	Platform  *rollout.Store
	Providers *provider.Runtime
	Planner   *platform.Planner
	// Verdicts returns the health of an Addon's integrations, and OnVerdicts registers a function to call when any
	// changes.
	Verdicts   func(model.Key) map[string]model.Verdict
	OnVerdicts func(func(model.Key))
	// Watcher is followed under a capability's key, with no namespace.
	Watcher *watch.Watcher
	// Wrap goes around each reconciler.
	Wrap func(reconcile.Reconciler) reconcile.Reconciler
}

// queue holds requests that are named by a capability's key, or by a CapabilityProvider's name.
type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

func request(name string) reconcile.Request {
	return reconcile.Request{NamespacedName: model.Key{Name: name}}
}

func newQueue(name string) queue {
	return workqueue.NewTypedRateLimitingQueueWithConfig(
		workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](50*time.Millisecond, time.Minute),
		workqueue.TypedRateLimitingQueueConfig[reconcile.Request]{Name: name})
}

// Setup adds the controllers to a manager, and returns the function that wakes a capability by its key. Call it before
// Records.Watch, and start the manager only once Records and Platform are current.
func Setup(mgr ctrl.Manager, o Options) (wake func(key string), err error) {
	q, defined, changed := newQueue("capability"), newKinds(mgr, o), &changes{}
	if err := setupKinds(mgr, defined); err != nil {
		return nil, fmt.Errorf("set up the definition controller: %w", err)
	}
	if err := setupCapabilities(mgr, o, q, defined, changed); err != nil {
		return nil, fmt.Errorf("set up the capability controller: %w", err)
	}
	if err := setupDefinitions(mgr, o, defined); err != nil {
		return nil, fmt.Errorf("set up the provider controller: %w", err)
	}
	return func(key string) {
		changed.end(key)
		q.AddAfter(request(key), aggregateDelay)
	}, nil
}

func setupCapabilities(mgr ctrl.Manager, o Options, q queue, defined *kinds, changed *changes) error {
	backingOff := &sync.Map{}
	all := func() {
		for _, key := range defined.served.kinds().Keys() {
			changed.end(key)
			q.Add(request(key))
		}
	}
	// A failure may be worded anew each time, and the status that tells of it must not cut its back-off short.
	isNews := func(key string, before, after client.Object) bool {
		_, failing := backingOff.Load(key)
		return !failing || !onlyStatusChanged(before, after)
	}
	defined.listeners = append(defined.listeners, func(context.Context) { all() })
	defined.served.listeners = append(defined.served.listeners, func(key string, before, after v1alpha1.Capability) {
		if before == nil || after == nil || isNews(key, before, after) {
			q.Add(request(key))
		}
	})
	addonsChanged := func() {
		for key := range o.Platform.Capabilities(model.Key{}) {
			state, _ := o.Platform.Get(key)
			_, failing := backingOff.Load(key)
			switch {
			case failing:
				q.AddAfter(request(key), changed.pace(failingDelay))
			case state != nil && (state.Swap != nil || state.Withdrawn):
				q.AddAfter(request(key), rolloutDelay)
			default:
				q.AddAfter(request(key), changed.pace(aggregateDelay))
			}
		}
	}
	addonChanged := func(addon model.Key) {
		changed.noteAddon(addon)
		addonsChanged()
	}
	o.Watcher.OnAPIsChange(all)
	o.OnVerdicts(addonChanged)
	o.Records.OnChange(addonChanged)
	o.Platform.OnAnyChange(func(onlyAddons bool) {
		if onlyAddons {
			addonsChanged()
		} else {
			all()
		}
	})

	// One worker: capabilities share components, and decide about them from each other's States.
	b := newController(mgr, "capability", q).
		Watches(&v1alpha1.CapabilityProvider{}, onEvent(func(client.Object) { all() })).
		Watches(&v1alpha1.Addon{}, onEvent(func(addon client.Object) {
			if addon.GetNamespace() == o.Namespace && rollout.IsComponent(addon) {
				all()
			} else {
				addonChanged(client.ObjectKeyFromObject(addon))
			}
		}))
	for _, kind := range capabilities.Kinds() {
		news := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
			return isNews(kind.Key, e.ObjectOld, e.ObjectNew)
		}}
		b.Watches(kind.New(), onEvent(func(client.Object) { q.Add(request(kind.Key)) }), builder.WithPredicates(news))
	}
	return b.Complete(o.Wrap(&reconciler{
		Options: o, cache: mgr.GetClient(), served: defined.served, events: events.Recorder(mgr),
		memos: map[string]*memo{}, backingOff: backingOff, changes: changed,
	}))
}

func onlyStatusChanged(before, after client.Object) bool {
	return before.GetUID() == after.GetUID() && before.GetGeneration() == after.GetGeneration() &&
		maps.Equal(before.GetAnnotations(), after.GetAnnotations()) &&
		slices.Equal(before.GetFinalizers(), after.GetFinalizers())
}

func setupDefinitions(mgr ctrl.Manager, o Options, defined *kinds) error {
	r := &definitions{
		Options: o, cache: mgr.GetClient(), defined: defined,
		builtin: map[string]*v1alpha1.CapabilityProvider{}, checked: map[string]string{},
	}
	for _, definition := range provider.Builtin() {
		r.builtin[definition.Name] = definition
	}
	q := newQueue("capabilityprovider")
	builtins := func() {
		for name := range r.builtin {
			q.AddAfter(request(name), aggregateDelay)
		}
	}
	for name := range r.builtin {
		q.Add(request(name))
	}
	// A provider that is no longer in use may be brought up to date.
	o.Platform.OnAnyChange(func(onlyAddons bool) {
		if !onlyAddons {
			builtins()
		}
	})
	defined.served.listeners = append(defined.served.listeners, func(_ string, before, after v1alpha1.Capability) {
		if before == nil || after == nil || before.GetGeneration() != after.GetGeneration() {
			builtins()
		}
	})
	// Any provider may implement or require the kind.
	defined.listeners = append(defined.listeners, func(ctx context.Context) {
		var all v1alpha1.CapabilityProviderList
		_ = r.cache.List(ctx, &all, client.UnsafeDisableDeepCopy) // It is a cache, which has started.
		for i := range all.Items {
			q.Add(request(all.Items[i].Name))
		}
	})
	b := newController(mgr, "capabilityprovider", q).
		Watches(&v1alpha1.CapabilityProvider{}, &handler.EnqueueRequestForObject{})
	for _, kind := range capabilities.Kinds() { // A capability uses its provider until it is gone, after its State.
		b.Watches(kind.New(), onEvent(func(client.Object) { builtins() }),
			builder.WithPredicates(predicate.GenerationChangedPredicate{}))
	}
	return b.Complete(o.Wrap(r))
}

// newController returns a controller with one worker on q, which may be fed before it starts.
func newController(mgr ctrl.Manager, name string, q queue) *ctrl.Builder {
	return ctrl.NewControllerManagedBy(mgr).Named(name).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: 1,
			NewQueue:                func(string, workqueue.TypedRateLimiter[reconcile.Request]) queue { return q },
		})
}

func onEvent(notify func(client.Object)) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(_ context.Context, o client.Object) []reconcile.Request {
		notify(o)
		return nil
	})
}
