package provider

#Install: {
	in: _

	out: optOuts: [
		for optOut in {Sidecar: SidecarOptOuts, Ambient: AmbientOptOuts}[in.config.mode] {optOut},

		// Of two that select a pod, Istio obeys only the older.
		{kind: "object", name: "PeerAuthentication.security.istio.io"},
	]
}

let SidecarOptOuts = [
	// The injector's webhooks select by these two, and the node agent reads the annotation.
	{kind: "label", name: "sidecar.istio.io/inject", harmless: "true"},
	{kind: "label", name: "istio.io/rev", harmless: "default"},
	{kind: "annotation", name: "sidecar.istio.io/inject", harmless: "true"},

	// Tells callers not to use mTLS.
	{kind: "label", name: "security.istio.io/tlsMode", harmless: "istio"},

	// These choose the traffic that goes through the proxy. Its status port never does.
	for key, value in {
		"sidecar.istio.io/interceptionMode":                "REDIRECT"
		"status.sidecar.istio.io/port":                     "15020"
		"traffic.sidecar.istio.io/includeInboundPorts":     "*"
		"traffic.sidecar.istio.io/excludeInboundPorts":     ""
		"traffic.sidecar.istio.io/includeOutboundIPRanges": "*"
		"traffic.sidecar.istio.io/excludeOutboundIPRanges": ""
		"traffic.sidecar.istio.io/excludeOutboundPorts":    ""
	} {kind: "annotation", name: key, harmless: value},
	{kind: "annotation", name: "traffic.sidecar.istio.io/excludeInterfaces"},
	{kind: "annotation", name: "traffic.sidecar.istio.io/kubevirtInterfaces"},
	{kind: "annotation", name: "istio.io/reroute-virtual-interfaces"},

	// These change the proxy itself: what is injected, how it intercepts, and which control plane it obeys.
	{kind: "annotation", name: "inject.istio.io/templates", harmless: "sidecar"},
	{kind: "annotation", name: "proxy.istio.io/config", harmless: "{}"},
	{kind: "annotation", name: "proxy.istio.io/overrides"},
	{kind: "annotation", name: "sidecar.istio.io/proxyImage"},
	{kind: "annotation", name: "sidecar.istio.io/bootstrapOverride"},

	// The injector merges such a container over its own, and the node agent passes over a pod with istio-init.
	for container in ["istio-proxy", "istio-init", "istio-validation"] {kind: "container", name: container},
]

let AmbientOptOuts = [
	// The node agent enrols by the first, and passes over a pod that has a sidecar or says that it has one.
	{kind: "label", name: "istio.io/dataplane-mode", harmless: "ambient"},
	{kind: "label", name: "sidecar.istio.io/inject", harmless: "false"},
	{kind: "annotation", name: "sidecar.istio.io/status"},

	// The agent's own note that a pod is enrolled, and a claim that the pod ends tunnels itself.
	{kind: "annotation", name: "ambient.istio.io/redirection"},
	{kind: "label", name: "networking.istio.io/tunnel"},

	// These choose the traffic that goes through ztunnel.
	{kind: "annotation", name: "ambient.istio.io/bypass-inbound-capture", harmless: "false"},
	{kind: "annotation", name: "istio.io/reroute-virtual-interfaces"},
]
