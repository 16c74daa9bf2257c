// Package engine deploys Addons. It is the one path from a spec to a cluster, for the operator and the CLI alike.
//
// A reconcile never waits. It does all that can be done now, keeps its place in the Addon's Record, and relies on
// the Watcher to bring it back. Every step can be repeated, so a crash costs only the work since the last save.
//
// This package reads and acts. What to do is decided in package decide, and reconcile.go is the place to start.
package engine

import (
	"context"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/clock"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/cluster/kube"
	"capstan.dev/capstan/internal/cluster/record"
	"capstan.dev/capstan/internal/cluster/watch"
	"capstan.dev/capstan/internal/compile"
	"capstan.dev/capstan/internal/engine/identity"
	"capstan.dev/capstan/internal/lru"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/object"
	"capstan.dev/capstan/internal/provider"
	"capstan.dev/capstan/internal/worker"
)

// Options is what an Engine works with.
type Options struct {
	// Client has the operator's rights.
	Client   *kube.Client
	Records  *record.Store
	Watcher  *watch.Watcher
	Compiler *compile.Compiler
	Pool     *worker.Pool
	// Clock times waits, timeouts and back-offs. If it is nil, the real one does.
	Clock clock.PassiveClock

	// Namespace is the operator's.
	Namespace string
	Images    model.ImagePolicy
	// Capabilities returns the capabilities as one Addon sees them.
	Capabilities func(addon model.Key) map[string]model.Capability
	// Declared, which may be nil, returns a capability's spec.require as it is in the cluster, accepted or not.
	Declared func(key string) *v1alpha1.Requirement
	// Providers gives the providers' health rules, and Installers the revisions of those that install a component.
	// An Engine that writes no status may do without both.
	Providers  *provider.Runtime
	Installers func(component string) []*model.Revision
	// Addon returns another Addon, or nil if it does not exist. The result is not changed.
	Addon func(ctx context.Context, key model.Key) (*v1alpha1.Addon, error)

	// InitialDeploy is the default for Addons that do not say who deploys them first.
	InitialDeploy v1alpha1.Deployer
	// Installs reports whether this Engine is an Addon's installer, which history then says. It is nil for the operator.
	Installs func(*v1alpha1.Addon) bool
	// Dir returns the folder that an Addon's source.path is relative to. If it is nil or gives "", no path is read.
	Dir func(addon model.Key) string
	// Unapplied holds objects that a plan is to read as if they were in the cluster, as they would be by then.
	Unapplied map[object.Ref]*unstructured.Unstructured
	// UnappliedPolicies likewise take the place of the cluster's SourcePolicies of their names, or add to them.
	UnappliedPolicies []v1alpha1.SourcePolicy
}

// Engine is safe for concurrent use, but for one Addon at a time.
type Engine struct {
	Options
	tenants  *identity.Tenants
	routes   *watch.Routes
	policies *watch.Policies
	listed   sharedPolicies
	// abilities is only for previews, which an Engine makes for one command.
	abilities identity.Abilities

	mu       sync.Mutex
	sessions map[model.Key]*session

	reservations reservations
	strays       strays
	// dropped has the Addons whose Records were deleted with them, for when one comes back from a backup.
	dropped *lru.Cache[model.Key, struct{}]

	verdictsChanged func(model.Key)
}

// New returns an Engine.
func New(o Options) *Engine {
	if o.Clock == nil {
		o.Clock = clock.RealClock{}
	}
	e := &Engine{
		Options: o, tenants: identity.NewTenants(o.Client, o.Watcher), routes: watch.NewRoutes(o.Watcher),
		policies: watch.NewPolicies(o.Watcher), sessions: map[model.Key]*session{},
		dropped: lru.New[model.Key, struct{}](maxDropped),
	}
	o.Watcher.OnAPIsChange(func() { wakeForAPIs(context.Background(), e) })
	return e
}

// Forget drops what is remembered of an Addon that no longer exists.
func (e *Engine) Forget(key model.Key) {
	e.mu.Lock()
	delete(e.sessions, key)
	e.mu.Unlock()
	e.Records.Unclaim(key)
	e.reservations.release(key)
	e.listed.forget(key)
	e.Watcher.Forget(key)
}

// Known lists the Addons that have been reconciled and not forgotten.
func (e *Engine) Known() []model.Key {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Collect(maps.Keys(e.sessions))
}
