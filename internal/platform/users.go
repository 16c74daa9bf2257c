package platform

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/capabilities"
	"capstan.dev/capstan/internal/engine/lifecycle"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/platform/rollout"
)

// User is an Addon that has asked for the capability in a deploy, or may have, or that runs where it is required.
type User struct {
	rollout.Addon
	// Object is nil if the Addon is Absent. Record is nil if that cannot be read or has not been restored.
	Object *v1alpha1.Addon
	Record *model.Record
}

// Complete reports whether both the Addon and its Record are there. Otherwise the user keeps all that it has.
func (u User) Complete() bool { return u.Object != nil && u.Record != nil }

// findUsers returns the capability's users, sorted by name. It is enough that either an Addon or its Record is there.
func (s *Subject) findUsers() []User {
	var remembered map[string]rollout.User
	if s.Stored != nil {
		remembered = s.Stored.Users
	}
	users := make([]User, 0, len(s.Addons))
	for key, addon := range s.Addons {
		r, problem := s.recordOf(addon)
		if r != nil {
			if rollout.Asks(r, s.Kind.Key) || r.Latest() != nil && s.mandated(addon) {
				users = append(users, s.recordedUser(addon, r))
			}
			continue
		}
		_, wasUser := remembered[key.String()]
		wasIntegrated := wasUser || s.reportsIntegration(addon)
		_, asks := s.requestOf(addon)
		unreadable := problem != "" && (wasIntegrated || asks)
		lost := wasIntegrated && addon.DeletionTimestamp == nil
		if unreadable || lost {
			users = append(users, s.unrecordedUser(key, addon, problem))
		}
	}
	for name := range remembered {
		key := rollout.KeyOf(name)
		if s.Addons[key] != nil {
			continue
		}
		if err := s.UnreadableRecords[key]; err != nil {
			users = append(users, s.unrecordedUser(key, nil, err.Error()))
		} else if r := s.Records[key]; r != nil && rollout.Asks(r, s.Kind.Key) {
			users = append(users, s.recordedUser(nil, r))
		}
	}
	slices.SortFunc(users, func(a, b User) int { return strings.Compare(a.Name, b.Name) })
	return users
}

// recordOf returns an Addon's Record. If there is one that cannot be trusted, it says why instead.
func (s *Snapshot) recordOf(addon *v1alpha1.Addon) (r *model.Record, problem string) {
	if why := unusableRecord(addon); why != "" {
		return nil, why
	}
	if err := s.UnreadableRecords[model.KeyOf(addon)]; err != nil {
		return nil, err.Error()
	}
	return s.Records[model.KeyOf(addon)], ""
}

// unusableRecord returns what an Addon's status says against its Record, or "".
func unusableRecord(addon *v1alpha1.Addon) string {
	ready := meta.FindStatusCondition(addon.Status.Conditions, v1alpha1.ConditionReady)
	if ready == nil || ready.Reason != string(v1alpha1.ReasonRecordUnusable) {
		return ""
	}
	return cmp.Or(ready.Message, ready.Reason)
}

// reportsIntegration tells whether an Addon's status says that it has the integration.
func (s *Subject) reportsIntegration(addon *v1alpha1.Addon) bool {
	state := addon.Status.Integrations[s.Kind.Key].State
	return state == v1alpha1.IntegrationApplied || state == v1alpha1.IntegrationIncomplete
}

// requestOf tells whether an Addon asks for the capability, and whether it requires it, by its own spec and the
// capability's.
func (s *Subject) requestOf(addon *v1alpha1.Addon) (required, asks bool) {
	stance, mandated := s.Kind.Stance(addon.Spec.Integrations), s.mandated(addon)
	return mandated || stance == capabilities.Required, mandated || stance.Asks()
}

func (s *Subject) recordedUser(addon *v1alpha1.Addon, r *model.Record) User {
	u := User{Addon: rollout.Observe(s.Kind.Key, addon, r), Object: addon, Record: r}
	if rollout.IntegrationOf(&r.Latest().Outline, s.Kind.Key) == nil {
		u.Applied = s.arrivedWithout(addon, r)
		u.Deployed = u.Applied
	} else if s.Verdicts != nil {
		u.Addon = u.Judged(s.Kind.Key, s.Verdicts(r.Key()))
	}
	u.Timeout = lifecycle.TimeoutOf(&r.Latest().Outline.Lifecycle)
	return u
}

// unrecordedUser describes a user that has no usable Record. It may be on any provider.
func (s *Subject) unrecordedUser(key model.Key, addon *v1alpha1.Addon, problem string) User {
	u := User{Object: addon, Addon: rollout.Addon{
		Name: key.String(), Health: rollout.Broken, Problem: cmp.Or(problem, "its record is missing"),
	}}
	if addon == nil {
		u.Health = rollout.Absent
	} else if addon.Spec.Suspend {
		u.Health = rollout.Suspended
	}
	if s.Stored != nil {
		u.Providers, u.Variants = []string{s.Stored.InEffect().Provider}, []model.Variant{s.Stored.InEffect().Variant()}
		for _, c := range s.Stored.Components {
			u.Providers = append(u.Providers, c.Provider)
		}
		u.Providers = slices.Compact(slices.Sorted(slices.Values(u.Providers)))
	}
	return u
}

// unrecordedUsers names the users that exist and have no usable Record.
func (s *Subject) unrecordedUsers() []string {
	var names []string
	for _, u := range s.Users {
		if u.Object != nil && u.Record == nil {
			names = append(names, u.Name)
		}
	}
	return names
}

// movingUsers returns the users that a rollout answers for: all but the components that it is going to retire.
func (s *Subject) movingUsers(state *rollout.State) []rollout.Addon {
	moving := make([]rollout.Addon, 0, len(s.Users))
	for _, u := range s.Users {
		if !s.isOutgoingComponent(state, u.Name) {
			moving = append(moving, u.Addon)
		}
	}
	return moving
}

// isOutgoingComponent reports whether an Addon, given as namespace/name, is a component of some provider of the
// capability, and not of the target.
func (s *Subject) isOutgoingComponent(state *rollout.State, addon string) bool {
	providers := s.managersOf(state, addon)
	return len(providers) > 0 && !slices.Contains(providers, state.Target().Provider)
}

// isOwnComponent reports whether any provider of the capability manages an Addon. state may be nil.
func (s *Subject) isOwnComponent(state *rollout.State, addon string) bool {
	return state != nil && len(s.managersOf(state, addon)) > 0
}

// managersOf lists the capability's providers that manage an Addon as their component.
func (s *Subject) managersOf(state *rollout.State, addon string) []string {
	key := rollout.KeyOf(addon)
	if key.Namespace != s.Namespace {
		return nil
	}
	var providers []string
	for _, c := range state.Components {
		if c.Name == key.Name && !c.Left {
			providers = append(providers, c.Provider)
		}
	}
	return providers
}
