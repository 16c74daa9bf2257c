package watch

import (
	"context"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/cluster/kube"
	"capstan.dev/capstan/internal/model"
)

// Policies notices when the cluster's SourcePolicies change. It keeps none of their content: whoever compiles an Addon
// has them read from the API server, so that no watch that lags or has failed can let a chart through.
type Policies struct {
	watcher     *Watcher
	apisChanged chan struct{}
	version     atomic.Value
}

// NewPolicies makes no request. Call it before the Watcher starts.
func NewPolicies(w *Watcher) *Policies {
	p := &Policies{watcher: w, apisChanged: make(chan struct{}, 1)}
	p.version.Store("")
	w.OnAPIsChange(func() {
		select {
		case p.apisChanged <- struct{}{}:
		default:
		}
	})
	return p
}

// Version is that of the policies as they were last seen.
func (p *Policies) Version() string { return p.version.Load().(string) }

// Start watches until ctx ends, and calls changed whenever the Version does. It returns once the policies have been
// listed, or that has failed. A cluster that lacks their CRD has none, until the CRD comes.
func (p *Policies) Start(ctx context.Context, changed func()) {
	synced := newGate()
	current, listed := model.PolicyGenerations{}, model.PolicyGenerations{}
	publish := func() {
		if version := current.Version(); p.version.Swap(version) != version {
			changed()
		}
		synced.giveUp()
	}
	sink := kube.Sink{
		Listed: func(o metav1.Object) { listed[o.GetUID()] = o.GetGeneration() },
		Synced: func(string) {
			current, listed = listed, model.PolicyGenerations{}
			publish()
		},
		Changed: func(o metav1.Object, deleted bool) {
			if current[o.GetUID()] = o.GetGeneration(); deleted {
				delete(current, o.GetUID())
			}
			publish()
		},
		Failed: func(error) {
			clear(listed)
			synced.giveUp()
		},
	}
	go func() {
		for ctx.Err() == nil {
			kube.Stream(ctx, p.watcher.client.Metadata.Resource(v1alpha1.GroupVersion.WithResource("sourcepolicies")), sink)
			if ctx.Err() == nil {
				clear(current)
				publish()
			}
			select {
			case <-ctx.Done():
			case <-p.apisChanged:
			}
		}
	}()
	synced.wait(ctx)
}
