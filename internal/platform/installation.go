package platform

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/capabilities"
	"capstan.dev/capstan/internal/fault"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/object"
	"capstan.dev/capstan/internal/platform/rollout"
	"capstan.dev/capstan/internal/provider"
)

// Installation is what one revision installs. It is shared: do not change it.
type Installation struct {
	Provider string
	// Err says why that is not known, or may not be installed yet. The other fields are then empty.
	Err error

	External    bool
	Description *provider.Description
	Components  []Component
	// Objects names the platform objects that one of the components deploys.
	Objects  []object.Ref
	Gateways map[string]object.Ref
	Warnings []string
	// WarmUp is how long the provider may take to act on an Addon's objects.
	WarmUp time.Duration
	// Settle is how long a phase of a swap takes effect after its last Addon: a mesh's drain, or a gateway's WarmUp.
	Settle time.Duration
	// ProxyOnNode says that a mesh's proxy runs outside the apps' pods.
	ProxyOnNode bool
	// Rejected says, by an Addon's namespace/name, why its share was left out of the provider's Aggregate.
	Rejected map[string]error

	// output is the provider's own, which the checks against the cluster need.
	output *provider.Installation
	// shares has what each Addon offered to the Aggregate.
	shares map[string]json.RawMessage
}

// Component is an Addon that a provider installs.
type Component struct {
	provider.Component
	// digest identifies its spec.
	digest string
}

type cachedInstallation struct {
	Installation
	// inputs identifies all that it was made from.
	inputs string
}

// Install evaluates what the active revision of a platform's capability installs, given the Addons' shares. It asks no
// cluster.
func Install(
	ctx context.Context, providers *provider.Runtime, platform model.Platform, key string, shares provider.Shares,
) (Installation, error) {
	revision := platform.Capabilities[key].Active
	capability, err := provider.CapabilityOf(key, revision)
	if err != nil {
		return Installation{}, err
	}
	description, err := providers.Describe(ctx, revision)
	if err != nil {
		return Installation{}, err
	}
	out, err := providers.InstallWithin(ctx, platform, key, revision, shares)
	if err != nil {
		return Installation{}, err
	}
	in := Installation{
		Provider: revision.Provider, External: capability.CommonSpec().Management == v1alpha1.ManagementExternal,
		Description: description, Gateways: out.Gateways, Warnings: out.Warnings, WarmUp: out.WarmUp,
		Settle: capabilities.SwapDrain(capability), ProxyOnNode: out.ProxyOnNode, Rejected: out.Rejected, output: out,
	}
	if capabilities.KindOf(key, revision.Definition).Overlap == capabilities.OverlapObjects {
		in.Settle = out.WarmUp
	}
	for _, c := range out.Components {
		in.Components = append(in.Components, Component{Component: c, digest: rollout.ComponentDigest(c.Addon)})
	}
	for _, u := range out.Objects {
		in.Objects = append(in.Objects, object.RefOf(u))
	}
	return in, nil
}

// CheckInstall returns why a platform's capability cannot be installed, on any cluster or on this one.
func CheckInstall(
	ctx context.Context, providers *provider.Runtime, platform model.Platform, key string, cluster model.Cluster,
) error {
	in, err := providers.Install(ctx, platform, key, platform.Capabilities[key].Active, nil)
	if err != nil {
		return err
	}
	return in.CheckCluster(ctx, cluster)
}

// install returns what one of a State's revisions installs, if it may be installed now.
func (e *evaluator) install(ctx context.Context, state *rollout.State, revision *model.Revision) Installation {
	in, err := e.cachedInstall(ctx, state, revision)
	if err == nil {
		err = e.mayInstall(in)
	}
	if err == nil && !state.Ready { // Every later revision has its Secrets checked by preflight.
		err = e.checkSecrets(ctx, state, revision, in.output.Secrets)
	}
	if err != nil {
		return Installation{Provider: revision.Provider, Err: err}
	}
	return in
}

func (e *evaluator) cachedInstall(
	ctx context.Context, state *rollout.State, revision *model.Revision,
) (Installation, error) {
	platform, shares := state.Platform(e.platform, revision, e.movingUsers(state)...), e.sharesFor(state, revision)
	own := platform.Capabilities[e.Kind.Key]
	inputs := own.ID() + object.Digest(own.OtherModes) + e.otherDeclaredCapabilities() + object.Digest(shares)
	if cached := e.cache.installations[revision.Variant()]; cached.inputs == inputs {
		return cached.Installation, nil
	}
	in, err := Install(ctx, e.planner.Providers, platform, e.Kind.Key, e.queueShares(state, revision.Provider, shares))
	if err == nil {
		err = e.checkCluster(ctx, in.output)
	}
	if err != nil {
		return Installation{}, err
	}
	if in.Description.Aggregates && !in.External {
		in.shares = shares
	}
	if e.cache.installations == nil {
		e.cache.installations = map[model.Variant]cachedInstallation{}
	}
	e.cache.installations[revision.Variant()] = cachedInstallation{Installation: in, inputs: inputs}
	return in, nil
}

// otherDeclaredCapabilities identifies the rest of the platform as a provider's #Install sees it, Ready or not.
func (s *Subject) otherDeclaredCapabilities() string {
	var ids []string
	for key, c := range s.platform.Capabilities {
		if key != s.Kind.Key && c.Active != nil {
			ids = append(ids, c.Active.ID)
		}
	}
	slices.Sort(ids)
	return strings.Join(ids, ",")
}

// mayInstall checks that the required capabilities have been Ready, and that no component's name is taken.
func (s *Subject) mayInstall(in Installation) error {
	for _, key := range in.Description.Requires {
		if !s.platform.Capabilities[key].Ready {
			required := s.Kinds.Named(key)
			return fault.Wait(v1alpha1.ReasonWaitingForCapability, "%s requires %s, which has not been Ready yet",
				in.Provider, required.Kind)
		}
	}
	var taken []error
	for _, c := range in.Components {
		if live := s.liveComponent(c.Addon.Name); live != nil && !rollout.IsComponent(live) {
			taken = append(taken, fault.Stall(v1alpha1.ReasonPreexistingObjects,
				"%s needs the name of Addon %s, which Capstan did not make; delete it, or label it %s=true to hand it over",
				in.Provider, model.KeyOf(live), v1alpha1.LabelComponent))
		}
	}
	return errors.Join(taken...)
}

// claim enters the installation's components in a State.
func (in Installation) claim(state *rollout.State) {
	if in.External {
		state.Leave(in.Provider)
	}
	names := make([]string, len(in.Components))
	for i, c := range in.Components {
		names[i] = c.Addon.Name
	}
	state.Claim(in.Provider, names)
}

// needs reports whether a State's component is one of the installation's. While those are not known, any may be.
func (in Installation) needs(c rollout.Component) bool {
	if in.Err != nil {
		return !c.Left
	}
	return c.Provider == in.Provider &&
		slices.ContainsFunc(in.Components, func(own Component) bool { return own.Addon.Name == c.Name })
}
