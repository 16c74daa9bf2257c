package rollout

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/fault"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/provider"
)

// Forecast is what would come of moving one Addon to another revision.
type Forecast struct {
	// Obstacles lists why the Addon cannot move.
	Obstacles []*fault.Error
	// Skipped says why an optional integration that the Addon has would be taken off.
	Skipped string
	// Share is what the Addon would give to the revision's Aggregate.
	Share json.RawMessage
}

// Move is the question that a Forecast answers.
type Move struct {
	Addon *v1alpha1.Addon
	// Bundle is the Addon's latest, and Platform is as the Addon sees it now.
	Bundle   *model.Bundle
	Platform model.Platform
	Cluster  model.Cluster

	Key string
	To  *model.Revision
}

// Predict compiles an Addon's integrations against another revision, from its stored Bundle and with no render.
// All of them are compiled, because one capability's integration can depend on another's provider. What is wrong
// already is no obstacle: a broken Addon does not hold a swap back.
func Predict(ctx context.Context, providers *provider.Runtime, m Move) Forecast {
	moved := m.Platform
	moved.Capabilities = maps.Clone(m.Platform.Capabilities)
	moved.Capabilities[m.Key] = model.Capability{Ready: true, Active: m.To}

	after, err := m.integrate(ctx, providers, moved)
	if err != nil {
		_, present := m.integrate(ctx, providers, m.Platform)
		known := fault.All(present)
		return Forecast{Obstacles: slices.DeleteFunc(fault.All(err), func(e *fault.Error) bool {
			return e.Class != fault.Transient && slices.ContainsFunc(known, func(k *fault.Error) bool { return *k == *e })
		})}
	}
	var forecast Forecast
	if integration := IntegrationOf(after, m.Key); integration != nil {
		forecast.Share = integration.Shares[m.To.Provider]
		had := IntegrationOf(m.Bundle, m.Key)
		if integration.Status.State == v1alpha1.IntegrationSkipped && had != nil && had.Status.State != v1alpha1.IntegrationSkipped {
			forecast.Skipped = integration.Status.Message
		}
	}
	return forecast
}

// integrate returns a Bundle that has only integrations.
func (m Move) integrate(ctx context.Context, providers *provider.Runtime, platform model.Platform) (*model.Bundle, error) {
	wiring, err := providers.Prepare(ctx, model.Input{Addon: m.Addon, Platform: platform, Previous: m.Bundle}, m.Bundle.Requests)
	if err != nil {
		return nil, err
	}
	result, err := wiring.Integrate(ctx, provider.App{Release: m.Bundle.Release, Secrets: m.Bundle.Secrets, Cluster: m.Cluster})
	if err != nil {
		return nil, err
	}
	return &model.Bundle{Integrations: result.Integrations}, nil
}

// Platform returns the platform that a revision is installed against. Only the newcomer is told that another
// provider runs beside it, so that a swap restarts nothing of the provider in effect.
func (s *State) Platform(platform model.Platform, revision *model.Revision) model.Platform {
	own := model.Capability{Ready: s.Ready, Active: revision}
	if revision.Provider != s.InEffect().Provider {
		own.Beside = s.InEffect()
	}
	platform.Capabilities = maps.Clone(platform.Capabilities)
	platform.Capabilities[s.Key] = own
	return platform
}
