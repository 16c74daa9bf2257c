package capabilities

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/fault"
)

type networkRequest struct {
	Policies []*policy `json:"policies"`
}

// policy holds the rules for some pods. A direction that is not nil isolates them in it.
type policy struct {
	ObjectName string            `json:"objectName"`
	Selector   map[string]string `json:"selector"`
	// WithoutLabel keeps an operand's policy off the pods of every Addon. Policies add up, so it would otherwise open a
	// neighbour's that have the same labels.
	WithoutLabel string `json:"withoutLabel,omitempty"`
	Ingress      []rule `json:"ingress,omitzero"`
	Egress       []rule `json:"egress,omitzero"`

	// unmarked says that no chart renders the pods, so that they lack the Addon's label, and that no policy for a
	// larger set covers them.
	unmarked bool
}

type rule struct {
	Origin string     `json:"origin"`
	Peers  []peer     `json:"peers"`
	Ports  []rulePort `json:"ports"`
}

type rulePort struct {
	Port     *intstr.IntOrString `json:"port,omitempty"`
	EndPort  int32               `json:"endPort,omitempty"`
	Protocol corev1.Protocol     `json:"protocol"`
}

// policyBuilder builds a networkRequest.
type policyBuilder struct {
	*resolver
	all []*policy
}

func (network) resolve(r *resolver, f field) document {
	r.needWorkloads(f)
	for name, declared := range sorted(r.requests.Network.Ingress) {
		r.target(f.at("ingress", name, "to"), declared.To)
	}
	p := &policyBuilder{resolver: r}
	whole := p.policyFor(r.addonLabel(), false)
	whole.Ingress, whole.Egress = []rule{}, []rule{}
	p.isolateOperands()
	p.addInbounds()
	p.addDeclaredEgress(f.at("egress"))
	p.addProvidedEgress()
	p.addBasics()
	p.addServerPolicies()
	p.addGatePolicies()
	r.reportWidening()
	return networkRequest{Policies: p.all}
}

func (p *policyBuilder) policyFor(selector map[string]string, unmarked bool) *policy {
	for _, existing := range p.all {
		if existing.WithoutLabel == "" && maps.Equal(existing.Selector, selector) {
			return existing
		}
	}
	added := &policy{ObjectName: p.objectName(labels.Set(selector).String()), Selector: selector, unmarked: unmarked}
	p.all = append(p.all, added)
	return added
}

// isolateOperands gives a policy to each operand whose pods lack the Addon's label.
func (p *policyBuilder) isolateOperands() {
	provider := p.platform.Offers[v1alpha1.KeyNetwork].Active
	for _, o := range p.app.operands {
		switch {
		case !o.unmarked:
		case slices.Contains(provider.Honours, "operands"):
			own := p.operandPolicy(o, nil)
			own.Ingress, own.Egress = []rule{}, []rule{}
		default:
			p.problems.add(operandsField.at(o.name), fault.Stall(v1alpha1.ReasonUnsupported,
				"provider %s cannot isolate pods by a selector alone; name an object that exists in podMetadata, "+
					"or have the platform team update the provider's definition", provider.Name))
		}
	}
}

// operandPolicy returns the policy for those of an unmarked operand's pods that a selector matches.
func (p *policyBuilder) operandPolicy(o *operand, selector map[string]string) *policy {
	selector = union(selector, o.Selector)
	for _, existing := range p.all {
		if existing.WithoutLabel != "" && maps.Equal(existing.Selector, selector) {
			return existing
		}
	}
	added := &policy{
		ObjectName: p.objectName("operands", labels.Set(selector).String()), Selector: selector,
		WithoutLabel: v1alpha1.LabelAddon, unmarked: maps.Equal(selector, o.Selector),
	}
	p.all = append(p.all, added)
	return added
}

// onlyUnmarkedOperands reports whether the policies of operands are all that a set of pods needs.
func (s podSet) onlyUnmarkedOperands() bool { return len(s.unmarked) > 0 && len(s.workloads) == 0 }

// ownSelector narrows a set of pods to the Addon's own, so that no policy isolates a neighbour's that have the
// same labels. It reports false, and leaves the selector as it is, if no chart renders the pods.
func (p *policyBuilder) ownSelector(pods podSet) (map[string]string, bool) {
	switch {
	case len(pods.workloads) == 0:
		return pods.selector, false
	case (pods.whole || pods.changing) && pods.workloads[0].own:
		return pods.workloads[0].exactSelector(), true
	default:
		return union(pods.selector, p.addonLabel()), true
	}
}

func (p *policyBuilder) addInbounds() {
	var isolated []map[string]string
	for _, in := range p.inbounds() {
		allowed := rule{Origin: in.origin, Peers: in.from, Ports: p.withTunnels(portsOf(in.target), in.from)}
		allow := func(to *policy) { to.Ingress = append(to.Ingress, allowed) }
		for _, o := range in.target.pods.unmarked {
			allow(p.operandPolicy(o, in.target.Selector))
		}
		if in.target.pods.onlyUnmarkedOperands() {
			continue
		}
		selector, marked := p.ownSelector(in.target.pods)
		if marked || in.declared {
			allow(p.policyFor(selector, !marked))
			if !marked && !slices.ContainsFunc(isolated, func(s map[string]string) bool { return maps.Equal(s, selector) }) {
				isolated = append(isolated, selector)
			}
			continue
		}
		// A NetworkPolicy that allows something denies all else to the pods that it selects. So a derived allowance
		// goes only to those unmarked pods that a declared rule, which comes earlier, has isolated already.
		for _, other := range isolated {
			if !labels.Conflicts(selector, other) {
				allow(p.policyFor(union(selector, other), true))
			}
		}
	}
}

// portsOf returns a target's port by number, unless only its name is the same in all of its pods.
func portsOf(t target) []rulePort {
	differs := func(w *Workload) bool { return !w.Hook && t.Port.in(w) != t.Port.Number }
	if t.Port.Number == 0 || slices.ContainsFunc(t.pods.workloads, differs) {
		return []rulePort{{Port: &t.Port.asked, Protocol: t.Port.protocol}}
	}
	return numbered(t.Port.protocol, t.Port.Number)
}

func numbered[N ~int32](protocol corev1.Protocol, numbers ...N) []rulePort {
	ports := []rulePort{}
	for _, number := range numbers {
		ports = append(ports, rulePort{Port: new(intstr.FromInt32(int32(number))), Protocol: protocol})
	}
	return ports
}

// withTunnels adds the ports at which traffic between two pods of the mesh really arrives.
func (p *policyBuilder) withTunnels(ports []rulePort, peers []peer) []rulePort {
	namesTCPPorts := len(ports) > 0 && ports[0].Port != nil && isTCP(ports[0].Protocol)
	anyMeshed := slices.ContainsFunc(peers, func(p peer) bool { return p.meshed })
	if !namesTCPPorts || !anyMeshed {
		return ports
	}
	return append(ports, numbered(corev1.ProtocolTCP, p.tunnelPorts()...)...)
}

func (p *policyBuilder) addDeclaredEgress(f field) {
	for name, declared := range sorted(p.requests.Network.Egress) {
		from := p.policiesOf(f.at(name, "from"), declared.From)
		protocol := corev1.Protocol(cmp.Or(declared.Protocol, v1alpha1.ProtocolTCP))
		ports := numbered(protocol, declared.Ports...)
		if len(ports) == 0 && declared.To.Builtin != v1alpha1.PeerAPIServer {
			ports = []rulePort{{Protocol: protocol}}
		}
		if to := p.resolvePeer(declared.To); len(to) > 0 {
			allowed := rule{Origin: f.at(name).origin(), Peers: to, Ports: p.withTunnels(ports, to)}
			for _, caller := range from {
				caller.Egress = append(caller.Egress, allowed)
			}
		}
	}
}

// policiesOf returns the policies of the pods that an egress rule is from.
func (p *policyBuilder) policiesOf(f field, from v1alpha1.Pods) []*policy {
	if from.Workload == "" && len(from.Selector) == 0 {
		return []*policy{p.all[0]}
	}
	pods := p.podsBehind(f, v1alpha1.Target{Pods: from})
	var policies []*policy
	if !pods.onlyUnmarkedOperands() {
		selector, marked := p.ownSelector(pods)
		policies = append(policies, p.policyFor(selector, !marked))
	}
	for _, o := range pods.unmarked {
		policies = append(policies, p.operandPolicy(o, pods.selector))
	}
	return policies
}

// addBasics gives every isolated pod of the app what all of them have: each other or their namespace, DNS, the
// egress that names no pods, and what the other integrations call.
func (p *policyBuilder) addBasics() {
	namespace := p.addon.TargetNamespace()
	local := rule{Origin: "network.sameNamespace", Peers: []peer{podPeer(namespace, nil, true)}, Ports: []rulePort{}}
	if p.requests.Network.SameNamespace == v1alpha1.AccessDeny {
		local.Peers = []peer{podPeer(namespace, p.addonLabel(), true)}
		for _, other := range p.all {
			if other.unmarked {
				local.Peers = append(local.Peers, podPeer(namespace, other.Selector, false))
			}
		}
	}
	egress := []rule{local, {Origin: "network", Peers: []peer{{Builtin: builtinDNS}}, Ports: []rulePort{}}}
	for _, out := range p.allowances().outbound {
		to := []peer{providerPeer(out.to)}
		egress = append(egress,
			rule{Origin: out.origin, Peers: to, Ports: p.withTunnels(numbered(corev1.ProtocolTCP, out.to.Ports...), to)})
	}
	egress = append(egress, p.issuerEgress()...)

	whole := p.all[0]
	whole.Ingress = slices.Concat([]rule{local}, whole.Ingress, p.probeRules())
	whole.Egress = slices.Concat(egress, whole.Egress)
	for _, other := range p.all {
		if other.unmarked && other.Ingress != nil {
			other.Ingress = slices.Insert(other.Ingress, 0, local)
		}
		if other.unmarked && other.Egress != nil {
			other.Egress = slices.Concat(whole.Egress, other.Egress)
		}
	}
}
