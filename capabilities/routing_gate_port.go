package capabilities

import (
	"fmt"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"capstan.dev/capstan/apis/v1alpha1"
)

// The app believes the headers that its gate sets, so nobody else may reach the port behind it. This file finds that
// port, and says where it cannot be closed. routing_gate_isolation.go closes it.

// guardedPort is a gate, and what lies behind it.
type guardedPort struct {
	Gate
	target target
	// numbers are those of the pods' port, sorted. There are none if only its name is known.
	numbers []int32
}

// guardedPorts resolves the gates' targets. What is wrong with one is reported with its route.
func (r *resolver) guardedPorts() []guardedPort {
	var all []guardedPort
	scratch := &resolver{Binding: r.Binding, app: r.app}
	for _, g := range r.gates() {
		route := r.requests.Routing.Routes[g.Route]
		if to, found := scratch.endpoint("", v1alpha1.Target{Service: route.Service, Port: route.Port}); found {
			all = append(all, guardedPort{Gate: g, target: to, numbers: numbersOf(to)})
		}
	}
	return all
}

// Gates lists those that the SSO provider is asked to make for an app.
func (b *Binding) Gates(app *App) []Gate {
	var gates []Gate
	for _, g := range (&resolver{Binding: b, app: app}).guardedPorts() {
		gates = append(gates, g.Gate)
	}
	return gates
}

func numbersOf(t target) []int32 {
	numbers := []int32{t.Port.Number}
	for _, w := range t.pods.workloads {
		numbers = withSorted(numbers, t.Port.in(w))
	}
	return slices.DeleteFunc(numbers, func(n int32) bool { return n == 0 })
}

// known reports whether a policy can name the pods and their port.
func (g guardedPort) known() bool { return len(g.target.Selector) > 0 && len(g.numbers) > 0 }

// covers reports whether a port of one of the app's workloads lies behind the gate.
func (g guardedPort) covers(workloadID string, number int32) bool {
	return slices.ContainsFunc(g.target.pods.workloads, func(w *Workload) bool {
		return w.ID == workloadID && g.target.Port.in(w) == number
	})
}

// sharesPods reports whether some pods may be among those behind the gate.
func (g guardedPort) sharesPods(other podSet) bool {
	if len(g.target.pods.workloads) == 0 || len(other.workloads) == 0 {
		return !labels.Conflicts(g.target.Selector, other.selector)
	}
	return slices.ContainsFunc(other.workloads, func(w *Workload) bool {
		return slices.Contains(g.target.pods.workloads, w)
	})
}

// callersOf lists what the Addon's integrations allow at the port behind a gate, that gate included.
func (r *resolver) callersOf(g guardedPort) []resolvedInbound {
	return slices.DeleteFunc(r.inbounds(), func(in resolvedInbound) bool {
		samePort := slices.ContainsFunc(numbersOf(in.target), func(n int32) bool { return slices.Contains(g.numbers, n) })
		return !samePort || !isTCP(in.target.Port.protocol) || !g.sharesPods(in.target.pods)
	})
}

// otherPolicies lists the NetworkPolicies that are not Capstan's, and govern what comes in to the pods behind a gate.
func (r *resolver) otherPolicies(g guardedPort) []*networkingv1.NetworkPolicy {
	pods := []labels.Set{g.target.Selector}
	if behind := g.target.pods.workloads; len(behind) > 0 {
		pods = nil
		for _, w := range behind {
			pods = append(pods, union(w.labels, w.Marks))
		}
	}
	all := slices.Concat(r.app.policies, r.app.contents.Policies)
	return slices.DeleteFunc(all, func(p *networkingv1.NetworkPolicy) bool {
		selector, err := metav1.LabelSelectorAsSelector(&p.Spec.PodSelector)
		selected := func(set labels.Set) bool { return selector.Matches(set) }
		return err != nil || !governs(p, networkingv1.PolicyTypeIngress) || !slices.ContainsFunc(pods, selected)
	})
}

// openedBy reports whether a rule of a NetworkPolicy covers the port behind the gate.
func (g guardedPort) openedBy(in networkingv1.NetworkPolicyIngressRule) bool {
	return len(in.Ports) == 0 || slices.ContainsFunc(in.Ports, func(p networkingv1.NetworkPolicyPort) bool {
		switch {
		case p.Protocol != nil && !isTCP(*p.Protocol):
			return false
		case p.Port == nil:
			return true
		case p.Port.Type == intstr.String:
			return p.Port.StrVal == g.target.Port.Name
		}
		last := p.Port.IntVal
		if p.EndPort != nil {
			last = *p.EndPort
		}
		return slices.ContainsFunc(g.numbers, func(n int32) bool { return p.Port.IntVal <= n && n <= last })
	})
}

// reportWaysRound warns of each caller that can reach an app without passing its gate.
func (r *resolver) reportWaysRound() {
	for _, g := range r.guardedPorts() {
		for _, way := range r.waysRound(g) {
			r.warnings = append(r.warnings, fmt.Sprintf("routes.%s: the gate can be bypassed, %s", g.Route, way))
		}
	}
}

func (r *resolver) waysRound(g guardedPort) []string {
	service := g.target.Service.Name
	switch _, enforced := r.platform.Offers[v1alpha1.KeyNetwork]; {
	case !enforced:
		return []string{fmt.Sprintf("because the platform has no %s, so nothing keeps other pods from calling Service %s",
			networkKind.Kind, service)}
	case slices.ContainsFunc(g.target.pods.workloads, func(w *Workload) bool { return w.hostNetwork }):
		return []string{fmt.Sprintf("because the pods behind Service %s use the node's network, which no NetworkPolicy "+
			"covers; turn hostNetwork off", service)}
	case !g.known():
		return []string{fmt.Sprintf("because no NetworkPolicy can name the pods and the port behind Service %s; "+
			"give it a selector, and a targetPort that is a number", service)}
	case r.admitted[v1alpha1.KeyNetwork] && len(g.target.pods.workloads)+len(g.target.pods.unmarked) == 0:
		return []string{fmt.Sprintf("because the network integration does not cover the pods behind Service %s; "+
			"declare them as operands", service)}
	}
	var ways, others []string
	for _, in := range r.callersOf(g) {
		if !in.fromGate {
			others = append(others, in.origin)
		}
	}
	if len(others) > 0 {
		ways = append(ways, fmt.Sprintf("by the callers of %s, who may use the same port; give them another",
			strings.Join(others, " and ")))
	}
	for _, p := range r.otherPolicies(g) {
		if slices.ContainsFunc(p.Spec.Ingress, g.openedBy) {
			ways = append(ways, fmt.Sprintf("by whomever NetworkPolicy %s admits to the same port; narrow or remove it", p.Name))
		}
	}
	// A fence has one selector, which then asks for the Addon's label.
	if pods := g.target.pods; r.FencesGates() && r.labelsPods() && len(pods.workloads) > 0 && len(pods.unmarked) > 0 {
		ways = append(ways, fmt.Sprintf("at the pods of operand %s; ask for network, or give it a podMetadata",
			pods.unmarked[0].name))
	}
	if r.tunnelPassesGate(g) {
		ways = append(ways, "by other pods of the mesh, whose proxies all call one port; "+
			"ask for network under a Strict mesh, and give the app a ServiceAccount of its own")
	}
	return ways
}

// tunnelPassesGate reports whether a mesh carries calls past NetworkPolicies, and cannot itself tell the gate from the
// app's neighbours.
func (r *resolver) tunnelPassesGate(g guardedPort) bool {
	if len(r.tunnelPorts()) == 0 {
		return false
	}
	strict := factsOf[MeshFacts](r.Binding, v1alpha1.KeyMesh).MTLS == v1alpha1.MTLSStrict &&
		!r.platform.Offers[v1alpha1.KeyMesh].Relaxed
	sharesIdentity := slices.ContainsFunc(r.app.Workloads, func(w *Workload) bool { return w.ServiceAccount == "default" })
	return len(g.target.pods.workloads) > 0 && (!strict || !r.admitted[v1alpha1.KeyNetwork] || sharesIdentity)
}

// allPortsBut returns all of UDP, and the ranges of TCP that leave out some sorted numbers.
func allPortsBut(closed []int32) []rulePort {
	var ports []rulePort
	first := int32(1)
	for _, next := range append(slices.Clip(closed), math.MaxUint16+1) {
		if first < next {
			ports = append(ports, rulePort{Port: new(intstr.FromInt32(first)), EndPort: next - 1, Protocol: corev1.ProtocolTCP})
		}
		first = next + 1
	}
	return append(ports, rulePort{Protocol: corev1.ProtocolUDP})
}
