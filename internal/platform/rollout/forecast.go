package rollout

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/engine/redact"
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
	// Revoked says what a required integration would lose, because the revision no longer consents to it.
	Revoked string
	// Hosts lists those that the Addon would claim.
	Hosts []string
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
	// A provider may quote what it was given, and the forecast goes into a capability's status and a plan.
	mask := redact.New(m.Bundle).Text
	after, err := m.integrate(ctx, providers, On(m.Platform, m.Key, m.To))
	if err != nil {
		_, present := m.integrate(ctx, providers, m.Platform)
		known := fault.All(present)
		var forecast Forecast
		for _, e := range fault.All(err) {
			if e.Class == fault.Transient || !slices.ContainsFunc(known, func(k *fault.Error) bool { return *k == *e }) {
				masked := *e
				masked.Message = mask(e.Message)
				forecast.Obstacles = append(forecast.Obstacles, &masked)
			}
		}
		return forecast
	}
	forecast := Forecast{Hosts: after.Hosts}
	if integration := IntegrationOf(after, m.Key); integration != nil {
		forecast.Share = integration.Shares[m.To.Provider]
		switch had := IntegrationOf(m.Bundle, m.Key); {
		case had == nil || !had.InPlace():
		case !integration.InPlace():
			forecast.Skipped = mask(integration.Status.Message)
		case integration.Status.Message != had.Status.Message && len(integration.Breaches) == 0:
			forecast.Revoked = integration.Status.Message
		}
	}
	return forecast
}

// On returns a platform as it would be with one capability Ready on a revision.
func On(platform model.Platform, key string, revision *model.Revision) model.Platform {
	platform.Capabilities = maps.Clone(platform.Capabilities)
	platform.Capabilities[key] = model.Capability{Ready: true, Active: revision}
	return platform
}

// integrate returns a Bundle that has only integrations and hosts.
func (m Move) integrate(
	ctx context.Context, providers *provider.Runtime, platform model.Platform,
) (*model.Bundle, error) {
	result, err := providers.Reintegrate(ctx, m.Addon, m.Bundle, platform, m.Cluster)
	if err != nil {
		return nil, err
	}
	return &model.Bundle{Integrations: result.Integrations, Hosts: result.Hosts}, nil
}

// Platform returns the platform that a revision is installed against. Only the newcomer is told that another
// provider runs beside it, so that a swap restarts nothing of the provider in effect. addons are the capability's.
func (s *State) Platform(platform model.Platform, revision *model.Revision, addons ...Addon) model.Platform {
	own := model.Capability{Ready: s.Ready, Active: revision, OtherModes: s.otherModes(revision, addons)}
	if revision.Provider != s.InEffect().Provider {
		own.Beside = s.InEffect()
	}
	platform.Capabilities = maps.Clone(platform.Capabilities)
	platform.Capabilities[s.Key] = own
	return platform
}
