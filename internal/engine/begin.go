package engine

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"capstan.dev/capstan/internal/cluster/record"
	"capstan.dev/capstan/internal/engine/decide"
	"capstan.dev/capstan/internal/engine/ledger"
	"capstan.dev/capstan/internal/fair"
	"capstan.dev/capstan/internal/model"
)

// begin plans a Candidate and, unless the plan is refused, records the intent to deploy it. The plan is nil if there is
// nothing to deploy. After an error the Record is as it was, since only a Course's copy of it has changed.
func (p proposer) begin(ctx context.Context, candidate decide.Candidate) (*model.Plan, error) {
	f := p.facts()
	if err := awaitRestoredValues(ctx, p.pass, candidate.Bundle); err != nil {
		return nil, err
	}
	course, err := p.choose(ctx, candidate)
	if err != nil {
		return nil, err
	}
	if err := decide.AwaitRestoredRelease(f, course); err != nil {
		return nil, err
	}
	if err := decide.KeepLostHold(f, course, p.session.refreshRequested); err != nil {
		return nil, err
	}
	if !course.NeedsAttempt() {
		// That the spec was acted on must last. Whatever else was compiled from can be read again.
		t := decide.Transition{Record: course.Record}
		if f.Edited() || f.Forced() || f.TokensChanged() {
			return nil, p.commit(ctx, t)
		}
		p.accept(t)
		return nil, p.checkpoint(ctx)
	}

	if course.WaitsForDependencies(f) {
		if err := dependencies(p).await(ctx, candidate.Bundle); err != nil {
			return nil, err
		}
	}
	planned, err := p.plan(ctx, course)
	if err != nil {
		return nil, err
	}
	if err := p.refuse(ctx, planned.Problems); err != nil {
		return nil, err
	}
	if err := checkGeneratedValues(ctx, p.pass, course.Bundle, planned); err != nil {
		return nil, err
	}
	if err := p.refuse(ctx, reserve(p.pass, course.Bundle, planned)); err != nil {
		return nil, err
	}
	if err := confirmReleaseFree(ctx, p.pass, course.Bundle); err != nil {
		return nil, err
	}
	return planned, p.recordIntent(ctx, course, planned)
}

// choose has a Course chosen for a Candidate, and completes it with what has to be read of the Helm release.
func (p proposer) choose(ctx context.Context, candidate decide.Candidate) (c *decide.Course, err error) {
	f := p.facts()
	if candidate.Deployed, err = p.bundles.unpack(ctx, p.record.Deployed); err != nil {
		return nil, err
	}
	if owner, ok := decide.OtherOwner(f); ok {
		other, err := p.followAddon(ctx, owner)
		if err != nil {
			return nil, err
		}
		candidate.OtherOwnerExists = other != nil
	}
	if c, err = decide.Choose(f, candidate); err != nil {
		return nil, err
	}

	switch t := (takeover{pass: p.pass, course: c}); c.Action {
	case decide.HandOver:
		err = t.fromInstaller(ctx)
	case decide.TakeOver:
		err = t.fromOtherDeployer(ctx)
	case decide.Recover:
		err = t.fromOwnRelease(ctx)
	case decide.Deploy:
		if c.Bundle.HasChart() {
			c.Previous, err = p.previousBundle(ctx)
		}
	default:
	}
	p.mask.cover(c.Bundle)
	return c, err
}

// plan claims a Course's hosts, and reads and dry-runs its objects.
func (p proposer) plan(ctx context.Context, c *decide.Course) (*model.Plan, error) {
	if err := hostKeeper(p).claim(ctx, c.Record, c.Bundle); err != nil {
		return nil, err
	}
	planner, err := p.planner(ctx, c.Bundle, c.Previous)
	if err != nil {
		return nil, err
	}
	planner.Record, planner.Inherited = c.Record, c.Inherited
	defer fair.Interruptible(ctx)()
	planned, err := planner.Deploy(ctx, c.Operation)
	if err != nil {
		return nil, err
	}
	planned.Problems = append(planned.Problems, c.Problems...)
	planned.Warnings = planner.Policy.Unmatched(contentsOf(c.Bundle))
	p.mask.cover(liveSecrets(planned))
	latest, err := p.bundles.unpack(ctx, p.record.Latest())
	if err != nil {
		return nil, err
	}
	checkRotation(c, latest, planned)
	return planned, nil
}

// intent is all that is stored to begin an Attempt.
type intent struct {
	decide.Transition
	// revision is the Helm record that the Attempt opens with, or nil.
	revision *corev1.Secret
}

// intend encodes an intent, and so refuses one that is too large to store before anything is written.
func (p proposer) intend(ctx context.Context, c *decide.Course, planned *model.Plan) (intent, error) {
	f := p.facts()
	snapshot, err := p.bundles.pack(c.Bundle)
	if err != nil {
		return intent{}, err
	}
	next := intent{Transition: decide.Begin(f, c, *snapshot, planned)}
	if c.StartsDeploy() {
		record.PrepareToSeal(next.Record)
		d := ledger.Deploy{Record: next.Record, Policy: f.With(next.Record).Policy(), Plan: planned, Unpack: p.bundles.unpack}
		next.revision, err = d.Encode(ctx, d.Pending())
	}
	return next, err
}

func (p proposer) recordIntent(ctx context.Context, c *decide.Course, planned *model.Plan) error {
	next, err := p.intend(ctx, c, planned)
	if err != nil {
		return err
	}
	if c.Action == decide.HandOver || c.StartsDeploy() {
		if err := p.ledger.Gather(ctx); err != nil {
			return err
		}
	}
	if writesNothing := c.Operation == model.Sync && c.Action != decide.HandOver && !planned.Changes(); writesNothing {
		p.accept(next.Transition)
		p.unsaved = true // The save at its end is the only one that it needs.
	} else if err := p.commit(ctx, next.Transition); err != nil {
		return err
	}
	if c.Action != decide.Amend {
		p.session.ledger.Expect(next.revision)
	}
	return nil
}

// contentsOf lists the objects that lifecycle rules can match.
func contentsOf(b *model.Bundle) []*unstructured.Unstructured {
	var contents []*unstructured.Unstructured
	for _, item := range b.Items() {
		contents = append(contents, item.Content)
	}
	if b.Release != nil {
		for _, hook := range b.Release.Hooks {
			contents = append(contents, hook.Content)
		}
	}
	return contents
}
