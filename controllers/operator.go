// Package controllers assembles the operator. Its options name internal types, so it is not for use as a library.
package controllers

import (
	"context"
	"errors"
	"fmt"

	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/controllers/internal/addon"
	"capstan.dev/capstan/controllers/internal/capability"
	"capstan.dev/capstan/internal/assembly"
	"capstan.dev/capstan/internal/cluster/fields"
	"capstan.dev/capstan/internal/cluster/kube"
	"capstan.dev/capstan/internal/cluster/operatorconfig"
	"capstan.dev/capstan/internal/cluster/undecodable"
	"capstan.dev/capstan/internal/engine/observe"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/source"
	"capstan.dev/capstan/internal/worker"
)

// Options configures the operator.
type Options struct {
	Config    *rest.Config
	Namespace string
	Pool      *worker.Pool
	Sources   *source.Resolver
	Images    model.ImagePolicy
	// InitialDeploy is the default for Addons that do not say who deploys them first.
	InitialDeploy v1alpha1.Deployer
	// Installs and Dir are the engine's options of those names, and Wrap goes around every reconciler. They are for
	// capstan install, which runs the controllers until they have nothing left to do.
	Installs func(*v1alpha1.Addon) bool
	Dir      func(addon model.Key) string
	Wrap     func(reconcile.Reconciler) reconcile.Reconciler

	Concurrency int
	LeaderElect bool
	// The addresses to serve on. "0" serves nothing.
	MetricsAddress, ProbeAddress, ProfileAddress string
}

// Run runs the operator until ctx ends, or it loses its lease.
func Run(ctx context.Context, o Options) error {
	if o.Wrap == nil {
		o.Wrap = func(r reconcile.Reconciler) reconcile.Reconciler { return r }
	}
	cluster, err := kube.Connect(o.Config)
	if err != nil {
		return err
	}
	watches := &kube.WatchHealth{}
	mgr, err := newManager(watches.Track(o.Config), cacheOptions(cluster), o)
	if err != nil {
		return err
	}
	if _, err := cluster.Exact(ctx, v1alpha1.GroupVersion.WithKind("Addon")); kube.IsNotServed(err) {
		return errors.New("the cluster lacks Capstan's CRDs; apply the output of capstan manifests, or run capstan install")
	} else if err != nil {
		return err
	}
	// The stores' watches count for readiness. The Watcher's do not: a tenant's kind that cannot be listed costs only
	// the Addons that use it.
	stores, err := kube.Connect(watches.Track(o.Config))
	if err != nil {
		return err
	}
	parts := assembly.New(assembly.Config{
		Client: cluster, StoreClient: stores, Pool: o.Pool, Sources: o.Sources, Addon: cachedAddon(mgr),
		Namespace: o.Namespace, Images: o.Images, InitialDeploy: o.InitialDeploy,
		ProviderHealth: true, Installs: o.Installs, Dir: o.Dir,
	})
	deployer, records, platform := parts.Engine, parts.Records, parts.Platform
	providers, watcher := parts.Providers, parts.Watcher
	wake, err := addon.Setup(mgr,
		addon.Options{Engine: deployer, Platform: platform, Concurrency: o.Concurrency, Wrap: o.Wrap})
	if err != nil {
		return fmt.Errorf("set up the Addon controller: %w", err)
	}
	wakeCapability, err := capability.Setup(mgr, capability.Options{
		Namespace: o.Namespace, Client: cluster, Records: records, Platform: platform, Providers: providers,
		Planner: parts.Planner(), Watcher: watcher, Wrap: o.Wrap,
		Verdicts: deployer.Verdicts, OnVerdicts: deployer.OnVerdicts,
	})
	if err != nil {
		return err
	}
	ready := &readiness{cluster: cluster, watches: watches}
	if ready.informers, err = addInformers(ctx, mgr); err != nil {
		return err
	}
	stopProbes, err := serveProbes(ctx, o.ProbeAddress, ready)
	if err != nil {
		return err
	}
	defer stopProbes()

	// Every replica keeps its stores current, so that a standby can take over at once.
	ctx, stop := context.WithCancel(ctrl.LoggerInto(ctx, mgr.GetLogger()))
	defer stop()
	err = parts.Watch(ctx, func(follower model.Key) {
		if follower.Namespace == "" {
			wakeCapability(follower.Name)
		} else {
			wake(follower)
		}
	})
	if err != nil {
		return fmt.Errorf("read the records in namespace %s: %w", o.Namespace, err)
	}
	ready.recordsRead.Store(true)
	go watcher.Preload(ctx, observe.Kinds(records.List()))
	err = mgr.Start(ctx)
	if o.Installs == nil {
		releaseIfRetiring(ctx, mgr, cluster, o.Namespace, providers.Kinds())
	}
	return err
}

// cachedAddon returns a function that finds an Addon in the manager's cache, without copying it.
func cachedAddon(mgr ctrl.Manager) func(context.Context, model.Key) (*v1alpha1.Addon, error) {
	return func(ctx context.Context, key model.Key) (*v1alpha1.Addon, error) {
		found := &v1alpha1.Addon{}
		if err := mgr.GetClient().Get(ctx, key, found, client.UnsafeDisableDeepCopy); err != nil {
			return nil, client.IgnoreNotFound(err)
		}
		return found, nil
	}
}

func newManager(server *rest.Config, cached cache.Options, o Options) (ctrl.Manager, error) {
	scheme := runtime.NewScheme()
	err := errors.Join(v1alpha1.AddToScheme(scheme), apiextensionsv1.AddToScheme(scheme), rbacv1.AddToScheme(scheme))
	if err != nil {
		return nil, err
	}
	server = undecodable.Tolerate(server)
	server.QPS = -1
	return ctrl.NewManager(server, ctrl.Options{
		Scheme:                        scheme,
		Cache:                         cached,
		Client:                        client.Options{FieldOwner: fields.Manager},
		Controller:                    config.Controller{SkipNameValidation: new(o.Installs != nil)},
		Metrics:                       metricsserver.Options{BindAddress: o.MetricsAddress},
		PprofBindAddress:              o.ProfileAddress,
		LeaderElection:                o.LeaderElect,
		LeaderElectionID:              operatorconfig.LeaseName,
		LeaderElectionNamespace:       o.Namespace,
		LeaderElectionReleaseOnCancel: true,
		GracefulShutdownTimeout:       new(stopTimeout),
	})
}
