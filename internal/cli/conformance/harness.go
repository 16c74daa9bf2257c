package conformance

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/capabilities"
	"capstan.dev/capstan/internal/manifest/validate"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/object"
	"capstan.dev/capstan/internal/provider"
)

const (
	operatorNamespace = "capstan-system"
	// copiedSecret is the value of every Secret, by which a suite finds one that was copied into an object.
	copiedSecret = "COPIED"
)

//go:embed app.yaml
var appYAML string

// harness runs one provider through the code that the operator runs it with.
type harness struct {
	runtime     *provider.Runtime
	definition  *v1alpha1.CapabilityProvider
	description *provider.Description
	config      json.RawMessage
	kind        capabilities.Kind
	suite       *suite
}

// scenario is one Addon on one platform.
type scenario struct {
	external, relaxed bool
	// partial says that something was taken out of the request, which a definition may then refuse.
	partial bool
	// settings merge over the suite's.
	settings tree
	// request is nil for an Addon that does not ask for the capability.
	request tree
	// with merges over the suite's.
	with tree
	// The Addon is retail/shop, with the release shop, unless these say otherwise.
	namespace, name, release string
}

// operandsField is the one field of a probe's request that lies beside an Addon's integrations, and not in one.
const operandsField = "operands"

// output is all that a provider makes of a scenario. Its JSON is what expectations are matched against.
type output struct {
	Objects    []model.Object        `json:"objects"`
	Pods       []model.PodMetadata   `json:"pods"`
	Components []*v1alpha1.AddonSpec `json:"components"`
	// Policies are the objects of the network and the mesh, which show the connections of a defined kind.
	Policies []model.Object `json:"policies,omitempty"`

	// facts is empty for a built-in kind.
	facts           json.RawMessage
	share           json.RawMessage
	platformObjects []*unstructured.Unstructured
	warmUp          time.Duration
	// app holds the app's objects, with their pod metadata.
	app []*unstructured.Unstructured
}

func (out *output) String() string {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(out); err != nil {
		panic(fmt.Sprintf("encoding what was decoded from JSON: %v", err))
	}
	return text.String()
}

func (out *output) equals(other *output) bool {
	return out.String() == other.String() && bytes.Equal(out.share, other.share)
}

// equalsWithFacts is for a change of the request, which a provider may deliver through facts alone.
func (out *output) equalsWithFacts(other *output) bool {
	return out.equals(other) && bytes.Equal(out.facts, other.facts)
}

// touchesApp reports whether the provider made anything for the Addon itself.
func (out *output) touchesApp() bool {
	return len(out.Objects) > 0 || len(out.Pods) > 0 || out.share != nil
}

// run integrates the scenario's Addon, and installs the provider with its share.
func (h *harness) run(ctx context.Context, s scenario) (*output, error) {
	platform, err := h.platform(ctx, s)
	if err != nil {
		return nil, err
	}
	revision := platform.Capabilities[h.kind.Key].Active
	if _, err := h.runtime.Install(ctx, platform, h.kind.Key, revision, nil); err != nil {
		return nil, err
	}
	out, err := h.integrate(ctx, platform, s)
	if err != nil {
		return nil, err
	}
	var shares []json.RawMessage
	if out.share != nil {
		shares = append(shares, out.share)
	}
	installation, err := h.runtime.Install(ctx, platform, h.kind.Key, revision, shares)
	if err != nil {
		return nil, err
	}
	for _, why := range installation.Rejected {
		return nil, fmt.Errorf("#Aggregate refuses the share that #Integrate gave: %w", why)
	}
	for _, c := range installation.Components {
		out.Components = append(out.Components, &c.Addon.Spec)
	}
	out.platformObjects, out.warmUp = installation.Objects, installation.WarmUp
	return out, nil
}

func (h *harness) integrate(ctx context.Context, platform model.Platform, s scenario) (*output, error) {
	addon := &v1alpha1.Addon{
		ObjectMeta: metav1.ObjectMeta{Namespace: cmp.Or(s.namespace, "retail"), Name: cmp.Or(s.name, "shop")},
		Spec:       v1alpha1.AddonSpec{Source: &v1alpha1.Source{Path: "app"}, ReleaseName: cmp.Or(s.release, "shop")},
	}
	requests := merged(h.suite.With, s.with)
	if s.request != nil {
		requests[h.kind.Key] = merged(h.suite.Request, s.request)
	}
	if s.request != nil && h.kind.BuiltIn() {
		requests[h.kind.Key] = without(s.request, operandsField)
		if err := recode(tree{operandsField: s.request[operandsField]}, &addon.Spec); err != nil {
			return nil, err
		}
	}
	if err := recode(requests, &addon.Spec.Integrations); err != nil {
		return nil, err
	}
	wiring, err := h.runtime.Prepare(ctx, model.Input{Addon: addon, Platform: platform}, addon.Spec.Integrations)
	if err != nil {
		return nil, err
	}
	out := &output{}
	release := &model.Release{}
	for document := range strings.SplitSeq(strings.ReplaceAll(appYAML, "RELEASE", addon.ReleaseName()), "\n---\n") {
		u := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(document), u); err != nil {
			return nil, err
		}
		u.SetNamespace(addon.Namespace)
		out.app, release.Objects = append(out.app, u), append(release.Objects, model.Object{Content: u})
	}
	result, err := wiring.Integrate(ctx,
		provider.App{Release: release, Cluster: secretsOnly{keys: h.suite.SecretKeys}, Operands: addon.Spec.Operands})
	if err != nil {
		return nil, err
	}
	for _, integration := range result.Integrations {
		if integration.Key == h.kind.Key {
			out.Objects, out.share = integration.Objects, integration.Shares[integration.Status.Provider]
		} else if h.runtime.Kinds().Named(integration.Key).CoversPods() && !h.kind.BuiltIn() {
			out.Policies = append(out.Policies, integration.Objects...)
		}
	}
	if out.facts, err = h.definedFacts(wiring); err != nil {
		return nil, err
	}
	out.Pods = result.Pods
	for _, pods := range result.Pods {
		workload := out.app[slices.IndexFunc(out.app, func(u *unstructured.Unstructured) bool {
			return object.RefOf(u) == pods.Workload
		})]
		if err := object.AddPodMetadata(workload, pods.Labels, pods.Annotations); err != nil {
			return nil, err
		}
	}
	return out, nil
}

// definedFacts returns what the Addon reads of a defined capability.
func (h *harness) definedFacts(wiring *provider.Wiring) (json.RawMessage, error) {
	if h.kind.BuiltIn() {
		return nil, nil
	}
	var byKey map[string]json.RawMessage
	all, err := wiring.Facts()
	if err == nil {
		err = json.Unmarshal(all, &byKey)
	}
	return byKey[h.kind.Key], err
}

// platform declares the provider's capability, and with built-in providers those that it or the suite needs.
func (h *harness) platform(ctx context.Context, s scenario) (model.Platform, error) {
	platform := model.Platform{Namespace: operatorNamespace, Capabilities: map[string]model.Capability{}}
	declare := func(kind capabilities.Kind, definition *v1alpha1.CapabilityProvider, spec tree) error {
		c, err := capabilityOf(kind, merged(spec, tree{"provider": provider.NameOf(definition)}))
		if err != nil {
			return err
		}
		revision, err := provider.NewRevision(c, definition)
		platform.Capabilities[kind.Key] = model.Capability{
			Ready: true, Active: revision, Relaxed: s.relaxed && kind.Key == h.kind.Key,
		}
		return err
	}

	var configured tree
	if h.config != nil {
		configured = tree{"providerSettings": tree{provider.NameOf(h.definition): tree{"config": h.config}}}
	}
	own := merged(h.suite.Settings, configured, s.settings)
	if s.external {
		own["management"] = v1alpha1.ManagementExternal
	}
	if err := declare(h.kind, h.definition, own); err != nil {
		return platform, err
	}
	needed := slices.Concat(h.suite.Needs, h.description.Requires, h.description.Uses)
	for ; len(needed) > 0; needed = needed[1:] {
		if _, ok := platform.Capabilities[needed[0]]; ok {
			continue
		}
		kind, builtin := h.runtime.Kinds().Named(needed[0]), provider.Builtin()
		at := slices.IndexFunc(builtin, func(d *v1alpha1.CapabilityProvider) bool { return d.Spec.Capability == kind.Kind })
		if at < 0 && slices.Contains(h.description.Uses, kind.Key) {
			continue
		} else if at < 0 {
			return platform, fmt.Errorf("it needs the capability %q, for which Capstan has no provider to test with", kind.Key)
		}
		definition := builtin[at]
		other, err := loadSuite(kind, nil)
		if err != nil {
			return platform, err
		}
		if err := declare(kind, definition, other.Settings); err != nil {
			return platform, err
		}
		description, err := h.runtime.Describe(ctx, platform.Capabilities[kind.Key].Active)
		if err != nil {
			return platform, err
		}
		needed = slices.Concat(needed, description.Requires, kind.BuildsOn)
	}
	return platform, nil
}

// capabilityOf makes a capability of a spec. That of a defined kind is checked as its CRD would.
func capabilityOf(kind capabilities.Kind, spec tree) (v1alpha1.Capability, error) {
	var document tree
	err := recode(tree{
		"apiVersion": v1alpha1.GroupVersion.String(), "kind": kind.Kind,
		"metadata": tree{"name": v1alpha1.CapabilityName}, "spec": spec,
	}, &document)
	if d := kind.Definition(); d != nil && err == nil {
		err = validate.DefinedDocument(d, document)
	}
	if err != nil {
		return nil, err
	}
	c := kind.New()
	return c, recode(document, c)
}

// secretsOnly is a cluster that has every Secret of the app, with each key that a suite names, and nothing else.
// An Addon with a source needs no more of a cluster than these methods.
type secretsOnly struct {
	model.Cluster
	// keys are the suite's. Without any, the operator's namespace has no Secret.
	keys []string
}

func (c secretsOnly) Read(_ context.Context, ref object.Ref) (*unstructured.Unstructured, error) {
	if ref.GroupKind() != object.Secret {
		return nil, nil
	}
	data := tree{capabilities.ClientSecretKey: copiedSecret, "scrape-key": copiedSecret}
	for _, key := range c.keys {
		data[key] = copiedSecret
	}
	return &unstructured.Unstructured{Object: tree{"stringData": data}}, nil
}

func (secretsOnly) ReadAll(context.Context, schema.GroupKind, string) ([]*unstructured.Unstructured, error) {
	return nil, nil
}

func (c secretsOnly) ReadPlatform(ctx context.Context, ref object.Ref) (*unstructured.Unstructured, error) {
	if len(c.keys) == 0 {
		return nil, nil
	}
	return c.Read(ctx, ref)
}
