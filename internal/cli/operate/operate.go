// Package operate has what people do to a deployed Addon: read its values and logs, compare its sequences, reconcile,
// suspend or test it, roll it back, and rotate its secrets. It also steers swaps. It takes no flags and prints
// nothing, so that the commands and the console share it.
//
// For an Addon it needs only the rights of the admin of the Addon's namespace. It reads status and Helm's records,
// and asks the operator for the rest with annotations, which the operator checks against its own Record.
package operate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/cluster/kube"
	"capstan.dev/capstan/internal/cluster/undecodable"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/worker"
)

// Cluster is a cluster as one user reaches it.
type Cluster struct {
	Addons  client.WithWatch
	Objects *kube.Client
	// Namespace is that of whatever names none.
	Namespace string
	// Pool reads Helm's records and charts, which anyone may have written.
	Pool *worker.Pool
}

// FieldManager is who history names for a request.
const FieldManager = "capstan-cli"

// ErrNotInstalled is the error of a cluster that does not serve Addons.
var ErrNotInstalled = errors.New(
	"the cluster lacks Capstan's CRDs; run capstan install, or apply the output of capstan manifests")

// FindAddon returns an Addon, or nil if there is none of that name, or no such kind.
func (c Cluster) FindAddon(ctx context.Context, key model.Key) (*v1alpha1.Addon, error) {
	addon := &v1alpha1.Addon{}
	if err := c.Addons.Get(ctx, key, addon); meta.IsNoMatchError(err) {
		return nil, nil
	} else if err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return addon, nil
}

// ListAddons lists the Addons of a namespace, or of all if that is "".
func (c Cluster) ListAddons(ctx context.Context, namespace string) ([]*v1alpha1.Addon, error) {
	list, err := undecodable.ListAddons(ctx, c.Objects, namespace, metav1.ListOptions{})
	if kube.IsNotServed(err) {
		return nil, ErrNotInstalled
	}
	if err != nil {
		return nil, err
	}
	addons := make([]*v1alpha1.Addon, len(list.Items))
	for i := range list.Items {
		addons[i] = &list.Items[i]
	}
	return addons, nil
}

// NewToken returns a token for a request that is made now.
func NewToken() string { return time.Now().UTC().Format(time.RFC3339Nano) }

// annotate sets annotations of an Addon, or removes those that are nil, and refreshes it.
func (c Cluster) annotate(ctx context.Context, addon *v1alpha1.Addon, annotations map[string]*string) error {
	var patch struct {
		Metadata struct {
			Annotations map[string]*string `json:"annotations"`
		} `json:"metadata"`
	}
	patch.Metadata.Annotations = annotations
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	return c.Addons.Patch(ctx, addon, client.RawPatch(types.MergePatchType, body))
}

// annotated returns a copy of an Addon with more annotations.
func annotated(addon *v1alpha1.Addon, annotations map[string]*string) *v1alpha1.Addon {
	addon = addon.DeepCopy()
	for name, value := range annotations {
		metav1.SetMetaDataAnnotation(&addon.ObjectMeta, name, *value)
	}
	return addon
}

// checkActive refuses a request that would only wait, and then take effect when nobody expects it.
func checkActive(addon *v1alpha1.Addon) error {
	switch key := model.KeyOf(addon); {
	case addon.DeletionTimestamp != nil:
		return fmt.Errorf("the Addon %s is being deleted", key)
	case addon.Spec.Suspend:
		return fmt.Errorf("the Addon %s is suspended; run capstan resume", key)
	}
	return checkDeployed(addon)
}

// Await watches an Addon until done is true of it. It returns the Addon as it was last seen, with or without an error.
func (c Cluster) Await(
	ctx context.Context, addon *v1alpha1.Addon, done func(*v1alpha1.Addon) bool,
) (*v1alpha1.Addon, error) {
	for !done(addon) {
		events, err := c.Addons.Watch(ctx, &v1alpha1.AddonList{}, client.InNamespace(addon.Namespace),
			client.MatchingFields{"metadata.name": addon.Name})
		if err != nil {
			return addon, err
		}
		for event := range events.ResultChan() {
			if event.Type == watch.Deleted {
				events.Stop()
				return addon, fmt.Errorf("the Addon %s was deleted", model.KeyOf(addon))
			}
			// The API server's cache may begin with the Addon as it was before the request, and so with the last outcome.
			if seen, ok := event.Object.(*v1alpha1.Addon); ok && kube.Newer(seen.ResourceVersion, addon.ResourceVersion) {
				addon = seen
				if done(addon) {
					break
				}
			}
		}
		events.Stop()
	}
	return addon, nil
}

// HasOutcome reports whether the operator has acted on an Addon's spec and requests, and is no longer busy with it.
func HasOutcome(addon *v1alpha1.Addon) bool {
	status := addon.Status
	reconciling := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReconciling)
	progressing := reconciling != nil && reconciling.Reason == string(v1alpha1.ReasonProgressing)
	handled := status.LastHandledReconcileAt == addon.Annotations[v1alpha1.AnnotationReconcileRequestedAt] &&
		status.LastHandledRotate == addon.Annotations[v1alpha1.AnnotationRotate]
	return status.ObservedGeneration == addon.Generation && handled && !progressing
}
