package capability

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/rollout"
)

// user is an Addon whose Record has an integration with the capability. Its object and record are shared.
type user struct {
	rollout.Addon
	object *v1alpha1.Addon
	record *model.Record
}

// findUsers returns the capability's users, sorted by name. A Record whose Addon is gone does not count.
func (p *pass) findUsers(ctx context.Context) ([]user, error) {
	var users []user
	for _, r := range p.Records.List() {
		if !rollout.Asks(r, p.kind.Key) {
			continue
		}
		addon, err := p.addon(ctx, r.Key())
		if err != nil {
			return nil, err
		}
		if addon != nil {
			users = append(users, user{Addon: rollout.Observe(p.kind.Key, addon, r), object: addon, record: r})
		}
	}
	slices.SortFunc(users, func(a, b user) int { return strings.Compare(a.Name, b.Name) })
	return users, nil
}

// addon returns an Addon from the cache, or nil. It is shared: do not change it.
func (r *reconciler) addon(ctx context.Context, key model.Key) (*v1alpha1.Addon, error) {
	addon := &v1alpha1.Addon{}
	if err := r.cache.Get(ctx, key, addon, client.UnsafeDisableDeepCopy); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return addon, nil
}

// movers returns the users that a rollout answers for: all but the components that it is going to retire.
func (p *pass) movers(state *rollout.State) []rollout.Addon {
	movers := make([]rollout.Addon, 0, len(p.users))
	for _, u := range p.users {
		if !p.outgoing(state, u) {
			movers = append(movers, u.Addon)
		}
	}
	return movers
}

// outgoing reports whether a user is a component of another provider than the target.
func (p *pass) outgoing(state *rollout.State, u user) bool {
	providers := p.installers(state, u)
	return len(providers) > 0 && !slices.Contains(providers, state.Target().Provider)
}

// installers lists the capability's providers that manage a user as their component.
func (p *pass) installers(state *rollout.State, u user) []string {
	if u.object.Namespace != p.Namespace {
		return nil
	}
	var providers []string
	for _, c := range state.Components {
		if c.Name == u.object.Name && !c.Left {
			providers = append(providers, c.Provider)
		}
	}
	return providers
}

// shares collects the users' input to a revision's Aggregate. That of an Addon that has yet to move is forecast,
// so that a new provider knows every exclusion from its first moment.
func (p *pass) shares(revision *model.Revision) []json.RawMessage {
	var shares []json.RawMessage
	for _, u := range p.users {
		var share json.RawMessage
		for _, snapshot := range u.record.Snapshots() {
			if i := rollout.IntegrationOf(&snapshot.Outline, p.kind.Key); i != nil && i.Shares[revision.Provider] != nil {
				share = i.Shares[revision.Provider]
			}
		}
		if f := p.forecasts[move{u.Name, revision.ID}]; f.Share != nil {
			share = f.Share
		}
		if share != nil {
			shares = append(shares, share)
		}
	}
	return shares
}
