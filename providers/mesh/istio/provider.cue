package provider

contract:    "v1"
capability:  "mesh"
description: "Istio, with a sidecar in each pod or a proxy on each node"

// The oldest that Istio 1.30 supports.
minKubernetesVersion: "1.32"

uses: ["admission"]

apis: [
	{group: "security.istio.io", version: "v1", kind: "PeerAuthentication"},
	{group: "security.istio.io", version: "v1", kind: "AuthorizationPolicy"},
]

honours: ["plaintextPorts", "exclude"]

modes: ["Sidecar", "Ambient"]

#Config: {
	// Where the proxy runs: in each pod, or as ztunnel on each node.
	mode: *"Sidecar" | "Ambient"

	// Where the control plane runs.
	namespace: *"istio-system" | =~"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$"

	// Redirects pods' traffic from an agent on each node, so that pods need neither NET_ADMIN nor NET_RAW.
	// Ambient always has the agent.
	cni: *false | bool

	// The charts' profile for a distribution. On these the agent's files do not go in the usual folders.
	platform?: "gke" | "k3d" | "k3s" | "microk8s" | "minikube" | "openshift"
}
