// Package assembly builds an engine and the parts that it works with. The operator, capstan install and capstan plan
// all get theirs here, so that they differ only in their Config.
package assembly

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/clock"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/cluster/health"
	"capstan.dev/capstan/internal/cluster/kube"
	"capstan.dev/capstan/internal/cluster/record"
	"capstan.dev/capstan/internal/cluster/watch"
	"capstan.dev/capstan/internal/compile"
	"capstan.dev/capstan/internal/cue"
	"capstan.dev/capstan/internal/engine"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/object"
	"capstan.dev/capstan/internal/platform/rollout"
	"capstan.dev/capstan/internal/provider"
	"capstan.dev/capstan/internal/source"
	"capstan.dev/capstan/internal/worker"
)

// Config is all that differs from one engine to another.
type Config struct {
	// Client has the operator's rights. StoreClient, if it is set, takes its place for the two stores.
	Client, StoreClient *kube.Client
	Pool                *worker.Pool
	Sources             *source.Resolver
	// Clock times the engine's waits, timeouts and back-offs. If it is nil, the real one does.
	Clock clock.PassiveClock
	// Addon returns an Addon, or nil if it does not exist.
	Addon func(ctx context.Context, key model.Key) (*v1alpha1.Addon, error)

	// Namespace, Images and InitialDeploy are the operator's settings. An engine that runs outside the operator needs
	// the same ones, or the two would undo each other's work.
	Namespace     string
	Images        model.ImagePolicy
	InitialDeploy v1alpha1.Deployer

	// ProviderHealth has objects judged by their providers' health rules. That takes requests, which an engine that
	// writes no status can spare.
	ProviderHealth bool
	// Installs reports whether the engine is an Addon's installer. It is nil for the operator.
	Installs func(*v1alpha1.Addon) bool
	// Dir returns the folder that an Addon's source.path is relative to. It is nil for the operator, which reads none.
	Dir func(addon model.Key) string

	// Capabilities, if it is set, gives the platform to plan against, in place of the stored one.
	Capabilities func(addon model.Key) map[string]model.Capability
	// Memo is how many bytes of the providers' output are kept, for when they are given the same input again.
	Memo int
	// Unapplied holds objects that a plan reads as if they were in the cluster.
	Unapplied map[object.Ref]*unstructured.Unstructured
}

// Assembly is an engine, with the parts that others use too.
type Assembly struct {
	Engine    *engine.Engine
	Records   *record.Store
	Platform  *rollout.Store
	Watcher   *watch.Watcher
	Providers *provider.Runtime
}

// New makes no request. The stores are empty until Load or Watch.
func New(c Config) *Assembly {
	if c.StoreClient == nil {
		c.StoreClient = c.Client
	}
	var evaluator provider.Evaluator = cue.New(c.Pool)
	if c.Memo > 0 {
		evaluator = provider.Memoize(evaluator, c.Memo)
	}
	a := &Assembly{
		Records:   record.NewStore(c.StoreClient, c.Namespace),
		Platform:  rollout.NewStore(c.StoreClient, c.Namespace),
		Watcher:   watch.New(c.Client),
		Providers: provider.NewRuntime(evaluator),
	}
	if c.Capabilities == nil {
		c.Capabilities = a.Platform.Capabilities
	}
	options := engine.Options{
		Client:        c.Client,
		Records:       a.Records,
		Watcher:       a.Watcher,
		Compiler:      compile.New(compile.Options{Pool: c.Pool, Sources: c.Sources, Providers: a.Providers}),
		Pool:          c.Pool,
		Clock:         c.Clock,
		Namespace:     c.Namespace,
		Images:        c.Images,
		Capabilities:  c.Capabilities,
		Declared:      a.Platform.Declared,
		Addon:         c.Addon,
		InitialDeploy: c.InitialDeploy,
		Installs:      c.Installs,
		Dir:           c.Dir,
		Unapplied:     c.Unapplied,
	}
	if c.ProviderHealth {
		options.Providers, options.Installers = a.Providers, a.Platform.Installers
		a.Watcher.JudgeBy(a.likelyRule)
	}
	a.Engine = engine.New(options)
	return a
}

// likelyRule returns the health rule that most integration objects of a kind are going to be judged by: a
// provider's own, or else the standard one.
func (a *Assembly) likelyRule(ctx context.Context, kind schema.GroupKind) health.Rule {
	standard := health.Standard[kind]
	for _, state := range a.Platform.List() {
		if h, err := a.Providers.Health(ctx, state.Target()); err == nil && h.Rules[kind] != standard {
			return h.Rules[kind]
		}
	}
	return standard
}

// Load reads both stores once, for a command that only plans.
func (a *Assembly) Load(ctx context.Context) error {
	if err := a.Records.Load(ctx); err != nil {
		return err
	}
	return a.Platform.Load(ctx)
}

// Watch keeps the Watcher and both stores current until ctx ends, and returns once the stores have been read. wake is
// called with each follower of an object that changes, and must not block.
func (a *Assembly) Watch(ctx context.Context, wake func(follower model.Key)) error {
	a.Watcher.Start(ctx, wake)
	a.Engine.WatchPolicies(ctx, wake)
	return errors.Join(a.Records.Watch(ctx), a.Platform.Watch(ctx))
}
