package provider

contract:    "v1"
capability:  "logging"
description: "Loki on one volume, fed by Alloy on every node"

minKubernetesVersion: "1.30"

uses: ["admission", "network"]
honours: ["format", "excludeContainers", "query"]

#Config: {
	// Where the store and the collector run.
	namespace: *"loki" | =~"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$"

	// Names excluded containers in their pods' annotations, so that not even their first lines are collected. Pods then
	// restart when their exclusions change.
	markPods: *false | bool
}
