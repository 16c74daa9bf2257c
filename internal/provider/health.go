package provider

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/capabilities"
	"capstan.dev/capstan/internal/cluster/health"
	"capstan.dev/capstan/internal/fault"
	"capstan.dev/capstan/internal/model"
)

// healthEntry is an entry of #Provider.health.
type healthEntry struct {
	Group string `json:"group"`
	Kind  string `json:"kind"`
	health.Rule
}

// acceptHealth compiles a provider's rules, and returns them over the standard ones.
func acceptHealth(entries []json.RawMessage) (health.Rules, error) {
	own := health.Rules{}
	var errs []error
	for i, entry := range entries {
		field := fmt.Sprintf("health[%d]", i)
		var e healthEntry
		if err := decode(entry, &e, strict); err != nil {
			errs = append(errs, providerError("%s: %s; a rule has group, kind, ready, failed, message and silent",
				field, strings.TrimPrefix(err.Error(), "json: ")))
			continue
		}
		kind := schema.GroupKind{Group: e.Group, Kind: e.Kind}
		if _, taken := own[kind]; taken {
			errs = append(errs, providerError("%s: there is a rule for %s already; join the two", field, kind))
		}
		if !e.Judges() && e.Rule != (health.Rule{Silent: true}) {
			errs = append(errs, providerError("%s: give ready, or only silent: true for a kind that has no status", field))
		}
		for _, mistake := range fault.All(e.Check(field)) {
			errs = append(errs, providerError("%v", mistake))
		}
		own[kind] = e.Rule
	}
	return health.WithStandard(own), errors.Join(errs...)
}

// Health is how the objects of one revision are judged.
type Health struct {
	Rules health.Rules
	// Managed says that Capstan installs the controllers, and so knows that they report.
	Managed bool
}

// Health returns a revision's rules. A definition that no longer loads has the standard ones, and its capability
// reports it.
func (r *Runtime) Health(ctx context.Context, revision *model.Revision) (Health, error) {
	l, err := r.load(ctx, revision)
	switch {
	case err == nil:
		return Health{Rules: l.description.Health, Managed: l.managed}, nil
	case deterministic(err):
		return Health{Rules: health.Standard}, nil
	}
	return Health{}, err
}

func isManaged(revision *model.Revision) bool {
	var spec v1alpha1.CapabilitySpec
	return json.Unmarshal(revision.Spec, &spec) == nil && spec.Management != v1alpha1.ManagementExternal
}

// Source returns the model.Object.Source of the integration objects that a provider makes.
func Source(kind capabilities.Kind, provider string) string {
	return "provider " + kind.ProviderName(provider)
}
