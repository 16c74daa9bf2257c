package watch

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/cluster/kube"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/object"
)

// Route is a live integration object that names a host.
type Route struct {
	object.Ref
	// Addon owns the object or, if it is Orphaned, left it.
	Addon    model.Key
	Orphaned bool
}

// Routes knows which live routes serve which hosts. A Record can be lost, and is deleted when its Addon leaves its
// objects behind, so only the routes themselves can tell that a host is free. It is safe for concurrent use.
type Routes struct {
	watcher *Watcher

	mu    sync.Mutex
	kinds map[schema.GroupKind]*routeIndex
}

// routeIndex holds the routes of one kind. Its maps are guarded by the lock of Routes.
type routeIndex struct {
	// listed is closed once the first list is in. Nobody waits for that past the deadline.
	listed   chan struct{}
	deadline time.Time

	hosts  map[object.Ref][]string
	routes map[string][]Route
}

const (
	integrationObjects = object.LabelManagedBy + "=" + object.ManagedByCapstan
	routeListTimeout   = 5 * time.Second
)

func hostTopic(host string) topic { return topic{Ref: object.Ref{Kind: "(host)", Name: host}} }

// NewRoutes returns Routes that watch each kind from when it is first asked about. With a Watcher that is never
// started they read each kind once.
func NewRoutes(w *Watcher) *Routes {
	return &Routes{watcher: w, kinds: map[schema.GroupKind]*routeIndex{}}
}

// Serving returns the routes of some kinds that name a host, sorted. It wakes the Addon when one of them is deleted or
// changes its owner, and when another Addon adds one.
func (r *Routes) Serving(ctx context.Context, addon model.Key, host string, kinds []schema.GroupKind) ([]Route, error) {
	r.watcher.follow(addon, hostTopic(host))
	var found []Route
	for _, kind := range kinds {
		index, err := r.index(ctx, kind)
		if kube.IsNotServed(err) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("find out whether a %s serves %s: %w", kind.Kind, host, err)
		}
		r.mu.Lock()
		found = append(found, index.routes[host]...)
		r.mu.Unlock()
	}
	slices.SortFunc(found, func(a, b Route) int { return a.Compare(b.Ref) })
	return found, nil
}

// index returns the index of a kind, once it has been listed.
func (r *Routes) index(ctx context.Context, kind schema.GroupKind) (*routeIndex, error) {
	resource, err := r.watcher.client.Find(ctx, kind, "")
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	index, known := r.kinds[kind]
	if !known {
		index = &routeIndex{
			listed: make(chan struct{}), deadline: time.Now().Add(routeListTimeout),
			hosts: map[object.Ref][]string{}, routes: map[string][]Route{},
		}
		r.kinds[kind] = index
	}
	r.mu.Unlock()

	switch routes := r.watcher.client.Objects(resource, kind.Kind); {
	case known:
	case r.watcher.ctx != nil:
		go r.stream(kind, routes, index)
	default:
		if err := r.load(ctx, routes, index); err != nil {
			return nil, err
		}
	}
	select {
	case <-index.listed:
	case <-ctx.Done():
	case <-time.After(time.Until(index.deadline)):
	}
	select {
	case <-index.listed:
		return index, nil
	default:
		return nil, fmt.Errorf("%s cannot be listed yet", resource.GroupResource())
	}
}

func (r *Routes) load(ctx context.Context, routes kube.Objects, index *routeIndex) error {
	list, err := routes.List(ctx, metav1.ListOptions{LabelSelector: integrationObjects})
	if err != nil {
		return err
	}
	for i := range list.Items {
		r.receive(index, &list.Items[i], false)
	}
	close(index.listed)
	return nil
}

// stream keeps an index current for as long as its kind is served.
func (r *Routes) stream(kind schema.GroupKind, routes kube.Objects, index *routeIndex) {
	markListed := sync.OnceFunc(func() { close(index.listed) })
	listed := map[object.Ref]bool{}
	dropUnlisted := func(string) {
		r.mu.Lock()
		known := slices.Collect(maps.Keys(index.hosts))
		r.mu.Unlock()
		for _, ref := range known {
			if !listed[ref] {
				r.put(index, Route{Ref: ref}, nil)
			}
		}
		clear(listed)
		markListed()
	}
	kube.Stream(r.watcher.ctx, routes, kube.Sink{
		Selector: integrationObjects,
		Listed:   func(o metav1.Object) { listed[r.receive(index, o, false)] = true },
		Changed:  func(o metav1.Object, deleted bool) { r.receive(index, o, deleted) },
		Synced:   dropUnlisted,
	})
	r.mu.Lock()
	delete(r.kinds, kind)
	r.mu.Unlock()
	if r.watcher.ctx.Err() == nil {
		clear(listed)
		dropUnlisted("")
	}
}

// receive indexes a live object, and returns its identity.
func (r *Routes) receive(index *routeIndex, o metav1.Object, deleted bool) object.Ref {
	live := o.(*unstructured.Unstructured) //nolint:forcetypeassert // kube.Objects gives nothing else.
	marks := live.GetAnnotations()
	owner := marks[v1alpha1.AnnotationOwner]
	route := Route{Ref: object.RefOf(live), Orphaned: owner == ""}
	var marked bool
	route.Addon.Namespace, route.Addon.Name, marked = strings.Cut(cmp.Or(owner, marks[v1alpha1.AnnotationOrphanedBy]), "/")
	var hosts []string
	if marked && !deleted {
		hosts = object.Hosts(live)
	}
	r.put(index, route, hosts)
	return route.Ref
}

// put replaces the hosts of a route, and wakes the followers of each host that changed. A new route on a host that no
// other Addon serves wakes nobody.
func (r *Routes) put(index *routeIndex, route Route, hosts []string) {
	var changed []string
	same := func(other Route) bool { return other.Ref == route.Ref }
	r.mu.Lock()
	for _, host := range index.hosts[route.Ref] {
		if !slices.Contains(hosts, host) {
			changed = append(changed, host)
			index.routes[host] = slices.DeleteFunc(index.routes[host], same)
			if len(index.routes[host]) == 0 {
				delete(index.routes, host)
			}
		}
	}
	for _, host := range hosts {
		switch i := slices.IndexFunc(index.routes[host], same); {
		case i < 0:
			if index.shared(host, route.Addon) {
				changed = append(changed, host)
			}
			index.routes[host] = append(index.routes[host], route)
		case index.routes[host][i] != route:
			index.routes[host][i], changed = route, append(changed, host)
		}
	}
	index.hosts[route.Ref] = hosts
	if len(hosts) == 0 {
		delete(index.hosts, route.Ref)
	}
	r.mu.Unlock()
	for _, host := range changed {
		r.watcher.notify(hostTopic(host))
	}
}

// shared reports whether a host has a route of another Addon.
func (i *routeIndex) shared(host string, addon model.Key) bool {
	return slices.ContainsFunc(i.routes[host], func(route Route) bool { return route.Addon != addon })
}
