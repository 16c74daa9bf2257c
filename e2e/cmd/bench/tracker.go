package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"capstan.dev/capstan/internal/cluster/kube"
)

// tracker counts the objects of one resource that have reached a goal. It holds one watch, and does the same little
// work for each event however many objects there are.
type tracker struct {
	ctx      context.Context //nolint:containedctx // It lasts as long as the watch.
	stop     context.CancelFunc
	resource string
	changed  chan struct{}

	mu      sync.Mutex
	reached map[types.UID]bool
	// short holds the latest state of each object that has not.
	short map[types.UID]*unstructured.Unstructured
}

// track returns once the tracker has seen what exists already. The caller must stop it.
func (s *stand) track(resource schema.GroupVersionResource, goal func(*unstructured.Unstructured) bool) *tracker {
	t := &tracker{
		resource: resource.Resource, changed: make(chan struct{}, 1),
		reached: map[types.UID]bool{}, short: map[types.UID]*unstructured.Unstructured{},
	}
	t.ctx, t.stop = context.WithTimeout(s.Ctx, stepTimeout)
	see := func(o metav1.Object) {
		u, _ := o.(*unstructured.Unstructured)
		t.mu.Lock()
		defer t.mu.Unlock()
		if goal(u) {
			delete(t.short, u.GetUID())
			t.reached[u.GetUID()] = true
		} else {
			delete(t.reached, u.GetUID())
			t.short[u.GetUID()] = u
		}
		select {
		case t.changed <- struct{}{}:
		default:
		}
	}
	client, err := dynamic.NewForConfig(s.Sandbox.Config)
	must(err)
	synced := make(chan struct{})
	markSynced := sync.OnceFunc(func() { close(synced) })
	go kube.Stream(t.ctx, client.Resource(resource), kube.Sink{
		Listed: see, Changed: func(o metav1.Object, _ bool) { see(o) }, Synced: func(string) { markSynced() },
	})
	Eventually(t.ctx, synced).WithTimeout(stepTimeout).Should(BeClosed(), "list %s", resource.Resource)
	return t
}

// await returns when n objects are at the goal. It gives up once none has changed for a long time.
func (t *tracker) await(n int) {
	const stuckAfter = 3 * time.Minute
	for {
		count, example := t.progress()
		if count >= n {
			return
		}
		select {
		case <-t.changed:
			continue
		case <-t.ctx.Done():
		case <-time.After(stuckAfter):
		}
		must(fmt.Errorf("only %d of %d %s got there; one that did not has the status %v", count, n, t.resource, example))
	}
}

func (t *tracker) progress() (reached int, exampleStatus any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, u := range t.short {
		return len(t.reached), u.Object["status"]
	}
	return len(t.reached), nil
}

// readyAt is the goal of being Ready at a generation.
func readyAt(generation int64) func(*unstructured.Unstructured) bool {
	return func(u *unstructured.Unstructured) bool {
		return u.GetGeneration() == generation && readiness(u)["status"] == string(metav1.ConditionTrue)
	}
}

// readiness returns an object's Ready condition, or nil if it has none for its current generation.
func readiness(u *unstructured.Unstructured) map[string]any {
	found, _, _ := unstructured.NestedFieldNoCopy(u.Object, "status", "conditions")
	conditions, _ := found.([]any)
	for _, item := range conditions {
		if c, _ := item.(map[string]any); c["type"] == "Ready" && c["observedGeneration"] == u.GetGeneration() {
			return c
		}
	}
	return nil
}
