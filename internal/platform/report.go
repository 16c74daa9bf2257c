package platform

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/fault"
	"capstan.dev/capstan/internal/phrase"
	"capstan.dev/capstan/internal/platform/rollout"
)

// Outcome is how acting on a Decision went, and what the caller saw meanwhile.
type Outcome struct {
	// Failure says why the cluster could not be read, or the Decision not be carried out.
	Failure error
	// Stored is the State as it is stored now, or nil.
	Stored *rollout.State
	// Draining names the objects that the Decision's Finalizing revision has yet to finalize.
	Draining []string
	// Addresses are those of the running providers' gateways.
	Addresses []v1alpha1.GatewayAddress
	Warnings  []string
}

// Report is what there is to say of a capability after a pass.
type Report struct {
	// Verdict says what keeps the capability from being Ready, or is nil.
	Verdict *fault.Error
	// Retry is the failure that trying again may end, or nil.
	Retry error
	// Status lacks only the conditions, which follow from Verdict.
	Status v1alpha1.CapabilityStatus
}

// Report derives a capability's verdict and status. The zero Decision serves a pass that failed before it could decide.
func (d *Decision) Report(capability v1alpha1.Capability, o Outcome) Report {
	e, previous := d.evaluation, capability.CommonStatus()
	r := Report{Verdict: d.verdict(o), Status: v1alpha1.CapabilityStatus{
		ObservedGeneration: capability.GetGeneration(), Components: e.Readiness.Components, Addresses: o.Addresses,
		Provider: previous.Provider, Swap: previous.Swap, // While the State is not known, what was last said stands.
	}}
	for _, err := range []error{e.Readiness.Err, e.Refusal, d.cause, o.Failure} {
		if f := fault.Of(err); f != nil && f.Class == fault.Transient {
			r.Retry = err
		}
	}

	warnings := slices.Concat(e.Warnings, e.Readiness.Warnings, o.Warnings)
	if state := o.Stored; state != nil && d.trustsState() {
		users := d.subject.movingUsers(state)
		r.Status.Provider, r.Status.Swap = state.InEffect().Provider, d.swapStatus(state, users)
		if r.Status.Swap == nil && !state.Withdrawn {
			warnings = slices.Concat(warnings, oldProviderWarnings(state, users), oldSettingsWarnings(state, users),
				d.subject.requirementWarnings(state))
		}
	}
	for i, warning := range warnings {
		if len(r.Status.Warnings) < MaxListed && !slices.Contains(warnings[:i], warning) {
			r.Status.Warnings = append(r.Status.Warnings, phrase.Shorten(warning, MaxNote))
		}
	}
	return r
}

func (d *Decision) trustsState() bool {
	return d.subject != nil && !slices.Contains([]Phase{Unknown, Rebuilding, Restoring}, d.Phase)
}

// verdict returns what keeps the capability from being Ready, or nil.
func (d *Decision) verdict(o Outcome) *fault.Error {
	switch {
	case o.Failure != nil:
		return fault.Of(o.Failure)
	case d.Phase == RollingOut || d.Phase == Swapping:
		return d.rolloutVerdict(o)
	case d.Phase == Uninstalling:
		return fault.Wait(v1alpha1.ReasonDeleting, "%s", d.retirementProgress(o))
	default:
		return fault.Of(d.cause)
	}
}

// swapStatus tells of a rollout that is under way, or may not begin. It returns nil if there is none.
func (d *Decision) swapStatus(state *rollout.State, users []rollout.Addon) *v1alpha1.SwapStatus {
	blocked := d.evaluation.Revision != nil && d.evaluation.Refusal != nil
	switch {
	case state.Withdrawn:
		return nil
	case state.Swap == nil && blocked:
		return &v1alpha1.SwapStatus{
			From: state.InEffect().Provider, To: d.subject.Capability.CommonSpec().Provider, Phase: v1alpha1.SwapPlanning,
			Total: int32(len(users)), //nolint:gosec // A cluster holds far fewer.
		}
	default:
		return state.Status(users)
	}
}

// oldProviderWarnings names the Addons that a swap has ended without.
func oldProviderWarnings(state *rollout.State, users []rollout.Addon) []string {
	var warnings []string
	stragglers := state.Stragglers(users)
	for _, provider := range slices.Sorted(maps.Keys(stragglers)) {
		var names []string
		for _, a := range stragglers[provider] {
			names = append(names, nameWithHealth(a))
		}
		if provider == state.Target().Provider {
			provider = "an earlier mode of " + provider
		}
		warnings = append(warnings,
			fmt.Sprintf("still on %s, whose components stay until that changes: %s", provider, listAddons(names)))
	}
	return warnings
}

// oldSettingsWarnings names the Addons that a rollout of settings has ended without. They keep the objects that the
// earlier settings gave them, even those that have lost their consent.
func oldSettingsWarnings(state *rollout.State, users []rollout.Addon) []string {
	var names []string
	for _, a := range users {
		onProvider := len(a.Providers) > 0 && len(state.Stragglers([]rollout.Addon{a})) == 0
		behind := a.Applied != "" && !strings.HasPrefix(a.Applied, state.Current)
		if _, stuck := stuckHealths[a.Health]; onProvider && behind && stuck {
			names = append(names, nameWithHealth(a))
		}
	}
	if len(names) == 0 {
		return nil
	}
	return []string{"still on earlier settings, with the objects that those gave: " + listAddons(names)}
}
