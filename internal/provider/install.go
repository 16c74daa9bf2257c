package provider

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/capabilities"
	"capstan.dev/capstan/internal/cue"
	"capstan.dev/capstan/internal/fault"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/object"
)

// Installation is what a provider runs on.
type Installation struct {
	// Components is sorted by name. An External provider has none.
	Components []Component
	// Objects are the platform objects that one of the components deploys. They are shared: do not change them.
	Objects []*unstructured.Unstructured
	// Provider is what apps are told of it.
	Provider *capabilities.Provider
	// Gateways has the Gateway behind each gateway of a kind that ServesHosts, as far as that is known. It is shared.
	Gateways map[string]object.Ref
	// Secrets is empty for an External provider, whose Secrets are its installer's business.
	Secrets  NamedSecrets
	Warnings []string
	// WarmUp is how long the provider may take to act on an Addon's objects.
	WarmUp time.Duration
	// ProxyOnNode says that a mesh's proxy runs outside the apps' pods.
	ProxyOnNode bool
	// Rejected says, by an Addon's namespace/name, why its share was left out.
	Rejected map[string]error

	from *installed
}

// installed is the checked result of #Install for one revision on one platform. It is shared, and never changes.
type installed struct {
	*loaded
	id           string
	kind         capabilities.Kind
	capability   v1alpha1.Capability
	context      contextInput
	provider     *capabilities.Provider
	components   map[string]Component
	borrowedCRDs map[string]borrowedCRD
	objects      objects
	authorities  map[string]authority
	gateways     map[string]object.Ref
	secrets      NamedSecrets
	warnings     []string
	warmUp       time.Duration
	proxyOnNode  bool
}

// Install returns what a revision of the capability with the given key installs. Of platform it reads the
// namespace, whether the capability is being swapped, and the active revisions of those that the provider
// requires or uses. shares holds the Addons' entries of model.Integration.Shares for the provider, in any order.
func (r *Runtime) Install(
	ctx context.Context, platform model.Platform, key string, revision *model.Revision, shares []json.RawMessage,
) (*Installation, error) {
	in, err := r.install(ctx, platform, revision, key)
	if err != nil {
		return nil, err
	}
	result := &Installation{
		Provider: in.provider, Gateways: in.gateways, Secrets: in.secrets, Warnings: slices.Clone(in.warnings),
		WarmUp: in.warmUp, ProxyOnNode: in.proxyOnNode, from: in,
	}
	if in.context.Management == v1alpha1.ManagementExternal {
		return result, nil
	}
	aggregate := &aggregateOutput{}
	if in.description.Aggregates {
		if aggregate, result.Rejected, err = r.aggregate(ctx, in, shares); err != nil {
			return nil, err
		}
	}
	platformObjects := objects(union(in.objects, aggregate.Objects))
	for _, key := range sortedKeys(platformObjects) {
		result.Objects = append(result.Objects, platformObjects[key])
	}
	if result.Components, err = in.assemble(aggregate.Values, platformObjects); err != nil {
		return nil, err
	}
	return result, nil
}

// install runs #Install, or returns its cached result. The last of chain is the revision's own key, and the others
// are those of the capabilities that led here by requiring it.
func (r *Runtime) install(
	ctx context.Context, platform model.Platform, revision *model.Revision, chain ...string,
) (*installed, error) {
	key := chain[len(chain)-1]
	l, err := r.load(ctx, revision)
	if err != nil {
		return nil, err
	}
	if l.description.Capability != key {
		return nil, providerError("provider %s implements %s, not %s", l.name, l.description.Capability, key)
	}
	required, err := r.installRequired(ctx, platform, l, chain)
	if err != nil {
		return nil, err
	}

	swapping := platform.Capabilities[key].Beside != nil
	otherModes := l.description.modeNames(platform.Capabilities[key].OtherModes)
	id := append([]string{revision.ID, platform.Namespace, strconv.FormatBool(swapping)}, otherModes...)
	for _, other := range l.description.Requires {
		id = append(id, "("+required[other].id+")")
	}
	visible := l.visibleKeys(platform)
	for _, other := range visible {
		id = append(id, platform.Capabilities[other].Active.ID)
	}
	in := &installed{loaded: l, id: strings.Join(id, " ")}
	return r.installed.get(ctx, in.id, func() (*installed, error) {
		in.kind = capabilities.KindOf(key, revision.Definition)
		if in.capability, err = CapabilityOf(key, revision); err != nil {
			return nil, err
		}
		if err := in.setContext(platform, visible, required); err != nil {
			return nil, err
		}
		in.context.Swapping = swapping
		out, err := call[installOutput](ctx, r, l, cue.Install, installInput{in.context, otherModes})
		if err != nil {
			return nil, err
		}
		return in, in.accept(out)
	})
}

func (r *Runtime) installRequired(
	ctx context.Context, platform model.Platform, l *loaded, chain []string,
) (map[string]*installed, error) {
	required := map[string]*installed{}
	for _, key := range l.description.Requires {
		longer := append(slices.Clip(chain), key)
		if slices.Contains(chain, key) {
			return nil, fault.Stall(v1alpha1.ReasonDependencyCycle, "the providers require each other: %s",
				strings.Join(longer, " -> "))
		}
		kind := r.kindsOn(platform).Named(key)
		other, ok := platform.Capabilities[key]
		if !ok || other.Active == nil {
			return nil, fault.Wait(v1alpha1.ReasonWaitingForCapability, "provider %s requires a %s; declare one",
				l.name, kind.Kind)
		}
		var err error
		if required[key], err = r.install(ctx, platform, other.Active, longer...); err != nil {
			return nil, dependencyError(kind, "", err)
		}
	}
	return required, nil
}

// visibleKeys lists the declared capabilities whose settings go into the provider's input.
func (l *loaded) visibleKeys(platform model.Platform) []string {
	keys := slices.Concat(l.description.Requires, l.description.Uses)
	for _, key := range append([]string{l.description.Capability}, keys...) {
		kind, _ := capabilities.ByKey(key)
		keys = append(keys, kind.BuildsOn...)
	}
	return slices.DeleteFunc(keys, func(key string) bool { return platform.Capabilities[key].Active == nil })
}

// setContext builds the input of #Install.
func (in *installed) setContext(platform model.Platform, visible []string, required map[string]*installed) error {
	neutral := capabilities.Platform{Namespace: platform.Namespace, Offers: map[string]capabilities.Offer{}}
	for _, key := range visible {
		c, err := CapabilityOf(key, platform.Capabilities[key].Active)
		if err != nil {
			return err
		}
		neutral.Offers[key] = capabilities.Offer{Capability: c}
	}
	settings, err := capabilities.Settings(in.capability, neutral)
	if err != nil {
		return err
	}
	spec := in.capability.CommonSpec()
	in.context = contextInput{
		Namespace: platform.Namespace, Provider: in.name, Management: spec.Management, External: spec.External,
		Settings: settings, Config: json.RawMessage("{}"), Platform: map[string]dependencyInput{},
	}
	if config := spec.ProviderSettings[in.name].Config; config != nil && len(config.Raw) > 0 {
		in.context.Config = config.Raw
	}
	for _, key := range in.description.Uses {
		if offer, ok := neutral.Offers[key]; ok {
			// A capability with invalid settings reports that itself, and counts as undeclared here.
			if settings, err := capabilities.Settings(offer.Capability, neutral); err == nil {
				in.context.Platform[key] = dependencyInput{Settings: settings}
			}
		}
	}
	for key, other := range required {
		in.context.Platform[key] = dependencyInput{
			Settings: other.context.Settings, Facts: other.provider.FactsJSON(), Peers: other.provider.Peers,
		}
	}
	return nil
}

// accept checks the output of #Install, and keeps it.
func (in *installed) accept(out *installOutput) error {
	if err := in.unsupported("spec", out.Unsupported); err != nil {
		return err
	}
	in.provider = &capabilities.Provider{
		Name: in.name, Honours: in.description.Honours, Peers: out.Peers, TunnelPorts: out.TunnelPorts,
		ProbeSources: out.ProbeSources,
	}
	if err := in.acceptFacts(out.Facts); err != nil {
		return in.badOutput(cue.Install, err)
	}
	if err := in.provider.CheckSettings(in.capability); err != nil {
		return err
	}
	in.authorities, in.gateways, in.warnings = out.Authorities, in.gatewaysOf(out), out.Warnings
	in.warmUp, in.proxyOnNode = time.Duration(out.WarmUpSeconds)*time.Second, out.ProxyOnNode
	if err := in.acceptOptOuts(out.OptOuts); err != nil {
		return err
	}
	if err := in.provider.Check(in.capability); err != nil {
		return in.badOutput(cue.Install, err)
	}
	if in.context.Management == v1alpha1.ManagementExternal {
		warnings, err := in.provider.ApplyExternal(in.capability)
		in.warnings = append(in.warnings, warnings...)
		return errors.Join(err, in.checkExternalFacts())
	}
	if err := out.Objects.check(); err != nil {
		return in.badOutput(cue.Install, err)
	}
	in.objects, in.secrets = out.Objects, in.namedSecrets(out.Secrets)
	if err := in.acceptComponents(out); err != nil {
		return err
	}
	return in.acceptBorrowedCRDs(out.BorrowedCRDs)
}
