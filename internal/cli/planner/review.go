package planner

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/cli/preview"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/provider"
)

// plannedApp is an Addon with the Bundle that it would deploy, which may be nil.
type plannedApp struct {
	addon   *v1alpha1.Addon
	bundle  *model.Bundle
	changes []preview.Change
}

// reviews reports whether the capability would judge pods.
func (c capabilityPlan) reviews() bool { return provider.Reviews(c.revision) }

// reviewAddons adds to some Addons' plans what the capabilities that judge pods have against their workloads. Those
// that are planned themselves list that.
func (p *Planner) reviewAddons(ctx context.Context, plans []preview.Addon, planned []capabilityPlan) {
	for i := range plans {
		plan := &plans[i]
		addon := model.Key{Namespace: plan.Namespace, Name: plan.Name}
		app, views := p.apps[addon], p.Capabilities(addon)
		for _, key := range slices.Sorted(maps.Keys(views)) {
			isPlanned := slices.ContainsFunc(planned, func(c capabilityPlan) bool { return c.key == key })
			if app.bundle == nil || isPlanned || !provider.Reviews(views[key].Active) {
				continue
			}
			workloads := preview.Workloads{}
			workloads.Apply(app.bundle, nil)
			objections, warnings := p.review(ctx, views[key].Active, workloads, app)
			plan.Objections, plan.Warnings = append(plan.Objections, objections...), append(plan.Warnings, warnings...)
		}
	}
}

// reviewCluster adds to the report of each capability that judges pods what it has against the cluster's workloads, as
// they would be after all that has been planned. The report's capabilities are in the order of the plans.
func (p *Planner) reviewCluster(ctx context.Context, plans []capabilityPlan, report *Report) error {
	if !slices.ContainsFunc(plans, capabilityPlan.reviews) {
		return nil
	}
	workloads, err := preview.LiveWorkloads(ctx, p.Client)
	if err != nil {
		return fmt.Errorf("list the cluster's workloads: %w", err)
	}
	apps, unread, err := p.unplannedApps(ctx)
	if err != nil {
		return err
	}
	for _, app := range apps {
		workloads.AddHooks(app.bundle)
	}
	byName := func(a, b model.Key) int { return strings.Compare(a.String(), b.String()) }
	for _, key := range slices.SortedFunc(maps.Keys(p.apps), byName) {
		workloads.Apply(p.apps[key].bundle, p.apps[key].changes)
		apps = append(apps, p.apps[key])
	}
	for i, plan := range plans {
		if plan.reviews() {
			c := &report.Capabilities[i]
			objections, warnings := p.review(ctx, plan.revision, workloads, apps...)
			c.Objections, c.Warnings = objections, slices.Concat(c.Warnings, unread, warnings)
		}
	}
	return nil
}

// unplannedApps returns the cluster's other Addons with their latest Bundles, and a warning for each that is
// unreadable.
func (p *Planner) unplannedApps(ctx context.Context) (apps []plannedApp, warnings []string, err error) {
	addons, err := p.cluster.ListAddons(ctx, "")
	if err != nil {
		return nil, nil, err
	}
	for _, addon := range addons {
		key := model.KeyOf(addon)
		if _, planned := p.apps[key]; planned {
			continue
		}
		var bundle *model.Bundle
		record, err := p.Records.Get(ctx, key)
		if err == nil && record != nil && record.Latest() != nil {
			bundle, err = p.Records.Unpack(ctx, record.Latest())
		}
		if err != nil {
			warnings = append(warnings, reviewedWithout(key, err))
		} else if bundle != nil {
			apps = append(apps, plannedApp{addon: addon, bundle: bundle})
		}
	}
	return apps, warnings, nil
}

// review has a revision judge workloads, given what some apps ask of it. What goes wrong is a warning, since the
// operator would go ahead all the same.
func (p *Planner) review(
	ctx context.Context, revision *model.Revision, workloads preview.Workloads, apps ...plannedApp,
) (objections []preview.Objection, warnings []string) {
	reviewer, err := p.parts.Providers.NewReviewer(revision)
	for _, app := range apps {
		if err != nil || app.bundle == nil {
			continue
		}
		key := model.KeyOf(app.addon)
		platform := model.Platform{Namespace: p.Namespace, Capabilities: p.Capabilities(key)}
		if err := reviewer.Add(ctx, app.addon, app.bundle, platform, p.Cluster(app.addon)); err != nil {
			warnings = append(warnings, reviewedWithout(key, err))
		}
	}
	if err == nil {
		objections, err = workloads.Review(ctx, reviewer)
	}
	if err != nil {
		warnings = append(warnings, fmt.Sprintf("it is not known which pods would be refused: %v", err))
	}
	return objections, warnings
}

func reviewedWithout(addon model.Key, err error) string {
	return fmt.Sprintf("pods were judged without what Addon %s asks for: %v", addon, err)
}
