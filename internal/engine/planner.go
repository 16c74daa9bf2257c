package engine

import (
	"context"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/engine/decide"
	"capstan.dev/capstan/internal/engine/lifecycle"
	"capstan.dev/capstan/internal/engine/plan"
	"capstan.dev/capstan/internal/helm"
	"capstan.dev/capstan/internal/model"
)

// planner returns a planner for a Bundle, which is nil for a removal.
func (p *pass) planner(ctx context.Context, bundle, previous *model.Bundle) (*plan.Planner, error) {
	rights, err := p.identity.Rights(ctx)
	if err != nil {
		return nil, err
	}
	policy, owner := p.facts().Policy(), lifecycle.OwnerOf(p.record)
	if bundle != nil {
		policy = lifecycle.New(model.Lifecycles{Package: bundle.Lifecycle.Package, Addon: p.addon.Spec.Lifecycle})
	}
	return &plan.Planner{
		Rights: rights, Record: p.record, Policy: policy, Bundle: bundle, Previous: previous,
		Unsaved: p.preview && (p.addon.UID == "" || !p.record.IsStored()),
		ForDiff: p.preview, Upcoming: p.Unapplied,
		Intact: func(ctx context.Context, e model.Entry) bool {
			live, ok := p.Watcher.Summary(ctx, p.key, e.Ref)
			if !ok || !live.Intact(e) {
				return false
			}
			return e.Role == model.RolePods || owner.Standing(live.Ownership(), e) == lifecycle.Owned
		},
		Alive: func(ctx context.Context, other model.Key) (bool, error) {
			addon, err := p.followAddon(ctx, other)
			return addon != nil, err
		},
	}, nil
}

// latestPlanner returns a planner for the Record's latest Bundle, which must exist.
func (p *pass) latestPlanner(ctx context.Context) (*plan.Planner, error) {
	bundle, err := p.bundles.unpack(ctx, p.record.Latest())
	if err != nil {
		return nil, err
	}
	previous, err := p.previousBundle(ctx)
	if err != nil {
		return nil, err
	}
	planner, err := p.planner(ctx, bundle, previous)
	if err != nil {
		return nil, err
	}
	planner.Inherited = p.record.Latest().Inherited
	return planner, nil
}

// previousBundle returns what the live objects were last written from in full, or nil.
func (p *pass) previousBundle(ctx context.Context) (*model.Bundle, error) {
	revision := decide.TakenOverRevision(p.facts())
	if revision == 0 {
		return p.bundles.unpack(ctx, p.record.Deployed)
	}
	release, err := p.ledger.Read(ctx, revision)
	if err != nil {
		return nil, err
	}
	return bundleOf(release), nil
}

// bundleOf stands for a Helm release wherever only its objects matter.
func bundleOf(release *helm.Release) *model.Bundle {
	return &model.Bundle{Release: &model.Release{Objects: release.Objects}}
}

// refuse sums up problems, and has the Addon woken when one of them may have ended. It is nil for none.
func (p *pass) refuse(ctx context.Context, problems []model.Problem) error {
	for _, problem := range problems {
		switch problem.Reason {
		case v1alpha1.ReasonPlanFailed:
			p.Watcher.FollowAPIs(p.key)
			p.Watcher.Follow(ctx, p.key, problem.Ref)
		case v1alpha1.ReasonPreexistingObjects:
			p.follow(ctx, problem.Ref)
		default:
		}
	}
	return plan.Refusal(problems, p.addon, p.Namespace)
}

// followAddon returns another Addon, or nil if it does not exist, and has this one woken when that changes.
func (p *pass) followAddon(ctx context.Context, other model.Key) (*v1alpha1.Addon, error) {
	p.Watcher.FollowAddon(p.key, other)
	return p.Addon(ctx, other)
}
