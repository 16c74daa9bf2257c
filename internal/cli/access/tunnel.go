package access

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"capstan.dev/capstan/capabilities"
)

// tunnel is the one port at which a mesh's proxy takes the calls of other proxies. A NetworkPolicy can only open or
// close it, and the proxy decides which of the app's ports a caller then reaches.
type tunnel struct {
	// restricted says that the proxy admits only the app's own pods and these.
	restricted, sameNamespace bool
	byNamespace               map[string]Ports
}

// tunnelTo returns that of a workload in a namespace, or nil if the mesh has none.
func tunnelTo(w meshWorkload, request meshRequest, namespace string) *tunnel {
	if len(request.TunnelPorts) == 0 {
		return nil
	}
	t := &tunnel{restricted: request.Restricted, sameNamespace: request.SameNamespace, byNamespace: map[string]Ports{}}
	for _, port := range w.Ports {
		for _, caller := range port.Namespaces {
			t.byNamespace[caller] = append(t.byNamespace[caller], tcp(port.Number))
		}
		if port.SameNamespace {
			t.byNamespace[namespace] = append(t.byNamespace[namespace], tcp(port.Number))
		}
	}
	return t
}

// withoutPlumbing returns some rules less what is there only for the mesh to work: the kubelet's probes, which no
// report has, and the ports of tunnels, at which no app listens.
func withoutPlumbing(rules []rule, tunnelPorts []int32) []rule {
	var kept []rule
	for _, r := range rules {
		for _, number := range tunnelPorts {
			r.tunnels = r.tunnels || r.Ports.Has(tcp(number))
			if others := slices.DeleteFunc(slices.Clone(r.Ports), tcp(number).includes); len(others) > 0 {
				r.Ports = others
			}
		}
		if r.Origin != capabilities.OriginProbes {
			kept = append(kept, r)
		}
	}
	return kept
}

// throughTunnel returns the ports that a caller reaches because two rules, one at each end, open the callee's tunnel.
func throughTunnel(caller, callee *pods, a, b rule) (Ports, bool) {
	opens := func(r rule) bool { return r.tunnels || len(r.Ports) == 0 }
	t := callee.tunnel
	switch {
	case t == nil || caller.tunnel == nil || !opens(a) || !opens(b):
		return nil, false
	case !t.restricted, caller.addon == callee.addon, t.sameNamespace && caller.namespace == callee.namespace:
		return Ports{{Protocol: corev1.ProtocolTCP}}, true
	default:
		return t.byNamespace[caller.namespace], len(t.byNamespace[caller.namespace]) > 0
	}
}
