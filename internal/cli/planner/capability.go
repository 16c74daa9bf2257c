package planner

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/cli/preview"
	"capstan.dev/capstan/internal/manifest"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/object"
	"capstan.dev/capstan/internal/platform"
)

// capabilityPlan is what would happen to one capability, with the Addons that have yet to be planned for it.
type capabilityPlan struct {
	preview.Capability
	users []*v1alpha1.Addon
	// key is the capability's, and revision the one that would be in effect, or nil.
	key      string
	revision *model.Revision
}

// planCapabilities previews what manifests do to capabilities and their components. From then on the planner sees the
// platform as it would be afterwards.
func (p *Planner) planCapabilities(ctx context.Context, set *manifest.Set, deleting bool) ([]capabilityPlan, error) {
	definitions, err := platform.ReadDefinitions(ctx, p.cluster.Addons)
	if err != nil {
		return nil, err
	}
	kinds, err := p.parts.Define(ctx, definitions, set)
	if err != nil {
		return nil, err
	}
	edits := platform.EditsOf(set)
	if edits.Delete = deleting; !edits.TouchPlatform() {
		return nil, nil
	}
	specs, err := platform.ReadSpecs(ctx, p.cluster.Addons, kinds)
	if err != nil {
		return nil, err
	}
	changes, err := p.parts.Preview(ctx, p.cluster.Addons, specs, edits)
	if err != nil {
		return nil, err
	}
	p.Capabilities = func(addon model.Key) map[string]model.Capability {
		views := p.parts.Platform.Capabilities(addon)
		for _, c := range changes {
			if view, changed := c.View(); changed {
				views[c.Kind.Key] = view
			}
		}
		return views
	}

	plans := make([]capabilityPlan, len(changes))
	for i, c := range changes {
		plans[i] = capabilityPlan{
			Capability: preview.OfCapability(c, set), users: c.Users, key: c.Kind.Key, revision: c.Revision(),
		}
		if err := p.planComponents(ctx, c, &plans[i].Capability); err != nil {
			return nil, err
		}
	}
	return plans, nil
}

// planComponents adds to a capability's plan those of the components that come, change and go.
func (p *Planner) planComponents(ctx context.Context, c *platform.Change, plan *preview.Capability) error {
	for _, ref := range c.Objects {
		p.sequence.AddObject(ref)
	}
	for _, component := range slices.Concat(c.Write, c.Followers) {
		component, err := p.asApplied(ctx, component)
		if err != nil {
			plan.Refuse(err)
			continue
		}
		plan.Components = append(plan.Components, p.planComponent(ctx, component))
		if err := p.assumeNamespace(ctx, component.TargetNamespace()); err != nil {
			return err
		}
	}
	for _, component := range c.Retire {
		plan.Components = append(plan.Components, p.plan(ctx, component, true, unlocated))
	}
	return nil
}

// planComponent previews deploying a component. Most refusals become warnings: it may only need what its siblings will
// bring, or a chart that only the operator can reach.
func (p *Planner) planComponent(ctx context.Context, component *v1alpha1.Addon) preview.Addon {
	planned := p.plan(ctx, component, false, unlocated)
	willStand := planned.Reason == v1alpha1.ReasonPreexistingObjects || planned.Reason == v1alpha1.ReasonVerificationFailed
	if !planned.Refused() || willStand {
		return planned
	}
	planned.Warnings = append(planned.Warnings, fmt.Sprintf("not verified: %s: %s", planned.Reason, planned.Message))
	planned.Reason, planned.Message, planned.Objects, planned.Operation = "", "", nil, string(model.Upgrade)
	if component.ResourceVersion == "" {
		planned.Operation = string(model.Install)
	}
	return planned
}

// assumeNamespace has later plans count on a namespace that a component brings. Integration objects may go into it.
func (p *Planner) assumeNamespace(ctx context.Context, name string) error {
	namespace := object.Ref{Kind: object.Namespace.Kind, Name: name}
	found, err := p.Client.Get(ctx, namespace, "v1")
	if err == nil && found == nil {
		p.Unapplied[namespace] = object.New(namespace, "v1")
	}
	return err
}

// planUsers adds to a report the capabilities' plans, and what follows for each Addon that is not in it yet.
func (p *Planner) planUsers(ctx context.Context, plans []capabilityPlan, report *Report) error {
	planned := map[model.Key]preview.Addon{}
	for _, a := range report.Addons {
		planned[model.Key{Namespace: a.Namespace, Name: a.Name}] = a
	}
	for _, c := range plans {
		users := slices.DeleteFunc(slices.Clone(c.users), func(a *v1alpha1.Addon) bool { return c.BlockedBy(model.KeyOf(a)) })
		if err := p.expect(ctx, users); err != nil {
			return err
		}
		fresh := p.planSideBySide(ctx, users, planned)
		for i, addon := range users {
			key := model.KeyOf(addon)
			a, done := planned[key]
			if !done {
				a = fresh[i]
				if a.Refused() && !meta.IsStatusConditionTrue(addon.Status.Conditions, v1alpha1.ConditionReady) {
					c.Warnings = append(c.Warnings, fmt.Sprintf("Addon %s is not Ready, and could not follow yet: %s: %s",
						key, a.Reason, a.Message))
				} else if a.Refused() || a.Changes() {
					report.Addons = append(report.Addons, a)
				}
				planned[key] = a
			}
			if addon.Spec.Suspend {
				c.Warnings = append(c.Warnings, fmt.Sprintf("Addon %s is suspended, and would follow when it is resumed", key))
			}
			c.AddUser(a)
		}
		report.Capabilities = append(report.Capabilities, c.Capability)
	}
	return nil
}

// expect prepares for planning some Addons. For many it begins to watch the cluster as the operator does, until ctx
// ends: one list of each kind then spares reading and dry-running each object that nobody has touched.
func (p *Planner) expect(ctx context.Context, addons []*v1alpha1.Addon) error {
	const many = 20
	if len(addons) < many {
		return nil
	}
	for _, addon := range addons {
		p.NoteEdit(addon)
	}
	if p.watching {
		return nil
	}
	p.watching = true
	return p.parts.Watch(ctx, func(model.Key) {})
}

// planSideBySide returns a plan for each Addon, but for those that are planned already.
func (p *Planner) planSideBySide(
	ctx context.Context, addons []*v1alpha1.Addon, planned map[model.Key]preview.Addon,
) []preview.Addon {
	const atOnce = 8
	plans := make([]preview.Addon, len(addons))
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i, addon := range addons {
		if _, done := planned[model.KeyOf(addon)]; !done {
			group.Go(func() error {
				plans[i] = p.plan(ctx, addon, false, unlocated)
				return nil
			})
		}
	}
	_ = group.Wait() // A failure is part of its plan.
	return plans
}

// PlanEdit previews an edit of the spec of a capability that the cluster has.
func (p *Planner) PlanEdit(ctx context.Context, key string, edit func(*v1alpha1.CapabilitySpec)) (Report, error) {
	if p.Tenant {
		return Report{}, fmt.Errorf("a plan of the platform needs the operator's records, which are Secrets in namespace %s",
			p.Namespace)
	}
	definitions, err := platform.ReadDefinitions(ctx, p.cluster.Addons)
	if err != nil {
		return Report{}, err
	}
	kinds, err := platform.LoadKinds(ctx, p.parts.Providers, definitions)
	if err != nil {
		return Report{}, err
	}
	capability, err := platform.ReadCapability(ctx, p.cluster.Addons, kinds.Named(key))
	if capability == nil {
		return Report{}, cmp.Or(err, fmt.Errorf("the platform declares no %s", kinds.Named(key).Kind))
	}
	edit(capability.CommonSpec())
	return p.PlanAll(ctx, &manifest.Set{Capabilities: []manifest.Capability{{Capability: capability}}}, nil, false)
}
