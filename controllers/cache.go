package controllers

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/cluster/fields"
	"capstan.dev/capstan/internal/cluster/kube"
	"capstan.dev/capstan/internal/cluster/undecodable"
)

// cacheOptions configures the manager's cache. cluster lists the Addons for it.
func cacheOptions(cluster *kube.Client) cache.Options {
	return cache.Options{
		DefaultTransform: trimManagedFields,
		NewInformer: func(
			source toolscache.ListerWatcher, kind runtime.Object, resync time.Duration, indexers toolscache.Indexers,
		) toolscache.SharedIndexInformer {
			if _, isAddon := kind.(*v1alpha1.Addon); isAddon {
				source = addonSource{&toolscache.ListWatch{
					ListWithContextFunc:  listAddons(cluster),
					WatchFuncWithContext: toolscache.ToWatcherWithContext(source).WatchWithContext,
				}}
			}
			return toolscache.NewSharedIndexInformer(source, kind, resync, indexers)
		},
	}
}

// addonSource has an informer begin with a list, and not with a watch that replays each object. A watch's events cost
// several times as much to decode, which with many Addons is a fifth of a restart.
type addonSource struct{ *toolscache.ListWatch }

// IsWatchListSemanticsUnSupported is how client-go asks.
func (addonSource) IsWatchListSemanticsUnSupported() bool { return true }

func listAddons(cluster *kube.Client) toolscache.ListWithContextFunc {
	return func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		options.ResourceVersion = "" // An informer would take a list of any age, and in one piece.
		return undecodable.ListAddons(ctx, cluster, metav1.NamespaceAll, options)
	}
}

// trimManagedFields keeps managed fields out of the cache, but for the little that tells who changed an Addon.
func trimManagedFields(cached any) (any, error) {
	switch o := cached.(type) {
	case *v1alpha1.Addon:
		o.ManagedFields = fields.Abridge(o.ManagedFields,
			v1alpha1.AnnotationRollback, v1alpha1.AnnotationForceRequestedAt, v1alpha1.AnnotationRotate)
	case metav1.Object:
		if o.GetManagedFields() != nil {
			o.SetManagedFields(nil)
		}
	}
	return cached, nil
}
