package platform

import (
	"context"
	"fmt"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/capabilities"
	"capstan.dev/capstan/internal/manifest/validate"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/provider"
)

// Resolve checks a capability's spec and its provider's definition, and returns their revision. The definition is the
// first of those given that has the name, or else a built-in one.
func Resolve(
	ctx context.Context, providers *provider.Runtime, c v1alpha1.Capability, definitions []*v1alpha1.CapabilityProvider,
) (*model.Revision, error) {
	return new(resolved).get(ctx, providers, c, definitions)
}

// resolved remembers the revision of a spec and a definition until either changes.
type resolved struct {
	// inputs identifies the two.
	inputs   string
	revision *model.Revision
}

func (r *resolved) get(
	ctx context.Context, providers *provider.Runtime, c v1alpha1.Capability, definitions []*v1alpha1.CapabilityProvider,
) (*model.Revision, error) {
	definition, err := provider.Find(c, definitions)
	if err != nil {
		return nil, err
	}
	inputs := fmt.Sprint(c.GetUID(), c.GetGeneration(), definition.UID, definition.Generation)
	kind := capabilities.Of(c)
	if d := kind.Definition(); d != nil {
		inputs += d.ID
	}
	if r.inputs == inputs {
		return r.revision, nil
	}
	if err := validate.Capability(c); err != nil {
		return nil, err
	}
	description, err := providers.CheckAmong(ctx, providers.Kinds().With(kind), definition)
	if err != nil {
		return nil, fmt.Errorf("CapabilityProvider %s: %w", definition.Name, err)
	}
	revision, err := provider.NewRevision(c, definition)
	if err != nil {
		return nil, err
	}
	revision.Mode = description.ModeOf(c)
	*r = resolved{inputs: inputs, revision: revision}
	return revision, nil
}
