package watch

import (
	"context"
	"sync"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/cluster/fields"
	"capstan.dev/capstan/internal/cluster/health"
	"capstan.dev/capstan/internal/cluster/kube"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/object"
)

// managed selects by Helm's label rather than one of Capstan's own, so that an installer's objects are watched
// without being written to.
const managed = object.LabelManagedBy + " in (" + object.ManagedByHelm + "," + object.ManagedByCapstan + ")"

// Summarize reduces a live object to its Summary. Health needs the whole object; the rest, only its metadata.
func Summarize(live metav1.Object) model.Summary {
	meta := live
	s := model.NewSummary(live)
	if u, whole := live.(*unstructured.Unstructured); whole {
		// Reading managed fields from an unstructured object converts them anew each time.
		meta = &metav1.ObjectMeta{ManagedFields: u.GetManagedFields()}
		s.Health = health.Of(u)
		if isHook := u.GetAnnotations()[v1alpha1.AnnotationHookRun] != ""; isHook {
			s.Health = health.OfHook(u)
		}
		s.Reported = object.Custom(u.GroupVersionKind().GroupKind()) && health.Reported(u)
	}
	s.Fingerprint = fields.Fingerprint(meta, fields.Manager)
	if fields.Applied(meta, fields.PodsManager) {
		s.PodsFingerprint = fields.Fingerprint(meta, fields.PodsManager)
	}
	return s
}

// summarizer returns Summarize for the objects of one kind. It also judges Capstan's own by the kind's health rule,
// which spares reading each again. The rule is looked up once, so whoever comes with another has to read.
func (w *Watcher) summarizer(kind schema.GroupKind) func(metav1.Object) model.Summary {
	rule := sync.OnceValue(func() health.Rule { return w.ruleFor(w.ctx, kind) })
	return func(live metav1.Object) model.Summary {
		s := Summarize(live)
		u, whole := live.(*unstructured.Unstructured)
		own := whole && object.Custom(kind) && u.GetLabels()[object.LabelManagedBy] == object.ManagedByCapstan
		if own && rule().Judges() {
			s.Ruled, s.Rule = rule().Judge(u), rule().ID()
		}
		return s
	}
}

// Summarized reports whether the Watcher keeps a Summary of an object. Any other has to be followed and read.
func Summarized(live metav1.Object) bool {
	by := live.GetLabels()[object.LabelManagedBy]
	return by == object.ManagedByHelm || by == object.ManagedByCapstan
}

// Summary returns what is remembered of an object, which is never older than the operator's last write of it, and
// wakes the Addon when that changes. It reports false for an object that is absent or not Summarized.
func (w *Watcher) Summary(ctx context.Context, addon model.Key, ref object.Ref) (model.Summary, bool) {
	t := w.table(ctx, ref.GroupKind())
	if t == nil {
		return model.Summary{}, false
	}
	w.follow(addon, topic{Ref: ref, summary: true})
	if found, _ := t.get(ctx, model.Key{Namespace: ref.Namespace, Name: ref.Name}); len(found) > 0 {
		return found[0], true
	}
	return model.Summary{}, false
}

// FollowVersions wakes an Addon at every change of an object whose Summary it has asked for, since a health rule may
// look at any field. Follow first and read afterwards.
func (w *Watcher) FollowVersions(addon model.Key, ref object.Ref) {
	if w.ctx != nil {
		w.follow(addon, topic{Ref: ref, summary: true, versions: true})
	}
}

// Saw caches an object that an Addon has just written or read, and wakes the Addon when its Summary changes.
func (w *Watcher) Saw(ctx context.Context, addon model.Key, live *unstructured.Unstructured) {
	ref := object.RefOf(live)
	t := w.table(ctx, ref.GroupKind())
	if t == nil || !Summarized(live) {
		return
	}
	fresh := w.follow(addon, topic{Ref: ref, summary: true})
	if t.wrote(live) {
		w.notifyOthers(topic{Ref: ref, summary: true}, addon)
	} else if fresh {
		w.wake(addon) // The stream is past this version, so the Addon may have missed a change before it was following.
	}
}

// Preload begins the Summaries of some kinds before anyone asks for one, and returns when they are in. It lists two at
// a time: one alone leaves the operator and the API server waiting for each other, and all at once may each time out.
func (w *Watcher) Preload(ctx context.Context, kinds []schema.GroupKind) {
	var lists errgroup.Group
	lists.SetLimit(2)
	for _, kind := range kinds {
		lists.Go(func() error {
			if t := w.table(ctx, kind); t != nil {
				t.synced.wait(ctx)
			}
			return nil
		})
	}
	_ = lists.Wait() // Whoever needs a kind that cannot be listed reads its objects.
}

// table returns the Summaries of a kind, and starts their stream if need be. It is nil if the kind is not served.
func (w *Watcher) table(ctx context.Context, kind schema.GroupKind) *table[model.Summary] {
	if w.ctx == nil {
		return nil
	}
	found, err := w.client.Find(ctx, kind, "")
	if err != nil {
		return nil
	}
	resource := found.GroupVersionResource
	w.mu.Lock()
	defer w.mu.Unlock()
	if t := w.summaries[resource]; t != nil {
		return t
	}
	summarize := w.summarizer(kind)
	t := newTable(
		func(o metav1.Object) (model.Key, model.Summary, bool) {
			if job, whole := o.(*unstructured.Unstructured); whole && kind == object.Job {
				w.noteEnd(job)
			}
			return model.Key{Namespace: o.GetNamespace(), Name: o.GetName()}, summarize(o), true
		},
		func(key model.Key, before, after *model.Summary) {
			ref := object.Ref{Group: kind.Group, Kind: kind.Kind, Namespace: key.Namespace, Name: key.Name}
			w.summaryChanged(ref, before, after)
		},
	)
	w.summaries[resource] = t
	go func() {
		if health.Judged(kind) {
			kube.Stream(w.ctx, w.client.Objects(found, kind.Kind), t.sink(managed))
		} else {
			kube.Stream(w.ctx, w.client.Metadata.Resource(resource), t.sink(managed))
		}
		w.mu.Lock()
		delete(w.summaries, resource)
		w.mu.Unlock()
		t.abandon()
		w.notifyKind(kind)
	}()
	return t
}

func (w *Watcher) summaryChanged(ref object.Ref, before, after *model.Summary) {
	switch {
	case before == nil || after == nil || !before.Alike(*after):
		w.notify(topic{Ref: ref, summary: true})
	case before.ResourceVersion != after.ResourceVersion:
		w.notify(topic{Ref: ref, summary: true, versions: true})
	}
}
