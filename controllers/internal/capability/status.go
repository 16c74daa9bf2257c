package capability

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/fault"
	"capstan.dev/capstan/internal/rollout"
)

// progressInterval is the least time between two writes of a status that only tells of a rollout's progress.
const progressInterval = 500 * time.Millisecond

// report derives the status from what the pass saw, and writes it if it says something new.
func (p *pass) report(ctx context.Context, failure error) (reconcile.Result, error) {
	verdict := p.verdict(failure)
	status := p.capability.CommonStatus()
	before := status.DeepCopy()
	p.fill(status, verdict)
	recordMetrics(p.kind.Key, cmp.Or(status.Provider, p.capability.CommonSpec().Provider), verdict == nil, status.Swap)

	var retry error
	for _, err := range []error{p.hindrance, p.refusal, failure} {
		if f := fault.Of(err); f != nil && f.Class == fault.Transient {
			retry = err
		}
	}
	if equality.Semantic.DeepEqual(before, status) {
		return reconcile.Result{}, retry
	}
	turned := stage(before) != stage(status)
	if early := progressInterval - time.Since(p.memo.reported); early > 0 && retry == nil && !turned && before.ObservedGeneration == status.ObservedGeneration {
		return reconcile.Result{RequeueAfter: early}, nil
	}
	if err := p.cache.Status().Update(ctx, p.capability); stale(err) {
		return reconcile.Result{RequeueAfter: staleDelay}, nil
	} else if err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	p.memo.reported = time.Now()
	if turned {
		p.announce(ctx, verdict)
	}
	p.announceRejections(before.Warnings)
	return reconcile.Result{}, retry
}

// verdict returns what keeps the capability from being Ready, or nil.
func (p *pass) verdict(failure error) *fault.Error {
	if err := cmp.Or(failure, p.refusal); err != nil {
		return fault.Of(err)
	}
	switch p.wait.For {
	case rollout.None, rollout.Installing:
		return fault.Of(p.hindrance)
	default:
		return p.progress()
	}
}

func (p *pass) fill(status *v1alpha1.CapabilityStatus, verdict *fault.Error) {
	generation := p.capability.GetGeneration()
	*status = v1alpha1.CapabilityStatus{ObservedGeneration: generation, Conditions: status.Conditions, Components: p.components}
	var ready string
	if state := p.stored; state != nil {
		movers := p.movers(state)
		status.Provider, ready = state.InEffect().Provider, state.InEffect().Provider+" is ready"
		switch {
		case state.Withdrawn:
		case state.Swap != nil:
			status.Swap = state.Status(movers)
		case p.planned:
			status.Swap = &v1alpha1.SwapStatus{
				From: status.Provider, To: p.capability.CommonSpec().Provider, Phase: v1alpha1.SwapPlanning,
				Total: int32(len(movers)), //nolint:gosec // A cluster holds far fewer.
			}
		default:
			p.warnOfStragglers(state.Stragglers(movers))
		}
	}
	for _, warning := range p.warnings[:min(len(p.warnings), maxListed)] {
		status.Warnings = append(status.Warnings, clip(warning))
	}
	setConditions(&status.Conditions, generation, verdict, ready)
}

func (p *pass) warnOfStragglers(stragglers map[string][]rollout.Addon) {
	for _, provider := range slices.Sorted(maps.Keys(stragglers)) {
		var names []string
		for _, a := range stragglers[provider] {
			names = append(names, a.Name+excuse(a.Health))
		}
		p.warn("still on %s, whose components stay until that changes: %s", provider, addons(names))
	}
}

// setConditions writes the kstatus conditions: Ready always, and Stalled or Reconciling only while they are true.
func setConditions(conditions *[]metav1.Condition, generation int64, verdict *fault.Error, readyMessage string) {
	ready := metav1.Condition{
		Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue, ObservedGeneration: generation,
		Reason: string(v1alpha1.ReasonReady), Message: readyMessage,
	}
	abnormal := ready
	if verdict != nil {
		ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, string(verdict.Reason), clipTo(verdict.Error(), maxMessage)
		abnormal.Type, abnormal.Reason, abnormal.Message = v1alpha1.ConditionReconciling, ready.Reason, ready.Message
		if verdict.Class == fault.Stalled {
			abnormal.Type = v1alpha1.ConditionStalled
		}
	}
	meta.SetStatusCondition(conditions, ready)
	for _, kind := range []string{v1alpha1.ConditionReconciling, v1alpha1.ConditionStalled} {
		if kind == abnormal.Type {
			meta.SetStatusCondition(conditions, abnormal)
		} else {
			meta.RemoveStatusCondition(conditions, kind)
		}
	}
}

// stage sums up a status. A change of it is a transition, and worth an event.
func stage(status *v1alpha1.CapabilityStatus) string {
	summary := status.Provider
	if ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady); ready != nil {
		summary += " " + ready.Reason
	}
	if status.Swap != nil {
		summary += " " + status.Swap.To + " " + string(status.Swap.Phase)
	}
	return summary
}

func (p *pass) announce(ctx context.Context, verdict *fault.Error) {
	ready := meta.FindStatusCondition(p.capability.CommonStatus().Conditions, v1alpha1.ConditionReady)
	kind := corev1.EventTypeNormal
	if verdict != nil && verdict.Class != fault.Waiting {
		kind = corev1.EventTypeWarning
	}
	log.FromContext(ctx).Info("The capability's state changed", "kind", p.kind.Kind, "reason", ready.Reason, "message", ready.Message)
	p.events.Eventf(p.capability, nil, kind, ready.Reason, "Reconcile", "%s", clip(ready.Message))
}

func (p *pass) announceEnd(ended *rollout.State) {
	p.events.Eventf(p.capability, nil, corev1.EventTypeNormal, string(v1alpha1.ReasonSwapped), "Swap", "%s has been rolled out", describe(ended))
}

// announceRejections tells an Addon's author, who may not read the capability, that a share was left out.
func (p *pass) announceRejections(told []string) {
	for _, u := range p.users {
		if why := p.rejected[u.Name]; why != nil && !slices.Contains(told, clip(rejection(u.Name, why))) {
			p.events.Eventf(u.object, nil, corev1.EventTypeWarning, string(v1alpha1.ReasonProviderFailed), "Aggregate",
				"%s", clip(p.kind.Kind+": "+rejection(u.Name, why)))
		}
	}
}
