package access

import (
	"k8s.io/apimachinery/pkg/labels"

	"capstan.dev/capstan/apis/v1alpha1"
)

// These are the parts of the requests in schemas/provider_capabilities.cue that bear on access.

type networkRequest struct {
	Policies []policy `json:"policies"`
}

// policy isolates some pods in each direction that is not nil.
type policy struct {
	Selector     labels.Set `json:"selector"`
	WithoutLabel string     `json:"withoutLabel"`
	Ingress      []rule     `json:"ingress"`
	Egress       []rule     `json:"egress"`
}

func (p policy) selects(some *pods) bool {
	return some.match(p.Selector) && !some.labels.Has(p.WithoutLabel)
}

type rule struct {
	// Origin is the field that the rule follows from.
	Origin string `json:"origin"`
	// Peers is empty for a rule that admits everyone.
	Peers []peer `json:"peers"`
	Ports Ports  `json:"ports"`

	// tunnels says that it lets a mesh's proxies call each other, whatever port the call is for.
	tunnels bool
}

type peer struct {
	Namespace string     `json:"namespace"`
	Selector  labels.Set `json:"selector"`
	CIDR      string     `json:"cidr"`
	Except    []string   `json:"except"`
	Builtin   PartyKind  `json:"builtin"`
}

func (p peer) selects(other *pods) bool {
	return p.Namespace == other.namespace && other.match(p.Selector)
}

func (p peer) party() Party {
	switch {
	case p.Builtin != "":
		return Party{Kind: p.Builtin}
	case p.CIDR != "":
		return Party{Kind: Addresses, CIDR: p.CIDR, ExceptCIDRs: p.Except}
	}
	return Party{Kind: OfNamespace, Namespace: p.Namespace, Selector: p.Selector}
}

type meshRequest struct {
	MTLS          v1alpha1.MTLSMode `json:"mtls"`
	Restricted    bool              `json:"restricted"`
	SameNamespace bool              `json:"sameNamespace"`
	Workloads     []meshWorkload    `json:"workloads"`
	TunnelPorts   []int32           `json:"tunnelPorts"`
}

type meshWorkload struct {
	ID       string     `json:"id"`
	Selector labels.Set `json:"selector"`
	Ports    []struct {
		Number        int32    `json:"number"`
		Plaintext     bool     `json:"plaintext"`
		Namespaces    []string `json:"namespaces"`
		SameNamespace bool     `json:"sameNamespace"`
	} `json:"ports"`
}

type routingRequest struct {
	Routes map[string]Route `json:"routes"`
}

type ssoRequest struct {
	Gates map[string]struct {
		// Fence closes the port behind the gate, for an Addon that is not isolated.
		Fence *policy `json:"fence"`
	} `json:"gates"`
}
