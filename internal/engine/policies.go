package engine

import (
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/compile"
	"capstan.dev/capstan/internal/fault"
	"capstan.dev/capstan/internal/model"
)

// WatchPolicies wakes every Addon when a SourcePolicy comes, changes or goes, until ctx ends.
func (e *Engine) WatchPolicies(ctx context.Context, wake func(model.Key)) {
	e.policies.Start(ctx, func() {
		for _, addon := range e.Known() {
			wake(addon)
		}
	})
}

// SourcePolicies returns the cluster's policies as they are now, with the UnappliedPolicies over them, sorted by name.
// The version is that of the cluster's.
func (e *Engine) SourcePolicies(ctx context.Context) (_ []v1alpha1.SourcePolicy, version string, _ error) {
	var live v1alpha1.SourcePolicyList
	resource := v1alpha1.GroupVersion.WithResource("sourcepolicies")
	list, err := e.Client.Dynamic.Resource(resource).List(ctx, metav1.ListOptions{})
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(list.UnstructuredContent(), &live)
	}
	if lacksCRD := apierrors.IsNotFound(err); err != nil && !lacksCRD {
		return nil, "", fault.Retry(v1alpha1.ReasonVerificationFailed,
			"the cluster's SourcePolicies cannot be read, so it is not known who must have signed the chart: %v", err)
	}

	policies, generations := slices.Clone(e.UnappliedPolicies), model.PolicyGenerations{}
	for _, policy := range live.Items {
		generations[policy.UID] = policy.Generation
		if !slices.ContainsFunc(e.UnappliedPolicies, func(p v1alpha1.SourcePolicy) bool { return p.Name == policy.Name }) {
			policies = append(policies, policy)
		}
	}
	slices.SortFunc(policies, func(a, b v1alpha1.SourcePolicy) int { return strings.Compare(a.Name, b.Name) })
	return policies, generations.Version(), nil
}

// policyVersion is the version of the policies as the Addon sees it: one with no source sees none.
func policyVersion(p *pass) string {
	if p.addon.Spec.Source == nil {
		return ""
	}
	return p.engine.policies.Version()
}

// NoteEdit says that an Addon has just been seen to be created or edited. That can spare its compile a request.
func (e *Engine) NoteEdit(addon *v1alpha1.Addon) { e.listed.noteEdit(addon, e.Clock.Now()) }

// readPolicies returns the policies to compile the Addon under, and notes their version in platform.
func readPolicies(ctx context.Context, p *pass, platform *model.Platform) (_ []v1alpha1.SourcePolicy, err error) {
	list, shared := p.engine.listed.take(p.addon, p.engine.policies.Version(), p.Clock.Now())
	if p.addon.Spec.Source == nil {
		return nil, nil
	}
	if !shared {
		list.asked = p.Clock.Now()
		if list.policies, list.version, err = p.engine.SourcePolicies(ctx); err != nil {
			return nil, err
		}
		p.engine.listed.offer(list)
	}
	platform.PolicyVersion = list.version
	return list.policies, nil
}

// holdUnverified keeps an install or an upgrade from going on with a chart that was rendered before a signature was
// demanded of it. Only a refused spec can leave such a chart in the Attempt. A rollback goes on, back to what ran.
func holdUnverified(ctx context.Context, p *pass) error {
	attempt := p.record.Attempt
	bringsChart := attempt.Operation == model.Install || attempt.Operation == model.Upgrade
	phases := attempt.Phases()
	allWritten := attempt.Phase == model.PhaseHealth && phases[len(phases)-1] == model.PhaseHealth
	if p.report.Refusal == nil || !bringsChart || allWritten {
		return nil
	}
	policies, _, err := p.engine.SourcePolicies(ctx)
	if err != nil {
		return err
	}
	bundle, err := p.bundles.unpack(ctx, &attempt.Snapshot)
	if err != nil || compile.Verified(bundle, p.addon.Spec.Source, policies) {
		return err
	}
	return fault.Wait(v1alpha1.ReasonVerificationFailed, "the %s is held until its chart is verified", attempt.Operation)
}
