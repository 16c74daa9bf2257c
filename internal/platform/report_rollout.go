package platform

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/fault"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/phrase"
	"capstan.dev/capstan/internal/platform/rollout"
)

// rolloutVerdict says what a rollout is waiting for, and stalls if components have kept it waiting for too long.
func (d *Decision) rolloutVerdict(o Outcome) *fault.Error {
	cause := d.rolloutProgress(o)
	if cause.Class == fault.Waiting && d.overdue {
		return fault.Stall(v1alpha1.ReasonSwapHalted,
			"moving to %s has halted, because its components take too long; it goes on once they finish: %s",
			d.State.Destination(), cause)
	}
	return cause
}

func (d *Decision) rolloutProgress(o Outcome) *fault.Error {
	state := d.State
	switch d.wait.For {
	case rollout.Installing:
		return fault.Of(d.evaluation.Readiness.Err)
	case rollout.Halted:
		var lines []string
		for _, a := range d.wait.Addons {
			lines = append(lines, fmt.Sprintf("Addon %s: %s", a.Name, phrase.Shorten(a.Problem, MaxNote)))
		}
		return fault.Stall(v1alpha1.ReasonSwapHalted,
			"moving to %s has halted, because these were healthy and no longer are; "+
				"fix or suspend them to go on, or undo the change: %s",
			state.Destination(), phrase.Clauses(lines, MaxListed))
	case rollout.Paused:
		return fault.Wait(v1alpha1.ReasonSwapPaused, "moving to %s is paused; unset spec.swap.paused to go on",
			state.Destination())
	case rollout.Unretired:
		return d.awaitingRetirement(o.Addresses)
	case rollout.WarmingUp:
		return fault.Wait(v1alpha1.ReasonSwapping,
			"%[1]s still serves every Addon while %[2]s warms up; this ends by itself, or when spec.swap.retire is %[1]s",
			state.Leaving().Provider, state.Target().Provider)
	case rollout.Settling:
		waiting := "moving to %s; its gateways have %s to load the routes"
		if state.Kind().InjectsProxy {
			waiting = "moving to %s; the pods that were replaced have %s to drain"
		}
		return fault.Wait(v1alpha1.ReasonSwapping, waiting, state.Destination(), d.evaluation.Target.Settle)
	case rollout.Retiring:
		if stuck := d.stuckComponents(); len(stuck) > 0 {
			return fault.Stall(v1alpha1.ReasonComponentFailed, "a component cannot be uninstalled: %s",
				phrase.Clauses(stuck, MaxListed))
		}
		return fault.Wait(v1alpha1.ReasonSwapping, "%s", d.retirementProgress(o))
	default:
		return d.awaitingBatch()
	}
}

// awaitingBatch names the Addons that are moving.
func (d *Decision) awaitingBatch() *fault.Error {
	var names []string
	for _, a := range d.wait.Addons {
		if a.Unconfirmed() != "" {
			names = append(names, a.Name+" (its integration is not confirmed yet)")
		} else {
			names = append(names, nameWithHealth(a))
		}
	}
	doing := "moving to " + d.State.Destination()
	switch d.State.Swap.Phase {
	case v1alpha1.SwapRelaxing:
		doing = "allowing plaintext before " + doing
	case v1alpha1.SwapTightening:
		doing = "restoring mTLS under " + d.State.Target().Provider
		if !d.State.Swap.Relax {
			doing = "ending plaintext for the Addons that have joined"
		}
	case v1alpha1.SwapRetiring:
		doing = "removing what is left of the old provider"
	}
	return fault.Wait(v1alpha1.ReasonSwapping, "%s; waiting for %s", doing, listAddons(names))
}

// awaitingRetirement says whether DNS can move, and where to. It claims only what the Records and the gateways tell.
func (d *Decision) awaitingRetirement(gateways []v1alpha1.GatewayAddress) *fault.Error {
	from, to := d.State.Leaving().Provider, d.State.Target().Provider
	var doubts, addresses []string
	serving := "both " + from + " and " + to + " serve"
	if err := d.evaluation.Readiness.Err; err != nil {
		doubts = append(doubts, phrase.Shorten(err.Error(), MaxNote))
	}
	for _, a := range d.subject.movingUsers(d.State) {
		switch {
		case a.Health == rollout.Deleting:
		case slices.Contains(a.Providers, from):
			doubts = append(doubts, fmt.Sprintf("Addon %s has no route on %s", nameWithHealth(a), to))
		case a.Verdict.Doubt() != "":
			doubts = append(doubts, fmt.Sprintf("Addon %s: %s", a.Name, phrase.Shorten(a.Verdict.Doubt(), MaxNote)))
		case a.Verdict.All.Message != "":
			serving = "only " + to + " serves"
		}
	}
	for _, g := range gateways {
		if g.Provider == to {
			addresses = append(addresses, g.Gateway+" is at "+g.Address)
		}
	}
	next := "point DNS at " + to
	if len(addresses) > 0 {
		next += " (" + strings.Join(addresses, ", ") + ")"
	}
	next += ", then set spec.swap.retire to " + from
	if len(doubts) > 0 {
		return fault.Wait(v1alpha1.ReasonAwaitingRetirement, "leave DNS as it is for now: %s. Once that is fixed, %s",
			phrase.Clauses(doubts, MaxListed), next)
	}
	return fault.Wait(v1alpha1.ReasonAwaitingRetirement, "%s every route; %s", serving, next)
}

// retirementProgress says what the removal of components is waiting for.
func (d *Decision) retirementProgress(o Outcome) string {
	if len(o.Draining) > 0 {
		return "waiting for the provider to let go of " + phrase.List(o.Draining, MaxListed)
	}
	return "uninstalling the components " + phrase.List(d.Retire, MaxListed)
}

// stuckComponents says why those of the retiring components that are stalled do not go.
func (d *Decision) stuckComponents() []string {
	var lines []string
	for _, name := range d.Retire {
		live := d.subject.liveComponent(name)
		if live == nil || live.DeletionTimestamp == nil {
			continue
		}
		stalled := meta.FindStatusCondition(live.Status.Conditions, v1alpha1.ConditionStalled)
		if stalled != nil && stalled.ObservedGeneration == live.Generation {
			lines = append(lines, fmt.Sprintf("Addon %s: %s", model.KeyOf(live), phrase.Shorten(stalled.Message, MaxNote)))
		}
	}
	return lines
}
