package planner

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/cli/preview"
	"capstan.dev/capstan/internal/manifest"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/source"
)

// Policy is what would happen to one SourcePolicy.
type Policy struct {
	Name   string       `json:"name"`
	Action model.Action `json:"action"`
	// Matches lists the cluster's Addons whose sources it matches, as namespace/name.
	Matches []string `json:"matches,omitempty"`

	policy v1alpha1.SourcePolicy
}

// Refused is false: a policy that cannot be used is an error, and what it refuses are Addons.
func (Policy) Refused() bool { return false }

// Changes reports whether it would be written.
func (p Policy) Changes() bool { return p.Action != model.ActionUnchanged }

// Text is the plan for people to read.
func (p Policy) Text(preview.Style) string {
	matches := "none of the cluster's Addons"
	if len(p.Matches) > 0 {
		matches = strings.Join(p.Matches, ", ")
	}
	return fmt.Sprintf("SourcePolicy %s: %s\n  it matches %s\n", p.Name, strings.ToLower(string(p.Action)), matches)
}

// planPolicies compares the files' SourcePolicies with the cluster's. Unless they are being deleted, the planner goes
// by the files' from then on.
func (p *Planner) planPolicies(ctx context.Context, set *manifest.Set, deleting bool) ([]Policy, error) {
	if len(set.Policies) == 0 {
		return nil, nil
	}
	live, _, err := p.SourcePolicies(ctx)
	if err != nil {
		return nil, err
	}
	var plans []Policy
	for _, declared := range set.Policies {
		plan := Policy{Name: declared.Policy.Name, Action: model.ActionUnchanged, policy: *declared.Policy}
		switch i := slices.IndexFunc(live, func(l v1alpha1.SourcePolicy) bool { return l.Name == plan.Name }); {
		case deleting && i >= 0:
			plan.Action, plan.policy = model.ActionDelete, live[i]
		case deleting:
		case i < 0:
			plan.Action = model.ActionCreate
		case !equality.Semantic.DeepEqual(live[i].Spec, plan.policy.Spec):
			plan.Action = model.ActionUpdate
		}
		if !deleting {
			if err := p.sources.CheckSigners(ctx, plan.policy.Spec.Verify, "spec.verify"); err != nil {
				return nil, declared.Locate(err)
			}
			p.UnappliedPolicies = append(p.UnappliedPolicies, plan.policy)
		}
		plans = append(plans, plan)
	}
	return plans, nil
}

// planBound notes which Addons the report's policies match. It adds those that a new or changed policy would refuse, or
// whose signatures cannot be read from here.
func (p *Planner) planBound(ctx context.Context, report *Report) error {
	if len(report.SourcePolicies) == 0 {
		return nil
	}
	addons, err := p.cluster.ListAddons(ctx, "")
	if err != nil {
		return err
	}
	comes := func(plan Policy) bool { return plan.Changes() && plan.Action != model.ActionDelete }
	for _, addon := range addons {
		key := model.KeyOf(addon)
		if addon.Spec.Source == nil {
			continue
		}
		newlyBound := false
		for n, plan := range report.SourcePolicies {
			if source.Matches(plan.policy, *addon.Spec.Source) {
				report.SourcePolicies[n].Matches = append(plan.Matches, key.String())
				newlyBound = newlyBound || comes(plan)
			}
		}
		isThis := func(a preview.Addon) bool { return a.Namespace == key.Namespace && a.Name == key.Name }
		if !slices.ContainsFunc(report.SourcePolicies, comes) || slices.ContainsFunc(report.Addons, isThis) {
			continue
		}
		// A policy that does not match an Addon's source may still bind a dependency.
		a := p.plan(ctx, addon, false, unlocated)
		if a.Reason == v1alpha1.ReasonVerificationFailed || (newlyBound && (a.Refused() || a.Changes())) {
			report.Addons = append(report.Addons, a)
		}
	}
	return nil
}
