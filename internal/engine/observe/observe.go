// Package observe compares an inventory with the cluster: what may have drifted, and what is not healthy.
// While nothing has changed, it makes no request.
package observe

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/cluster/health"
	"capstan.dev/capstan/internal/cluster/kube"
	"capstan.dev/capstan/internal/cluster/watch"
	"capstan.dev/capstan/internal/engine/lifecycle"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/worker"
)

// Observation is the state of an inventory.
type Observation struct {
	// Suspects may differ from what was written. Only a plan can tell.
	Suspects []model.Entry
	// Unhealthy lists what is not healthy, sorted.
	Unhealthy []UnhealthyObject
}

// UnhealthyObject is an object that is not healthy.
type UnhealthyObject struct {
	model.Entry
	model.Health
	// ByProvider says that a provider's rule judged it.
	ByProvider bool
}

// Broken reports whether an object has given up on becoming healthy.
func (o Observation) Broken() bool {
	return slices.ContainsFunc(o.Unhealthy, func(a UnhealthyObject) bool { return a.State == model.Broken })
}

// BrokenForGood is Broken, less what providers' rules call failed. A provider's objects are written together, and
// controllers refuse some until they have seen the others.
func (o Observation) BrokenForGood() bool {
	return slices.ContainsFunc(o.Unhealthy, func(a UnhealthyObject) bool {
		return a.State == model.Broken && !a.ByProvider
	})
}

// shown is how many ailments are described.
const shown = 10

// Describe says what is not healthy and why.
func (o Observation) Describe() string {
	var lines []string
	for _, a := range o.Unhealthy[:min(len(o.Unhealthy), shown)] {
		lines = append(lines, fmt.Sprintf("%s (%s)", a.Ref, a.Message))
	}
	if len(o.Unhealthy) > shown {
		lines = append(lines, fmt.Sprintf("and %d more", len(o.Unhealthy)-shown))
	}
	return strings.Join(lines, ", ")
}

// Observer looks at the objects of one Addon.
type Observer struct {
	Watcher *watch.Watcher
	// Client reads what the Watcher does not know. It has the operator's rights, as the Watcher has: only objects
	// that the Addon was allowed to write are ever looked at.
	Client *kube.Client
	// Redact masks the Addon's secrets. A custom object's controller may quote its spec when it complains.
	Redact func(ctx context.Context, text string) string

	// Policy has the health rules of the Addon and its package, which run in Pool. Provided has those of a
	// component's providers.
	Policy     *lifecycle.Policy
	Pool       *worker.Pool
	Provided   health.Rules
	Judgements Judgements

	// runaways says which limit each rule has passed that killed its worker.
	runaways map[v1alpha1.HealthRule]string
}

func observed(e model.Entry) bool { return e.UID != "" && !e.Borrowed && e.Role != model.RoleHook }

// Kinds lists those that Observe looks at for any of some Records, in no order.
func Kinds(records []*model.Record) []schema.GroupKind {
	kinds := sets.New[schema.GroupKind]()
	for _, r := range records {
		for _, entry := range r.Inventory {
			if observed(entry) {
				kinds.Insert(entry.GroupKind())
			}
		}
	}
	return kinds.UnsortedList()
}

// Observe looks at every object that was written for a Record, and has the Addon woken when one changes.
func (o *Observer) Observe(ctx context.Context, r *model.Record) (Observation, error) {
	var seen Observation
	owner := lifecycle.OwnerOf(r)
	for _, entry := range r.Inventory {
		if !observed(entry) {
			continue
		}
		live, exists, err := o.summary(ctx, r.Key(), entry)
		if err != nil {
			return seen, fmt.Errorf("read %s: %w", entry.Ref, err)
		}
		if entry.Transient && (!exists || live.Deleting) || entry.Role == model.RolePods && !exists {
			continue
		}
		ours := exists && (entry.Role == model.RolePods || owner.Standing(live.Ownership(), entry) == lifecycle.Owned)
		if (!ours || !live.Intact(entry)) && entry.Drift != v1alpha1.DriftIgnore {
			seen.Suspects = append(seen.Suspects, entry)
		}
		if !ours || entry.Role == model.RoleIntegration { // An integration's health is not the app's.
			continue
		}
		provided := o.Provided[entry.GroupKind()]
		j, err := o.judge(ctx, r.Key(), entry, live, provided)
		if err != nil {
			return seen, fmt.Errorf("judge %s: %w", entry.Ref, err)
		}
		byProvider := provided.Judges() && !j.own
		if optional := byProvider && provided.Silent && j.State == model.Unconfirmed; j.State != model.Healthy && !optional {
			seen.Unhealthy = append(seen.Unhealthy, UnhealthyObject{Entry: entry, Health: j.Health, ByProvider: byProvider})
		}
	}
	slices.SortFunc(seen.Unhealthy, func(a, b UnhealthyObject) int { return a.Compare(b.Ref) })
	seen.Unhealthy = slices.CompactFunc(seen.Unhealthy, func(a, b UnhealthyObject) bool { return a.Ref == b.Ref })
	return seen, nil
}

func (o *Observer) summary(ctx context.Context, addon model.Key, entry model.Entry) (model.Summary, bool, error) {
	if summary, ok := o.Watcher.Summary(ctx, addon, entry.Ref); ok {
		return summary, true, nil
	}
	for {
		live, err := o.Client.Get(ctx, entry.Ref, entry.Version)
		if err != nil {
			return model.Summary{}, false, err
		}
		// If no Summary will come for it, it has to be followed, and then read again so that nothing is missed.
		if (live == nil || !watch.Summarized(live)) && o.Watcher.Follow(ctx, addon, entry.Ref) {
			continue
		}
		if live == nil {
			return model.Summary{}, false, nil
		}
		return watch.Summarize(live), true, nil
	}
}
