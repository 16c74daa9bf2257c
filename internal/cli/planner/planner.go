// Package planner runs the operator's engine against a cluster, with the user's rights, and writes nothing. It says
// what a change would do, and who may reach what.
package planner

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/assembly"
	"capstan.dev/capstan/internal/cli/install"
	"capstan.dev/capstan/internal/cli/operate"
	"capstan.dev/capstan/internal/cli/preview"
	"capstan.dev/capstan/internal/engine"
	"capstan.dev/capstan/internal/manifest"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/source"
)

// memoSize is room for what the providers make for some 20,000 Addons.
const memoSize = 128 << 20

// Settings are the operator's. Those that are not given are read from its Deployment.
type Settings struct {
	Namespace string
	Images    model.ImagePolicy
	Sources   source.Options
}

// Report is all that some manifests would change.
type Report struct {
	SourcePolicies []Policy             `json:"sourcePolicies,omitempty"`
	Capabilities   []preview.Capability `json:"capabilities,omitempty"`
	// Addons has those that were given, and then those that a capability's change would change.
	Addons []preview.Addon `json:"addons"`
}

// Planner is the operator's engine, reading a cluster once.
type Planner struct {
	*engine.Engine
	// Tenant says that the user may not read the operator's records.
	Tenant bool

	cluster operate.Cluster
	sources *source.Resolver
	parts   *assembly.Assembly
	// watching says that the parts have begun to watch the cluster.
	watching bool

	// mu guards the rest while Addons are planned side by side.
	mu       sync.Mutex
	sequence *preview.Sequence
	// apps has the Addons that have been planned. It is nil once no review has any use for them.
	apps map[model.Key]plannedApp
}

// followOperator takes the settings that are not given from the operator's Deployment, if there is one, and returns
// its default for who deploys first. With other settings, a plan would show changes that the operator does not make.
func (s *Settings) followOperator(ctx context.Context, c operate.Cluster) (v1alpha1.Deployer, error) {
	found, err := install.FindOperator(ctx, c.Objects, s.Namespace)
	if err != nil {
		return "", fmt.Errorf("read the operator's settings from its Deployment in namespace %s: %w", s.Namespace, err)
	}
	if found == nil {
		return "", nil
	}
	s.Images.Registry = cmp.Or(s.Images.Registry, found.Images.Registry)
	s.Images.PullSecret = cmp.Or(s.Images.PullSecret, found.Images.PullSecret)
	if s.Sources.AllowedSources == nil {
		s.Sources.AllowedSources = found.AllowedSources
	}
	if s.Sources.Mirror == "" && InRegistry(found.Mirror) {
		s.Sources.Mirror = found.Mirror
	}
	return found.InitialDeploy, nil
}

// InRegistry reports whether a mirror is one that the operator and the CLI can both reach, as a folder is not.
func InRegistry(mirror string) bool { return strings.HasPrefix(mirror, "oci://") }

// New returns a Planner that reads the Secrets and ConfigMaps of a set, which may be empty, as if they were applied.
func New(ctx context.Context, c operate.Cluster, settings Settings, set *manifest.Set) (*Planner, error) {
	initialDeploy, err := settings.followOperator(ctx, c)
	if err != nil && !apierrors.IsForbidden(err) { // Without that right, the settings are all there is to go by.
		return nil, err
	}
	sources, err := source.New(c.Pool, settings.Sources)
	if err != nil {
		return nil, err
	}
	unapplied, err := preview.Unapplied(set, c.Namespace)
	if err != nil {
		return nil, err
	}
	dirs := map[model.Key]string{}
	for _, a := range set.Addons {
		dirs[model.KeyOf(a.Addon)] = a.Dir
	}
	parts := assembly.New(assembly.Config{
		Client: c.Objects, Pool: c.Pool, Sources: sources, Addon: c.FindAddon,
		Namespace: settings.Namespace, Images: settings.Images, InitialDeploy: initialDeploy,
		Dir: func(key model.Key) string { return dirs[key] }, Unapplied: unapplied, Memo: memoSize,
	})
	p := &Planner{
		Engine: parts.Engine, cluster: c, sources: sources, parts: parts, sequence: preview.NewSequence(),
		apps: map[model.Key]plannedApp{},
	}
	if err = parts.Load(ctx); apierrors.IsForbidden(err) {
		err = p.asTenant(ctx, set)
	}
	return p, err
}

// PlanAll previews applying or deleting a set, and some Addons that the cluster has. Call it once.
func (p *Planner) PlanAll(
	ctx context.Context, set *manifest.Set, live []*v1alpha1.Addon, deleting bool,
) (Report, error) {
	ctx, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	policies, err := p.planPolicies(ctx, set, deleting)
	if err != nil {
		return Report{}, err
	}
	capabilities, err := p.planCapabilities(ctx, set, deleting)
	if err != nil {
		return Report{}, err
	}
	report := Report{SourcePolicies: policies, Addons: []preview.Addon{}}
	for _, a := range set.Addons {
		addon, err := p.asApplied(ctx, a.Addon)
		if err != nil {
			return Report{}, err
		}
		report.Addons = append(report.Addons, p.plan(ctx, addon, deleting, a.Locate))
	}
	for _, addon := range live {
		report.Addons = append(report.Addons, p.plan(ctx, addon, deleting, unlocated))
	}
	p.reviewAddons(ctx, report.Addons, capabilities)
	if !slices.ContainsFunc(capabilities, capabilityPlan.reviews) {
		p.apps = nil // The Bundles of all users would take most of the memory.
	}
	if err := p.planUsers(ctx, capabilities, &report); err != nil {
		return Report{}, err
	}
	if err := p.reviewCluster(ctx, capabilities, &report); err != nil {
		return Report{}, err
	}
	if err := p.planBound(ctx, &report); err != nil {
		return Report{}, err
	}
	for _, c := range report.Capabilities {
		for i := range c.Components {
			p.sequence.Settle(&c.Components[i])
		}
	}
	for i := range report.Addons {
		p.sequence.Settle(&report.Addons[i])
	}
	return report, nil
}

// asApplied returns an Addon from a file as it would be once applied over the live one.
func (p *Planner) asApplied(ctx context.Context, addon *v1alpha1.Addon) (*v1alpha1.Addon, error) {
	live, err := p.cluster.FindAddon(ctx, model.KeyOf(addon))
	if live == nil {
		return addon, err
	}
	if live.ReleaseName() != addon.ReleaseName() || live.TargetNamespace() != addon.TargetNamespace() {
		return nil, fmt.Errorf("the releaseName and targetNamespace of Addon %s are immutable; create another Addon instead",
			model.KeyOf(addon))
	}
	live.Spec = addon.Spec
	if live.Annotations == nil {
		live.Annotations = map[string]string{}
	}
	maps.Copy(live.Annotations, addon.Annotations)
	return live, nil
}

// plan previews applying or deleting an Addon. locate adds a file and a line to an error.
func (p *Planner) plan(
	ctx context.Context, addon *v1alpha1.Addon, deleting bool, locate func(error) error,
) preview.Addon {
	planned, err := p.preview(ctx, addon, deleting)
	report := preview.Of(model.KeyOf(addon), planned, locate(err))
	if err == nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.sequence.AddBundle(planned.Bundle)
		if p.apps != nil {
			p.apps[model.KeyOf(addon)] = plannedApp{addon: addon, bundle: planned.Bundle, changes: report.Objects}
		}
	}
	return report
}

// unlocated takes the place of locate for something that is in no file.
func unlocated(err error) error { return err }

// Rollback plans a rollback, with the engine if the user may read what that needs.
func Rollback(ctx context.Context, c operate.Cluster, settings Settings, r *operate.Rollback) (preview.Addon, error) {
	return r.Plan(ctx, settings.Namespace, func() (*engine.Engine, error) {
		p, err := New(ctx, c, settings, &manifest.Set{})
		if err != nil {
			return nil, err
		}
		return p.Engine, nil
	})
}
