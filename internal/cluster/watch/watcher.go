// Package watch tells an Addon when something that it cares about has changed, and remembers just enough of the
// cluster that a reconcile with nothing to do makes no request.
//
// It holds one watch for each kind in use, whatever the number of Addons. Of objects that a deploy tool manages it
// keeps a Summary. Of all others it keeps nothing, so unrelated Secrets cost no memory.
package watch

import (
	"context"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/cluster/health"
	"capstan.dev/capstan/internal/cluster/kube"
	"capstan.dev/capstan/internal/helm"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/object"
)

// Watcher is safe for concurrent use.
type Watcher struct {
	client *kube.Client
	// ctx ends every stream. It is nil until Start, and a Watcher that is never started remembers nothing,
	// wakes nobody and reads the cluster directly, which suits a command that runs once.
	ctx  context.Context //nolint:containedctx // Streams start on demand and outlive the call that starts them.
	wake func(model.Key)

	ruleFor      func(context.Context, schema.GroupKind) health.Rule
	onAPIsChange []func()
	releases     *table[helm.Revision]
	unmarked     unmarkedPods

	mu        sync.Mutex
	summaries map[schema.GroupVersionResource]*table[model.Summary]
	signals   map[schema.GroupVersionResource]*gate
	followers map[topic]audience
	addons    map[model.Key]*follower
}

// topic is something to be told about.
type topic struct {
	object.Ref
	// summary narrows it to changes of the object's Summary.
	summary bool
	// versions widens that to every change of an object that has a Summary.
	versions bool
}

var apisTopic = topic{Ref: object.Ref{Kind: "(APIs)"}}

func releaseTopic(release model.Key) topic {
	return topic{Ref: object.Ref{Kind: "(Helm release)", Namespace: release.Namespace, Name: release.Name}}
}

func addonTopic(addon model.Key) topic {
	ref := object.Ref{Group: v1alpha1.GroupVersion.Group, Kind: "(Addon)", Namespace: addon.Namespace, Name: addon.Name}
	return topic{Ref: ref}
}

type follower struct {
	topics []topic
	epoch  uint64
	// ended holds how each of the Addon's Jobs was last seen to end.
	ended map[object.Ref]jobEnd
}

// New returns a Watcher that is not started.
func New(client *kube.Client) *Watcher {
	return &Watcher{
		client:    client,
		ruleFor:   func(context.Context, schema.GroupKind) health.Rule { return health.Rule{} },
		summaries: map[schema.GroupVersionResource]*table[model.Summary]{},
		signals:   map[schema.GroupVersionResource]*gate{},
		followers: map[topic]audience{},
		addons:    map[model.Key]*follower{},
	}
}

// JudgeBy says where the health rule of a kind is found. Call it before Start.
func (w *Watcher) JudgeBy(ruleFor func(context.Context, schema.GroupKind) health.Rule) {
	w.ruleFor = ruleFor
}

// OnAPIsChange registers a function that is told when the served APIs may have changed. Register before Start.
func (w *Watcher) OnAPIsChange(f func()) { w.onAPIsChange = append(w.onAPIsChange, f) }

// Start begins watching, until ctx ends. Call it once, while no other method runs. wake must not block.
func (w *Watcher) Start(ctx context.Context, wake func(model.Key)) {
	w.ctx, w.wake = ctx, wake
	w.watchReleases(ctx)

	changes := make(chan struct{}, 1)
	changed := func() {
		w.client.Invalidate()
		select {
		case changes <- struct{}{}:
		default:
		}
	}
	for _, resource := range []schema.GroupVersionResource{
		{Group: object.CRD.Group, Version: "v1", Resource: "customresourcedefinitions"},
		{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"},
	} {
		go kube.Stream(ctx, w.client.Metadata.Resource(resource), kube.Sink{
			Synced:  func(string) { changed() },
			Changed: func(metav1.Object, bool) { changed() },
		})
	}
	go w.announceAPIs(ctx, changes)
}

// announceAPIs announces a burst of changes when it pauses, and twice more after that, because discovery lags a
// little behind the objects that define it.
func (w *Watcher) announceAPIs(ctx context.Context, changes <-chan struct{}) {
	delays := []time.Duration{50 * time.Millisecond, 300 * time.Millisecond, 3 * time.Second}
	var known *model.APIs
	var timer <-chan time.Time
	for next := 0; ; {
		select {
		case <-ctx.Done():
			return
		case <-changes:
			next, timer = 1, time.After(delays[0])
			continue
		case <-timer:
		}
		w.client.Invalidate()
		apis, err := w.client.APIs(ctx)
		switch {
		case err != nil:
			timer = time.After(time.Second)
			continue
		case next < len(delays):
			next, timer = next+1, time.After(delays[next])
		}
		if apis != known {
			known = apis
			w.notify(apisTopic)
			for _, f := range w.onAPIsChange {
				f()
			}
		}
	}
}

// Follow wakes an Addon at any change of an object, or of any object of its kind in its namespace if ref has no
// name. Changes from the moment that it returns are seen, so follow first and read afterwards. It reports whether
// the Addon was not following ref already.
func (w *Watcher) Follow(ctx context.Context, addon model.Key, ref object.Ref) bool {
	if w.ctx == nil {
		return false
	}
	resource, err := w.client.Find(ctx, ref.GroupKind(), "")
	if err != nil {
		return w.follow(addon, apisTopic)
	}
	fresh := w.follow(addon, topic{Ref: ref})

	w.mu.Lock()
	synced, running := w.signals[resource.GroupVersionResource]
	if !running {
		synced = newGate()
		w.signals[resource.GroupVersionResource] = synced
		go w.signal(ref.GroupKind(), resource.GroupVersionResource, synced)
	}
	w.mu.Unlock()
	synced.wait(ctx)
	return fresh
}

// signal streams the changes of one resource to their followers, and caches nothing.
func (w *Watcher) signal(kind schema.GroupKind, resource schema.GroupVersionResource, synced *gate) {
	kube.Stream(w.ctx, w.client.Metadata.Resource(resource), kube.Sink{
		Changed: func(o metav1.Object, _ bool) {
			ref := object.Ref{Group: kind.Group, Kind: kind.Kind, Namespace: o.GetNamespace()}
			w.notify(topic{Ref: ref})
			ref.Name = o.GetName()
			w.notify(topic{Ref: ref})
		},
		Synced: func(string) {
			if late := synced.markListed(); late {
				w.notifyKind(kind)
			}
		},
		Failed: func(error) { synced.giveUp() },
	})
	synced.giveUp()
	w.mu.Lock()
	delete(w.signals, resource)
	w.mu.Unlock()
	w.notifyKind(kind)
}

// FollowAPIs wakes an Addon when the served APIs change. It reports whether the Addon was not following them already.
func (w *Watcher) FollowAPIs(addon model.Key) bool {
	return w.ctx != nil && w.follow(addon, apisTopic)
}

// FollowAddon wakes an Addon at each AddonChanged of another.
func (w *Watcher) FollowAddon(addon, other model.Key) { w.follow(addon, addonTopic(other)) }

// AddonChanged wakes those that follow an Addon.
func (w *Watcher) AddonChanged(addon model.Key) { w.notify(addonTopic(addon)) }

// Nudge wakes an Addon as if something that it follows had changed.
func (w *Watcher) Nudge(addon model.Key) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.follower(addon).epoch++
	if w.wake != nil {
		w.wake(addon)
	}
}

// Epoch counts the changes to what an Addon follows, Summaries aside. While it stays the same, what the Addon has read
// is still current.
func (w *Watcher) Epoch(addon model.Key) uint64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.follower(addon).epoch
}

// Forget ends all that an Addon follows.
func (w *Watcher) Forget(addon model.Key) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, t := range w.follower(addon).topics {
		if w.followers[t] = w.followers[t].without(addon); w.followers[t].empty() {
			delete(w.followers, t)
		}
	}
	delete(w.addons, addon)
}

// follower returns an Addon's entry. The caller holds the lock.
func (w *Watcher) follower(addon model.Key) *follower {
	f := w.addons[addon]
	if f == nil {
		f = &follower{}
		w.addons[addon] = f
	}
	return f
}

func (w *Watcher) follow(addon model.Key, t topic) (fresh bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.followers[t].has(addon) {
		return false
	}
	w.followers[t] = w.followers[t].with(addon)
	f := w.follower(addon)
	f.topics = append(f.topics, t)
	return true
}

func (w *Watcher) notify(t topic) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.notifyLocked(t)
}

// notifyKind tells everyone who follows an object of a kind, after changes to it may have been missed.
func (w *Watcher) notifyKind(kind schema.GroupKind) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for t := range w.followers {
		if t.GroupKind() == kind {
			w.notifyLocked(t)
		}
	}
}

// notifyOthers wakes every follower but the writer. The stream will not: by then the write is already cached.
func (w *Watcher) notifyOthers(t topic, writer model.Key) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for addon := range w.followers[t].all() {
		if addon != writer {
			w.tell(addon, t)
		}
	}
}

func (w *Watcher) notifyLocked(t topic) {
	for addon := range w.followers[t].all() {
		w.tell(addon, t)
	}
}

// tell wakes one follower of a topic. The caller holds the lock.
func (w *Watcher) tell(addon model.Key, t topic) {
	if !t.summary {
		w.addons[addon].epoch++
	}
	if w.wake != nil {
		w.wake(addon)
	}
}
