package provider

contract:    "v1"
capability:  "mesh"
description: "Istio, with a sidecar in each pod"

apis: [
	{group: "security.istio.io", version: "v1", kind: "PeerAuthentication"},
	{group: "security.istio.io", version: "v1", kind: "AuthorizationPolicy"},
]

honours: ["plaintextPorts", "exclude"]

#Config: {
	// Where the control plane runs.
	namespace: *"istio-system" | =~"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$"

	// Redirects pods' traffic from an agent on each node, so that pods need neither NET_ADMIN nor NET_RAW.
	cni: *false | bool
}
