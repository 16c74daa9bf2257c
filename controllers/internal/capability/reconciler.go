package capability

import (
	"context"
	"errors"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/capabilities"
	"capstan.dev/capstan/internal/cluster/kube"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/platform"
	"capstan.dev/capstan/internal/platform/rollout"
)

const (
	// staleDelay gives a cache the time to catch up, should the event that does so not come to this capability.
	staleDelay = 100 * time.Millisecond
	// clusterRecheckInterval is how often a cluster that is too old is looked at again. No watch tells of its upgrade.
	clusterRecheckInterval = 5 * time.Second
)

// reconciler serves every capability kind. A request is named by the capability's key.
type reconciler struct {
	Options
	cache  client.Client
	served *served
	events events.EventRecorder
	memos  map[string]*memo
	// backingOff has the keys of the capabilities whose last pass failed, and is going to be tried again.
	backingOff *sync.Map
	changes    *changes
}

// memo is what one capability's passes keep in memory. Losing it only repeats work, and restarts the deadlines.
type memo struct {
	evaluations platform.Cache
	deadlines   rollout.Deadlines
	proxies     proxySurvey
	gateways    gatewaySurvey
	// shortcut is nil unless a rollout waits for a batch.
	shortcut *shortcut
	// reported is when the status was last written.
	reported time.Time
}

// pass is one reconcile of one capability.
type pass struct {
	*reconciler
	memo       *memo
	kind       capabilities.Kind
	capability v1alpha1.Capability

	subject       *platform.Subject
	clusterTooOld bool
	decision      platform.Decision
	outcome       platform.Outcome
	// recheck is when to look again at what no watch tells of, or 0.
	recheck time.Duration
}

func (p *pass) recheckIn(d time.Duration) { p.recheck = platform.Soonest(p.recheck, d) }

func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	r.backingOff.Delete(req.Name)
	capability, known, err := r.served.read(ctx, r.cache, req.Name)
	if !known {
		return reconcile.Result{}, err
	}
	if capability == nil {
		return reconcile.Result{}, r.forget(ctx, req.Name)
	}
	kind := capabilities.Of(capability)
	if r.memos[kind.Key] == nil {
		r.memos[kind.Key] = &memo{}
	}
	p := &pass{reconciler: r, memo: r.memos[kind.Key], kind: kind, capability: capability}
	if due := p.takeShortcut(ctx); due > 0 {
		return reconcile.Result{RequeueAfter: due}, nil
	}
	p.memo.shortcut = nil
	r.changes.begin(kind.Key)
	result, err := p.takeFullPass(ctx)
	if p.memo.shortcut == nil {
		r.changes.end(kind.Key)
	}
	return result, err
}

// takeFullPass reads all that bears on the capability.
func (p *pass) takeFullPass(ctx context.Context) (_ reconcile.Result, err error) {
	switch capability := p.capability; {
	case capability.GetDeletionTimestamp() == nil:
		err = p.run(ctx)
	case controllerutil.ContainsFinalizer(capability, v1alpha1.Finalizer):
		var done bool
		if done, err = p.finalize(ctx); done {
			return reconcile.Result{}, client.IgnoreNotFound(p.setFinalizer(ctx, controllerutil.RemoveFinalizer))
		}
	default:
		return reconcile.Result{}, nil
	}
	if stale(err) || ctx.Err() != nil {
		return reconcile.Result{RequeueAfter: staleDelay}, nil
	}
	p.outcome.Failure = err
	result, err := p.report(ctx)
	if err == nil && p.outcome.Failure == nil {
		p.leaveShortcut()
	}
	if err == nil && result.IsZero() {
		result.RequeueAfter = p.recheck
	}
	if err == nil && result.IsZero() && p.clusterTooOld {
		result.RequeueAfter = clusterRecheckInterval
	}
	return result, err
}

func stale(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }

// run reads, decides, stores what was decided, and only then acts on it.
func (p *pass) run(ctx context.Context) error {
	snapshot, err := p.read(ctx)
	if err != nil {
		return err
	}
	p.decide(ctx, snapshot)
	if p.decision.Phase == platform.Rebuilding {
		if err := p.save(ctx, p.decision.State); err != nil {
			return err
		}
		p.Platform.Doubt(p.kind.Key, "")
		snapshot.SetState(p.decision.State)
		p.decide(ctx, snapshot)
	}

	d := &p.decision
	p.outcome.Addresses = p.findAddresses(ctx, d.Running)
	if d.State != nil {
		if err := p.store(ctx, d.State); err != nil {
			return err
		}
	}
	p.memo.deadlines = d.Deadlines
	p.recheckIn(d.RecheckAfter)
	if d.State != nil && len(d.Running) > 0 {
		p.warnOfOldProxies(ctx, d.Running[0])
	}
	return errors.Join(p.writeComponents(ctx, d.Write), p.retireComponents(ctx, d.Retire, d.Finalizing))
}

// read takes a Snapshot, and tells the Addons which capabilities' States it puts in doubt.
func (p *pass) read(ctx context.Context) (*platform.Snapshot, error) {
	specs, err := p.served.readSpecs(ctx, p.cache)
	if err != nil {
		return nil, err
	}
	specs.Kinds, specs.Capabilities[p.kind.Key] = specs.Kinds.With(p.kind), p.capability
	snapshot, err := p.snapshot(ctx, p.cache, specs)
	if err != nil {
		return nil, err
	}
	p.changes.addons.Store(int64(len(snapshot.Addons)))
	for _, kind := range snapshot.Kinds.Kinds() {
		p.Platform.Doubt(kind.Key, snapshot.Doubts[kind.Key])
		p.Platform.Declare(kind.Key, capabilities.RequirementOf(specs.Capabilities[kind.Key]))
	}
	return snapshot, nil
}

func (o Options) snapshot(ctx context.Context, cache client.Reader, specs platform.Specs) (*platform.Snapshot, error) {
	return platform.Read(ctx, specs, platform.Sources{
		Namespace: o.Namespace, Reader: cache, Records: o.Records, States: o.Platform, Verdicts: o.Verdicts,
	})
}

func (p *pass) decide(ctx context.Context, snapshot *platform.Snapshot) {
	p.subject = snapshot.Subject(p.capability)
	p.outcome.Stored = p.subject.Stored
	evaluation := p.Planner.Evaluate(ctx, p.subject, liveCluster{p}, &p.memo.evaluations)
	if p.clusterTooOld = evaluation.ClusterTooOld; p.clusterTooOld {
		p.Client.Invalidate() // The server's version is cached with its APIs.
	}
	p.decision = platform.Decide(p.subject, evaluation, p.memo.deadlines, time.Now())
}

// finalize is run for a capability that is being deleted. It reports whether the finalizer may go.
func (p *pass) finalize(ctx context.Context) (done bool, err error) {
	if retiring, err := kube.Retiring(ctx, p.Client, p.Namespace); err != nil || retiring {
		return err == nil, err
	}
	if !p.kind.BuiltIn() { // Deleting a CRD deletes its object too, which nobody has asked for.
		if going, err := isGoing(ctx, p.Client, p.kind.Resource); err != nil || going {
			return err == nil, err
		}
	}
	if err := p.run(ctx); err != nil || p.decision.Phase != platform.Removed {
		return false, err
	}
	if p.outcome.Stored != nil {
		err = p.Platform.Delete(ctx, p.outcome.Stored)
	}
	return err == nil, err
}

// forget drops what is known of a capability that is gone.
func (r *reconciler) forget(ctx context.Context, key string) error {
	delete(r.memos, key)
	r.changes.end(key)
	r.Watcher.Forget(model.Key{Name: key})
	dropMetrics(key)
	r.Platform.Declare(key, nil)
	state, _ := r.Platform.Get(key)
	if state == nil {
		r.Platform.Doubt(key, "")
		return nil
	}
	if !platform.Abandoned(state, r.Records.List()) {
		return nil
	}
	if retiring, err := kube.Retiring(ctx, r.Client, r.Namespace); err != nil || retiring {
		return err
	}
	return r.Platform.Delete(ctx, state)
}
