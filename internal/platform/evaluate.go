package platform

import (
	"cmp"
	"context"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/fault"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/object"
	"capstan.dev/capstan/internal/phrase"
	"capstan.dev/capstan/internal/platform/rollout"
	"capstan.dev/capstan/internal/provider"
)

// Evaluation is what Decide needs to know and the Snapshot does not hold: the output of the providers' CUE, and the
// cluster's answers to the questions that this output raises.
type Evaluation struct {
	// Revision is the one that the spec resolves to. It is nil if the spec is invalid.
	Revision *model.Revision
	// State heads for Revision if it may, and is otherwise the stored one. It is nil for a new, invalid capability.
	State *rollout.State
	// Refusal says why the spec is not acted on, or why no further Addon may move.
	Refusal error

	// Target is what the State's target revision installs, and Readiness whether that works yet.
	Target    Installation
	Readiness Readiness
	// Leaving is what the provider that is being swapped out installs. It is nil unless that still serves Addons.
	Leaving *Installation
	// Uncached has the names of the components that exist, though the Snapshot lacks them.
	Uncached map[string]bool
	// Dependents lists what still requires a capability that is being deleted.
	Dependents []Dependent

	// ClusterTooOld says that a provider cannot be installed until the cluster, or one of its CRDs, is upgraded.
	ClusterTooOld bool
	Warnings      []string
}

// Cache spares the evaluations of one capability from repeating work. Losing it loses nothing. The zero value is
// ready to use.
type Cache struct {
	revision      resolved
	predictions   map[move]prediction
	installations map[model.Variant]cachedInstallation
}

// evaluator makes one Evaluation, or one Change of a preview.
type evaluator struct {
	*Subject
	planner *Planner
	cache   *Cache
	// cluster is read with the rights of a component.
	cluster model.Cluster
	// requireSecrets returns why a revision cannot do with the Secrets that it names.
	requireSecrets func(context.Context, provider.NamedSecrets, v1alpha1.Reason) error
	// follow has the capability evaluated again when an object changes.
	follow func(context.Context, object.Ref)
	// rewritten has the Addons whose specs a preview changes too. Their own plans judge them, and no forecast does.
	rewritten map[model.Key]bool

	predictions   map[move]prediction
	clusterTooOld bool
}

func (p *Planner) newEvaluator(s *Subject, cache *Cache) *evaluator {
	return &evaluator{
		Subject: s, planner: p, cache: cache, cluster: p.Cluster(provider.Unconfined(s.Namespace)),
		follow: func(context.Context, object.Ref) {}, predictions: map[move]prediction{},
	}
}

// Evaluate gathers what Decide needs. A failure is part of the Evaluation.
func (p *Planner) Evaluate(ctx context.Context, s *Subject, live Live, cache *Cache) Evaluation {
	e := p.newEvaluator(s, cache)
	e.follow = live.Follow
	e.requireSecrets = func(ctx context.Context, secrets provider.NamedSecrets, reason v1alpha1.Reason) error {
		for _, secret := range secrets {
			live.Follow(ctx, secret.Ref)
		}
		return secrets.Check(ctx, e.cluster, reason)
	}
	switch {
	case s.unknown(s.Kind.Key) != "":
		revision, err := e.resolve(ctx)
		return Evaluation{Revision: revision, Refusal: err}
	case !s.deleting():
		return e.evaluateSpec(ctx, live)
	case s.Stored == nil:
		return Evaluation{}
	}
	dependents := e.dependents(ctx)
	if len(dependents) == 0 {
		return Evaluation{Uncached: s.findUncached(ctx, live, s.Stored, Installation{})}
	}
	// They may stay for long, and are served as ever meanwhile.
	out := e.evaluateSpec(ctx, live)
	out.Dependents = dependents
	return out
}

func (e *evaluator) evaluateSpec(ctx context.Context, live Live) Evaluation {
	out := e.aim(ctx)
	state := out.State
	if state == nil {
		return out
	}
	if state.Swap != nil {
		// Addons change while a rollout lasts, so those that have yet to move are checked again on every pass.
		forecast := e.forecast(ctx, state, underWay)
		out.Refusal, out.Warnings = cmp.Or(out.Refusal, forecast.refusal()), append(out.Warnings, forecast.warnings()...)
		if out.Refusal == nil && state.Swap.Phase != v1alpha1.SwapRetiring {
			out.Refusal = e.checkData(ctx, state)
		}
	}
	e.cache.predictions = e.predictions

	out.Target = e.install(ctx, state, state.Target())
	if out.Readiness = e.readiness(out.Target); out.Readiness.Err == nil {
		out.Readiness.Err = checkAPIs(ctx, live, out.Target)
	}
	if leavingStillServes(state) {
		out.Leaving = new(e.install(ctx, state, state.Leaving()))
	}
	out.Uncached, out.ClusterTooOld = e.findUncached(ctx, live, state, out.Target), e.clusterTooOld
	return out
}

func leavingStillServes(state *rollout.State) bool {
	return state.Leaving() != nil && state.Swap.Phase != v1alpha1.SwapRetiring
}

func (e *evaluator) resolve(ctx context.Context) (*model.Revision, error) {
	return e.cache.revision.get(ctx, e.planner.Providers, e.Capability, e.Definitions)
}

// aim begins an Evaluation with the State to go on with: one that heads for the spec if that can be done, and else the
// stored one, with a Refusal.
func (e *evaluator) aim(ctx context.Context) Evaluation {
	want, err := e.resolve(ctx)
	if err != nil {
		return Evaluation{State: e.Stored, Refusal: err}
	}
	aimed, err := rollout.Aim(e.Stored, e.Kind.Key, want, e.steering())
	if err != nil {
		return Evaluation{Revision: want, State: e.Stored, Refusal: err}
	}
	if forecast, err := e.preflight(ctx, aimed); err != nil {
		return Evaluation{Revision: want, State: e.Stored, Refusal: err, Warnings: forecast.warnings()}
	}
	return Evaluation{Revision: want, State: aimed}
}

// preflight checks a State that begins a rollout: that the target can be installed, that the Secrets which it names are
// there, that no data is left behind, and that every Addon can move. The Forecast is nil unless it came to the last of
// these.
func (e *evaluator) preflight(ctx context.Context, aimed *rollout.State) (*Forecast, error) {
	if aimed == e.Stored || aimed.Swap == nil {
		return nil, nil
	}
	target := aimed.Target()
	in, err := e.planner.Providers.Install(ctx, aimed.Platform(e.platform, target), e.Kind.Key, target, nil)
	if err == nil {
		err = e.checkCluster(ctx, in)
	}
	if err == nil {
		err = e.checkSecrets(ctx, aimed, target, in.Secrets)
	}
	if err == nil {
		err = e.checkData(ctx, aimed)
	}
	if f := fault.Of(err); f != nil && f.Reason == v1alpha1.ReasonUnsupported && aimed.Leaving() != nil {
		return nil, fault.Stall(v1alpha1.ReasonSwapBlocked, "%v", err)
	}
	if err != nil {
		return nil, err
	}
	forecast := e.forecast(ctx, aimed, beginning)
	return forecast, forecast.refusal()
}

// checkCluster returns why the cluster is too old for an installation, or nil.
func (e *evaluator) checkCluster(ctx context.Context, in *provider.Installation) error {
	err := in.CheckCluster(ctx, e.cluster)
	e.clusterTooOld = e.clusterTooOld || err != nil
	return err
}

// checkSecrets returns why a revision cannot do with the Secrets that it names, or nil.
func (e *evaluator) checkSecrets(
	ctx context.Context, state *rollout.State, revision *model.Revision, secrets provider.NamedSecrets,
) error {
	reason, checked := state.SecretsRefusal(revision)
	if !checked {
		return nil
	}
	return e.requireSecrets(ctx, secrets, reason)
}

// checkAPIs checks that the cluster serves the APIs that a provider integrates through.
func checkAPIs(ctx context.Context, live Live, in Installation) error {
	var missing []string
	for _, api := range in.Description.APIs {
		if served, err := live.Serves(ctx, api); err != nil {
			return err
		} else if !served {
			missing = append(missing, APIName(api))
		}
	}
	if len(missing) == 0 {
		return nil
	}
	next := "its components have yet to register them"
	if in.External {
		next = "install it, or set spec.management to Managed"
	}
	return fault.Wait(v1alpha1.ReasonWaitingForAPIs, "the cluster does not serve the APIs of %s (%s); %s",
		in.Provider, phrase.List(missing, MaxListed), next)
}

// findUncached asks the API server about the components that a State could be about to forget because the Snapshot
// lacks them. A cache may not have one that was made a moment ago, which would then never be deleted.
func (s *Subject) findUncached(
	ctx context.Context, live Live, state *rollout.State, target Installation,
) map[string]bool {
	exists := map[string]bool{}
	for _, c := range state.Components {
		_, asked := exists[c.Name]
		if !asked && s.liveComponent(c.Name) == nil && !target.needs(c) {
			exists[c.Name] = live.HasComponent(ctx, c.Name)
		}
	}
	return exists
}
