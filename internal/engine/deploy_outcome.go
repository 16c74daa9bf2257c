package engine

import (
	"context"

	"capstan.dev/capstan/internal/cluster/record"
	"capstan.dev/capstan/internal/engine/decide"
	"capstan.dev/capstan/internal/engine/ledger"
	"capstan.dev/capstan/internal/fault"
	"capstan.dev/capstan/internal/helm"
	"capstan.dev/capstan/internal/model"
)

// classify says what an error means for work that has made some progress, and arranges for the next look at it.
func (p *pass) classify(ctx context.Context, progress model.Progress, err error) decide.Setback {
	cause := fault.Of(p.mask.error(ctx, err))
	if cause.Class != fault.Stalled {
		_ = p.retry.backOff(cause)
	}
	setback := decide.Classify(p.facts(), progress, cause)
	if setback.RetryIn > 0 {
		p.retry.within(setback.RetryIn)
	}
	if setback.Failed != nil {
		p.session.retryRequested = false
	}
	return setback
}

// waitToRetry returns the failure of work whose back-off has not passed, and arranges for when it has.
func (p *pass) waitToRetry(progress model.Progress) *fault.Error {
	p.retry.within(decide.BackoffLeft(p.facts(), progress))
	return fault.Stall(progress.Failure.Reason, "%s", progress.Failure.Message)
}

// pause keeps the Attempt's place for the next reconcile, and returns why.
func (d *deployer) pause(ctx context.Context, why *fault.Error) error {
	err := d.checkpoint(ctx)
	if err == nil {
		err = d.markFailed(ctx)
	}
	if err == nil {
		err = d.lockWhenDue(ctx)
	}
	if err != nil {
		return d.retry.backOff(err)
	}
	return why
}

// lockWhenDue opens the Helm record of an install that began without one and has not ended in time.
func (d *deployer) lockWhenDue(ctx context.Context) error {
	f := d.facts()
	if !decide.Unlocked(f) {
		return nil
	}
	if left := decide.LockDueIn(f); left > 0 {
		d.retry.within(left)
		return nil
	}
	if d.record.Attempt.Phase == model.PhasePrepare {
		return nil // That phase opens it.
	}
	return d.writeRevision(ctx, d.asDeploy().Pending())
}

// fail records that the Attempt has failed and, if the Addon asks for that, rolls it back.
func (d *deployer) fail(ctx context.Context, setback decide.Setback) (err error) {
	f := d.facts()
	var back *decide.Fallback
	if decide.RollsBack(f) {
		if back, err = d.fallback(ctx, &setback); err != nil {
			return d.retry.backOff(err)
		}
	}
	if err := d.commit(ctx, decide.Fail(f, *setback.Failed, back)); err != nil {
		return d.retry.backOff(err)
	}
	for _, memory := range d.session.drift {
		memory.report = "" // What was left alone for the deploy's sake is looked into again.
	}
	if back != nil {
		d.plan = nil
		d.session.ledger.Expect(nil)
		return d.advance(ctx)
	}
	if err := d.markFailed(ctx); err != nil {
		return d.retry.backOff(err)
	}
	return setback.Report
}

// finish records that the Attempt has succeeded.
func (d *deployer) finish(ctx context.Context) (err error) {
	switch f := d.facts(); {
	case d.record.Deploying() && d.record.History[0].HelmRevision == 0:
		err = d.ledger.Delete(ctx, decide.OwnRevisions(f)) // The Addon no longer has a chart.
	case d.record.Deploying():
		err = d.writeRevision(ctx, helm.StatusDeployed)
	case decide.KeepMarksOutdated(f):
		err = d.ledger.Rewrite(ctx, d.asDeploy(), f.Revisions.Newest(), helm.StatusDeployed)
	}
	if err != nil {
		return err
	}
	if err := d.commit(ctx, decide.Finish(d.facts(), d.wrote)); err != nil {
		return err
	}
	d.session.drift = nil
	d.session.ledger.Expect(nil)
	d.engine.reservations.release(d.key)
	return nil
}

// giveUp ends an Attempt that someone else has deployed over, or is uninstalling.
func (d *deployer) giveUp(ctx context.Context) error {
	d.session.ledger.Expect(nil)
	return d.commit(ctx, decide.Abandon(d.facts()))
}

// markFailed makes the Helm record say what the Record does of a failed Attempt.
func (d *deployer) markFailed(ctx context.Context) error {
	if d.record.Attempt.Failure == nil {
		return nil
	}
	return d.writeRevision(ctx, helm.StatusFailed)
}

// writeRevision gives the Attempt's Helm revision a status. A Sync has none, and neither has a deploy without a chart.
func (d *deployer) writeRevision(ctx context.Context, status helm.Status) error {
	if !d.record.Deploying() || d.record.History[0].HelmRevision == 0 {
		return nil
	}
	return d.ledger.Write(ctx, d.asDeploy(), status)
}

func (d *deployer) asDeploy() ledger.Deploy {
	return ledger.Deploy{
		Record: d.record, Policy: d.facts().Policy(), Plan: d.plan, Unpack: d.bundles.unpack,
		Sealed: func(revision int) []byte { return record.Seal(d.record, revision) },
	}
}
