package health

import (
	"maps"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"capstan.dev/capstan/internal/object"
)

// The Gateway API fixes how its kinds report, whoever implements it. So these rules hold under any provider that
// gives none of its own, such as one that was stored before there were rules.
const (
	// refused is true of a condition c that is False for a reason other than Pending.
	refused = `c.status == 'False' && c.?reason.orValue('') != 'Pending'`

	// ofParent is true of an entry p of a route's status that is about its parent r. Entries of removed parents linger.
	ofParent = `p.parentRef.name == r.name && (!has(p.parentRef.namespace) ||
		p.parentRef.namespace == r.?namespace.orValue(self.metadata.namespace))`

	listenerRefused = `self.status.?listeners.orValue([]).exists(l, l.conditions.exists(c,
		c.type in ['Accepted', 'ResolvedRefs', 'Programmed'] && ` + refused + `))`
	// A Gateway is created together with its certificate, so that is missing until it has been issued.
	awaitsCertificate = `self.status.?listeners.orValue([]).exists(l, l.conditions.exists(c,
		c.status == 'False' && c.?reason.orValue('') == 'InvalidCertificateRef'))`
)

var (
	classRule = Rule{
		Ready:  `self.status.conditions.exists(c, c.type == 'Accepted' && c.status == 'True')`,
		Failed: `self.status.conditions.exists(c, c.type == 'Accepted' && ` + refused + `)`,
	}
	// A gateway that lacks only an address is ready: its load balancer may never come.
	gatewayRule = Rule{
		Ready: `self.status.conditions.exists(c,
				c.type == 'Programmed' && (c.status == 'True' || c.?reason.orValue('') == 'AddressNotAssigned')) &&
			!self.status.conditions.exists(c, c.type == 'Accepted' && c.status == 'False') && !` + listenerRefused,
		Failed: `!` + awaitsCertificate + ` && (` + listenerRefused + ` ||
			self.status.conditions.exists(c, c.type in ['Accepted', 'Programmed'] && ` + refused + ` &&
				!(c.?reason.orValue('') in ['AddressNotAssigned', 'NoResources'])))`,
	}
	routeRule = Rule{
		Ready: `self.spec.parentRefs.all(r, self.status.parents.exists(p, ` + ofParent + ` &&
			p.conditions.exists(c, c.type == 'Accepted' && c.status == 'True')))`,
		Failed: `self.spec.parentRefs.exists(r, self.status.parents.exists(p, ` + ofParent + ` &&
			p.conditions.exists(c, c.type in ['Accepted', 'ResolvedRefs'] && ` + refused + `)))`,
	}
)

// Standard has the rules of the Gateway API alone.
var Standard = WithStandard(nil)

// WithStandard returns a provider's own rules, which may be nil, over those of the Gateway API.
func WithStandard(own Rules) Rules {
	all := Rules{}
	for kind, rule := range map[string]Rule{
		"GatewayClass": classRule, object.Gateway.Kind: gatewayRule, "ReferenceGrant": {Silent: true},
		"HTTPRoute": routeRule, "GRPCRoute": routeRule, "TLSRoute": routeRule, "TCPRoute": routeRule, "UDPRoute": routeRule,
	} {
		all[schema.GroupKind{Group: object.Gateway.Group, Kind: kind}] = rule
	}
	maps.Copy(all, own)
	return all
}
