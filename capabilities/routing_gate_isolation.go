package capabilities

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"capstan.dev/capstan/apis/v1alpha1"
)

// The port behind a gate is closed in one of two ways. An Addon that asks for network has it taken out of what its
// namespace may call, in the network and in the mesh. Any other gets a fence.

// fence is a NetworkPolicy for the pods behind a gate, which the SSO provider makes with it. A rule with no peers
// admits everyone.
type fence struct {
	Selector map[string]string `json:"selector"`
	// WithoutLabel is as in policy.
	WithoutLabel string `json:"withoutLabel,omitempty"`
	Ingress      []rule `json:"ingress"`
}

// FencesGates reports whether the Addon has gates, and no isolation of its own on a platform that could give it some.
// Contents must then have the namespace's Policies.
func (b *Binding) FencesGates() bool {
	_, enforced := b.platform.Offers[v1alpha1.KeyNetwork]
	return enforced && !b.admitted[v1alpha1.KeyNetwork] && b.HasGates()
}

// fenceOf closes the port behind a gate and leaves the pods' other ports as they are. It returns nil for no fence.
func (r *resolver) fenceOf(g guardedPort, all []guardedPort) *fence {
	if !r.FencesGates() || !g.known() {
		return nil
	}
	f, ports := &fence{Selector: g.target.Selector}, numbered(corev1.ProtocolTCP, g.numbers...)
	r.keepOffNeighbours(f, g.target.pods)
	tunnelled := &policyBuilder{resolver: r}
	for _, in := range r.callersOf(g) {
		f.Ingress = append(f.Ingress, rule{Origin: in.origin, Peers: in.from, Ports: tunnelled.withTunnels(ports, in.from)})
	}
	f.Ingress = append(f.Ingress, r.probeRules()...)
	// Policies add up, so whatever more this one allowed would undo what another has closed.
	if len(r.otherPolicies(g)) > 0 {
		return f
	}
	own := rule{Origin: g.field().origin(), Ports: ports}
	for _, w := range r.app.Workloads {
		if len(w.Selector) > 0 {
			own.Peers = append(own.Peers, podPeer(r.addon.TargetNamespace(), w.Selector, true))
		}
	}
	if len(own.Peers) > 0 {
		f.Ingress = append(f.Ingress, own)
	}
	samePods := slices.DeleteFunc(slices.Clone(all), func(other guardedPort) bool {
		return !g.sharesPods(other.target.pods)
	})
	f.Ingress = append(f.Ingress, rule{Origin: own.Origin, Peers: []peer{}, Ports: allPortsBut(numbersBehind(samePods))})
	return f
}

func numbersBehind(gates []guardedPort) (numbers []int32) {
	for _, g := range gates {
		for _, n := range g.numbers {
			numbers = withSorted(numbers, n)
		}
	}
	return numbers
}

func behindAGate(gates []guardedPort, workloadID string, number int32) bool {
	return slices.ContainsFunc(gates, func(g guardedPort) bool { return g.covers(workloadID, number) })
}

// gatewaysOf returns the pods that call a gate.
func (b *Binding) gatewaysOf(g Gate) []peer {
	gateway, _ := b.routingSettings().locate(b.addon.Name, b.requests.Routing.Routes[g.Route])
	return b.callers(v1alpha1.KeyRouting, gateway)
}

// addGatePolicies lets each gate be called by its gateway and call the issuer, and keeps the namespace from the ports
// behind them. A gate is one of the app's pods, so it has all that those have in common.
func (p *policyBuilder) addGatePolicies() {
	gates := p.guardedPorts()
	if len(gates) == 0 {
		return
	}
	if p.requests.Network.SameNamespace != v1alpha1.AccessDeny {
		p.closeToNamespace(gates)
	}
	for _, g := range gates {
		own, origin := p.policyFor(p.gatePodLabels(g.Gate), false), g.field().origin()
		if from := p.gatewaysOf(g.Gate); len(from) > 0 {
			ports := p.withTunnels(numbered(corev1.ProtocolTCP, gatePort), from)
			own.Ingress = []rule{{Origin: "routing.routes." + g.Route, Peers: from, Ports: ports}}
		}
		if len(g.target.Selector) > 0 {
			app := []peer{podPeer(p.addon.TargetNamespace(), g.target.Selector, true)}
			own.Egress = []rule{{Origin: origin, Peers: app, Ports: p.withTunnels(portsOf(g.target), app)}}
		}
		for _, out := range p.callsToIssuer(origin) {
			to := []peer{providerPeer(out.to)}
			ports := p.withTunnels(numbered(corev1.ProtocolTCP, out.to.Ports...), to)
			own.Egress = append(own.Egress, rule{Origin: origin, Peers: to, Ports: ports})
		}
		own.Egress = append(own.Egress, p.issuerPeerEgress(origin)...)
	}
}

// closeToNamespace narrows the rules that admit the whole namespace to every port. The app's own pods keep them all.
func (p *policyBuilder) closeToNamespace(gates []guardedPort) {
	const origin = "network.sameNamespace"
	namespace, closed := p.addon.TargetNamespace(), numbersBehind(gates)
	own := rule{Origin: origin, Peers: []peer{podPeer(namespace, p.addonLabel(), true)}, Ports: []rulePort{}}
	for _, other := range p.all {
		if other.unmarked {
			own.Peers = append(own.Peers, podPeer(namespace, other.Selector, false))
		}
	}
	for _, policy := range p.all {
		if at := slices.IndexFunc(policy.Ingress, func(r rule) bool { return r.Origin == origin }); at >= 0 {
			policy.Ingress[at].Ports = allPortsBut(closed)
			policy.Ingress = slices.Insert(policy.Ingress, at, own)
		}
	}
	// Another workload may serve something else at the same number.
	for _, w := range p.app.Workloads {
		open := slices.DeleteFunc(slices.Clone(closed), func(n int32) bool {
			listed := slices.ContainsFunc(w.ports, func(port corev1.ContainerPort) bool { return port.ContainerPort == n })
			return !listed || behindAGate(gates, w.ID, n)
		})
		if len(open) > 0 {
			policy := p.policyFor(w.exactSelector(), false)
			policy.Ingress = append(policy.Ingress, rule{
				Origin: origin, Peers: []peer{podPeer(namespace, nil, true)}, Ports: numbered(corev1.ProtocolTCP, open...),
			})
		}
	}
}

// meshGates puts each gate into the mesh as one of the app's workloads. The namespace is then admitted port by port,
// and not to those behind a gate.
func (r *resolver) meshGates(request *meshRequest) {
	gates := r.guardedPorts()
	if len(gates) == 0 {
		return
	}
	namespace, portByPort := r.addon.TargetNamespace(), request.Restricted && request.SameNamespace
	request.SameNamespace = request.SameNamespace && !portByPort
	for _, w := range request.Workloads {
		for _, port := range w.Ports {
			if behindAGate(gates, w.ID, port.Number) {
				port.Namespaces = r.namespacesBehind(gates, w.ID, port.Number)
			} else if portByPort && port.Plaintext {
				port.SameNamespace = true
			} else if portByPort {
				port.Namespaces = withSorted(port.Namespaces, namespace)
			}
		}
	}
	for _, g := range gates {
		port := &meshPort{
			ObjectName: r.objectName("gate port", g.Name), Number: gatePort, Name: "http", Declared: true,
			Namespaces: []string{},
		}
		for _, gateway := range r.gatewaysOf(g.Gate) {
			if gateway.meshed {
				port.Namespaces = withSorted(port.Namespaces, gateway.Namespace)
			} else {
				port.Plaintext = true
			}
		}
		port.SameNamespace = portByPort && port.Plaintext
		request.ServiceAccounts = withSorted(request.ServiceAccounts, g.Name)
		request.Workloads = append(request.Workloads, meshWorkload{
			ID: g.WorkloadID(), ObjectName: r.objectName("gate", g.Name), Selector: r.gatePodLabels(g.Gate),
			Ports: []*meshPort{port},
		})
	}
}

// namespacesBehind lists those whose meshed pods the Addon itself lets call a port behind a gate. The gate is admitted
// by its ServiceAccount.
func (r *resolver) namespacesBehind(gates []guardedPort, workloadID string, number int32) []string {
	namespaces := []string{}
	at := slices.IndexFunc(gates, func(g guardedPort) bool { return g.covers(workloadID, number) })
	for _, in := range r.callersOf(gates[at]) {
		for _, caller := range in.from {
			if caller.meshed && !in.fromGate {
				namespaces = withSorted(namespaces, caller.Namespace)
			}
		}
	}
	return namespaces
}
