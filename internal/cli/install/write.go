package install

import (
	"context"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/capabilities"
	"capstan.dev/capstan/internal/cluster/fields"
	"capstan.dev/capstan/internal/cluster/kube"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/object"
)

// write is an object that the installer itself applies.
type write struct {
	content *unstructured.Unstructured
	// live is the object as the plan found it, or nil.
	live   *unstructured.Unstructured
	action model.Action
	why    string
	// capability is the object's kind, if it is a capability.
	capability *capabilities.Kind
	// after has the names of the writes that it waits for: a new Addon for its capabilities, so that it is deployed only
	// once, and a capability for its definition.
	after []string

	// generation is the object's once it has been applied.
	generation int64
	applied    bool
}

func (w *write) ref() object.Ref { return object.RefOf(w.content) }

// name is what the object's state is called.
func (w *write) name() string {
	if w.capability != nil {
		return w.capability.Kind
	}
	return w.ref().String()
}

func (w *write) isSpec() bool { return w.ref().Group == v1alpha1.GroupVersion.Group }

// planWrite finds out what applying an object would do.
func (i *Installer) planWrite(ctx context.Context, content *unstructured.Unstructured) (*write, error) {
	w := &write{content: content, action: model.ActionCreate}
	if resource, err := i.Client.Exact(ctx, content.GroupVersionKind()); kube.IsNotServed(err) {
		return w, nil
	} else if err == nil {
		i.place(content, resource)
	}
	var err error
	if w.live, err = i.Client.Get(ctx, w.ref(), content.GroupVersionKind().Version); err != nil || w.live == nil {
		return w, err
	}
	if w.live.GetDeletionTimestamp() != nil {
		return nil, fmt.Errorf("%s is being deleted; wait until it has gone", w.ref())
	}
	after, err := i.put(ctx, w, true)
	if err != nil {
		return nil, err
	}
	if w.action = model.ActionUpdate; len(fields.Changed(w.live, after)) == 0 {
		w.action = model.ActionUnchanged
	}
	return w, nil
}

func (i *Installer) place(u *unstructured.Unstructured, resource kube.Resource) {
	if !resource.Namespaced {
		u.SetNamespace("")
	} else if u.GetNamespace() == "" {
		u.SetNamespace(i.Namespace)
	}
}

// applyAll applies objects in order, and returns once the kinds of the CRDs among them are served.
func (i *Installer) applyAll(ctx context.Context, writes []*write) error {
	for _, w := range writes {
		if err := i.apply(ctx, w); err != nil {
			return err
		}
	}
	for _, w := range writes {
		if w.ref().GroupKind() != object.CRD {
			continue
		}
		kind, _, _ := unstructured.NestedString(w.content.Object, "spec", "names", "kind")
		err := poll(ctx, func() (bool, error) {
			_, err := i.Client.Exact(ctx, v1alpha1.GroupVersion.WithKind(kind))
			if kube.IsNotServed(err) {
				i.Client.Invalidate()
				return false, nil
			}
			return true, err
		})
		if err != nil {
			return during(err, "the API server to serve %s", kind)
		}
	}
	return nil
}

func (i *Installer) apply(ctx context.Context, w *write) error {
	live := w.live
	if w.action != model.ActionUnchanged {
		var err error
		if live, err = i.put(ctx, w, false); err != nil {
			return err
		}
	}
	w.applied, w.generation = true, live.GetGeneration()
	return nil
}

// put writes an object, and returns it as it then is.
func (i *Installer) put(ctx context.Context, w *write, dryRun bool) (live *unstructured.Unstructured, err error) {
	resource, err := i.Client.Exact(ctx, w.content.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	i.place(w.content, resource)
	if w.isSpec() {
		err = retry.OnError(retry.DefaultBackoff, kube.IsStale, func() error {
			live, err = i.putSpec(ctx, w.content, dryRun)
			return err
		})
	} else {
		live, err = i.Client.Apply(ctx, w.content, kube.ApplyOptions{Manager: manager, DryRun: dryRun})
	}
	if err != nil {
		return nil, fmt.Errorf("apply %s: %w", w.ref(), err)
	}
	return live, nil
}

// putSpec writes one of Capstan's own objects. The file's spec replaces the live one whole, whoever wrote that, so
// that what is deployed is what was validated and planned. Only a suspension outlasts it.
func (i *Installer) putSpec(
	ctx context.Context, content *unstructured.Unstructured, dryRun bool,
) (*unstructured.Unstructured, error) {
	c := client.WithFieldOwner(i.Typed, manager)
	if dryRun {
		c = client.NewDryRunClient(c)
	}
	want := content.DeepCopy()
	live, err := i.Client.Get(ctx, object.RefOf(want), v1alpha1.GroupVersion.Version)
	if err != nil {
		return nil, err
	}
	if live == nil {
		want.SetResourceVersion("") // The file may have been saved from a cluster.
		noteApplied(want, content)
		return want, c.Create(ctx, want)
	}
	if _, says, _ := unstructured.NestedBool(want.Object, "spec", "suspend"); !says {
		fields.Pointer{"spec", "suspend"}.Copy(want.Object, live.Object)
	}
	changes := !equality.Semantic.DeepEqual(live.Object["spec"], want.Object["spec"])
	live.Object["spec"] = want.Object["spec"]
	live.SetLabels(merged(live.GetLabels(), want.GetLabels()))
	live.SetAnnotations(merged(live.GetAnnotations(), want.GetAnnotations()))
	if changes {
		noteApplied(live, content)
	}
	return live, c.Update(ctx, live)
}

// noteApplied leaves on an object the copy of its file's spec that kubectl apply would. Without that, kubectl could
// never remove a field that the installer has written. A spec that is too large for an annotation gets none.
func noteApplied(u, file *unstructured.Unstructured) {
	const largest = validation.TotalAnnotationSizeLimitB / 2
	applied := object.New(object.RefOf(file), v1alpha1.GroupVersion.Version)
	applied.Object["spec"] = file.Object["spec"]
	text, err := applied.MarshalJSON()
	annotations := merged(u.GetAnnotations(), map[string]string{corev1.LastAppliedConfigAnnotation: string(text)})
	if inNoFile := annotations[v1alpha1.AnnotationBuiltin] != ""; inNoFile || err != nil || len(text) > largest {
		delete(annotations, corev1.LastAppliedConfigAnnotation)
	}
	u.SetAnnotations(annotations)
}

func merged(base, over map[string]string) map[string]string {
	if base == nil {
		return over
	}
	maps.Copy(base, over)
	return base
}

// ignoreAbsent drops an error that says that an object, or its whole kind, is not there.
func ignoreAbsent(err error) error {
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return nil
	}
	return err
}
