package reachability

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// networkPolicies add up: a pod that none isolates is open, and one that any isolates has what any allows.
type networkPolicies []scoped[networkingv1.NetworkPolicySpec]

func (all networkPolicies) allowIngress(conn connection) bool {
	policies := all.isolating(conn.to, networkingv1.PolicyTypeIngress)
	for _, p := range policies {
		for _, rule := range p.spec.Ingress {
			if hasPeer(rule.From, p.namespace, conn.from) && hasPort(rule.Ports, conn) {
				return true
			}
		}
	}
	return len(policies) == 0
}

func (all networkPolicies) allowEgress(conn connection) bool {
	policies := all.isolating(conn.from, networkingv1.PolicyTypeEgress)
	for _, p := range policies {
		for _, rule := range p.spec.Egress {
			if hasPeer(rule.To, p.namespace, conn.to) && hasPort(rule.Ports, conn) {
				return true
			}
		}
	}
	return len(policies) == 0
}

func (all networkPolicies) isolating(pod endpoint, direction networkingv1.PolicyType) networkPolicies {
	var found networkPolicies
	for _, p := range all {
		if p.namespace == pod.namespace && matches(&p.spec.PodSelector, pod.labels) &&
			slices.Contains(policyTypes(p.spec), direction) {
			found = append(found, p)
		}
	}
	return found
}

// policyTypes applies the API server's default.
func policyTypes(spec networkingv1.NetworkPolicySpec) []networkingv1.PolicyType {
	switch {
	case len(spec.PolicyTypes) > 0:
		return spec.PolicyTypes
	case len(spec.Egress) > 0:
		return []networkingv1.PolicyType{networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress}
	}
	return []networkingv1.PolicyType{networkingv1.PolicyTypeIngress}
}

func hasPeer(peers []networkingv1.NetworkPolicyPeer, home string, other endpoint) bool {
	return len(peers) == 0 || slices.ContainsFunc(peers, func(peer networkingv1.NetworkPolicyPeer) bool {
		if peer.IPBlock != nil {
			contains := func(cidr string) bool { return netip.MustParsePrefix(cidr).Contains(other.address) }
			return contains(peer.IPBlock.CIDR) && !slices.ContainsFunc(peer.IPBlock.Except, contains)
		}
		inNamespace := other.namespace == home
		if peer.NamespaceSelector != nil {
			inNamespace = other.namespace != "" &&
				matches(peer.NamespaceSelector, labels.Set{corev1.LabelMetadataName: other.namespace})
		}
		return inNamespace && (peer.PodSelector == nil || matches(peer.PodSelector, other.labels))
	})
}

// hasPort knows ports by number only: a named one matches nothing.
func hasPort(ports []networkingv1.NetworkPolicyPort, conn connection) bool {
	return len(ports) == 0 || slices.ContainsFunc(ports, func(p networkingv1.NetworkPolicyPort) bool {
		if ptr.Deref(p.Protocol, corev1.ProtocolTCP) != conn.protocol {
			return false
		}
		return p.Port == nil || (p.Port.IntVal <= conn.port && conn.port <= ptr.Deref(p.EndPort, p.Port.IntVal))
	})
}
