package capability

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/capabilities"
	"capstan.dev/capstan/internal/cluster/kube"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/provider"
)

// newKinds returns the reconciler of CapabilityDefinitions, for the other controllers to listen to.
func newKinds(mgr ctrl.Manager, o Options) *kinds {
	r := &kinds{
		Options: o, cache: mgr.GetClient(), live: mgr.GetAPIReader(), allSeen: o.Providers.ExpectKinds(),
		served:  &served{client: o.Client, entries: map[string]*servedKind{}},
		crds:    &crds{live: mgr.GetAPIReader(), writer: mgr.GetClient(), cluster: o.Client},
		shipped: map[string]*v1alpha1.CapabilityDefinition{}, loaded: map[string]loadedKind{},
	}
	for _, definition := range provider.ShippedDefinitions() {
		r.shipped[definition.Name] = definition
	}
	return r
}

func setupKinds(mgr ctrl.Manager, r *kinds) error {
	q := newQueue("capabilitydefinition")
	// What a refusal rests on is costly to check, and may keep changing.
	refused := func() {
		r.refused.Range(func(key, _ any) bool {
			q.AddAfter(request(key.(string)), failingDelay) //nolint:forcetypeassert // It holds keys.
			return true
		})
	}
	r.Records.OnChange(func(model.Key) { refused() })
	r.Platform.OnAnyChange(func(bool) { refused() })
	r.Watcher.OnAPIsChange(refused)
	r.served.listeners = append(r.served.listeners, func(key string, before, after v1alpha1.Capability) {
		switch {
		case before == nil && after == nil: // A watch has begun or ended, and one that ends may do so at once again.
			q.AddAfter(request(key), staleDelay)
		case before == nil || after == nil || !onlyStatusChanged(before, after):
			q.Add(request(key))
		}
	})

	start := source.Func(func(ctx context.Context, q queue) error {
		r.served.ctx = ctx
		for key := range r.shipped {
			q.Add(request(key))
		}
		for _, key := range r.Platform.Keys() {
			if _, builtIn := capabilities.ByKey(key); !builtIn {
				q.Add(request(key))
			}
		}
		go r.watchCRDs(ctx, q)
		return nil
	})
	return newController(mgr, "capabilitydefinition", q).WatchesRawSource(start).
		Watches(&v1alpha1.CapabilityDefinition{}, &handler.EnqueueRequestForObject{}).
		Watches(&v1alpha1.CapabilityProvider{}, onEvent(func(client.Object) { refused() })).
		Complete(r.Wrap(r))
}

// watchCRDs has a definition reconciled whenever its CRD may have changed.
func (r *kinds) watchCRDs(ctx context.Context, q queue) {
	changed := func(key string) {
		r.crds.inOrder.Delete(key)
		q.Add(request(key))
	}
	kube.Stream(ctx, r.Client.Metadata.Resource(crdResource), kube.Sink{
		Selector: v1alpha1.LabelDefinition,
		Changed:  func(o metav1.Object, _ bool) { changed(o.GetLabels()[v1alpha1.LabelDefinition]) },
		Synced: func(string) {
			r.seen.Range(func(key, _ any) bool {
				changed(key.(string)) //nolint:forcetypeassert // It holds keys.
				return true
			})
		},
	})
}
