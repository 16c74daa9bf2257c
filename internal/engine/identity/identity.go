// Package identity says as whom an Addon's objects are read and written: a ServiceAccount that the Addon names, the
// operator for an Addon of the platform, and otherwise a user that is the admin of the Addon's namespace alone.
package identity

import (
	"context"
	"fmt"
	"sync"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/cluster/kube"
	"capstan.dev/capstan/internal/model"
)

// Identity is an Addon's, for the length of one reconcile. It is safe for concurrent use.
type Identity struct {
	addon    model.Key
	operator *kube.Client
	// tenants is nil unless the Addon acts as its namespace's tenant, and that may be bound.
	tenants *Tenants

	mu     sync.Mutex
	client *kube.Client
	bound  bool
}

// Of returns the identity of an Addon, given the operator's client and namespace. A tenant is bound by tenants when
// its rights are first needed. If tenants is nil, as for a plan, nothing is written.
func Of(addon *v1alpha1.Addon, operator *kube.Client, namespace string, tenants *Tenants) *Identity {
	i := &Identity{addon: model.KeyOf(addon), operator: operator, client: operator}
	switch account := addon.Spec.ServiceAccountName; {
	case account != "":
		i.client = operator.As("system:serviceaccount:" + addon.Namespace + ":" + account)
	case addon.Namespace != namespace:
		i.client, i.tenants = operator.As(tenantUser(addon.Namespace)), tenants
	}
	return i
}

// Rights returns the clients for the Addon's objects.
func (i *Identity) Rights(ctx context.Context) (kube.Rights, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.tenants != nil && !i.bound {
		if err := i.tenants.bind(ctx, i.addon); err != nil {
			return kube.Rights{}, fmt.Errorf("make %s the admin of its namespace: %w", i.client.User(), err)
		}
		i.bound = true
	}
	return kube.Rights{Addon: i.client, Operator: i.operator}, nil
}

// KeepBound repairs a tenant's binding, even if nothing else needs the Addon's rights now. An error is left for
// whatever does need them to report.
func (i *Identity) KeepBound(ctx context.Context) {
	if i.tenants != nil && i.tenants.needsCheck(ctx, i.addon) {
		_, _ = i.Rights(ctx)
	}
}

// FallBack is for a plan. If the identity cannot act in a namespace, the caller's own rights take its place, and the
// user that it would have been is returned.
func (i *Identity) FallBack(ctx context.Context, namespace string, known *Abilities) (replaced string, err error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	user := i.client.User()
	if user == "" {
		return "", nil
	}
	if able, err := known.canAct(ctx, i.client, namespace); able || err != nil {
		return "", err
	}
	i.client = i.operator
	return user, nil
}

// Abilities remembers in which namespaces identities can act, for the length of one plan. The zero value knows of none.
type Abilities struct{ known sync.Map }

func (a *Abilities) canAct(ctx context.Context, identity *kube.Client, namespace string) (bool, error) {
	type question struct{ user, namespace string }
	ask := sync.OnceValues(func() (bool, error) { return canAct(ctx, identity, namespace) })
	answer, _ := a.known.LoadOrStore(question{identity.User(), namespace}, ask)
	return answer.(func() (bool, error))() //nolint:forcetypeassert // The map holds nothing else.
}
