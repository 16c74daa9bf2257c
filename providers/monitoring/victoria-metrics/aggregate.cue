package provider

import (
	"list"
	"path"
	"strings"
)

// Where networks are isolated, the operator's pods answer only their own namespace, and the query proxy also
// those of the Addons that may query.
#Aggregate: {
	in: shares: [...{share: query: true, ...}]

	// An Addon that stalls because consent was withdrawn keeps its last share, so consent is checked again.
	let Admitted = {
		for s in in.shares {
			if strings.HasPrefix(s.addon.id, "\(in.namespace)/") {(s.addon.namespace): true}
			for glob in in.settings.allowQuery.namespaces if path.Match(glob, s.addon.namespace, path.Unix) {
				(s.addon.namespace): true
			}
		}
	}
	let Readers = list.SortStrings([for name, _ in Admitted {name}])

	if in.platform.network != _|_ {
		out: objects: {
			[_]: {
				apiVersion: "networking.k8s.io/v1"
				kind:       "NetworkPolicy"
				metadata: namespace: in.config.namespace
				spec: policyTypes: ["Ingress"]
			}
			servers: {
				metadata: name: "victoria-metrics-servers"
				spec: podSelector: matchLabels: "managed-by": "vm-operator"
				spec: ingress: [{from: [{podSelector: {}}]}]
			}
			if len(Readers) > 0 {
				query: {
					metadata: name: "victoria-metrics-query"
					spec: podSelector: matchLabels: _queryPods
					spec: ingress: [{
						from: [for name in Readers {namespaceSelector: matchLabels: "kubernetes.io/metadata.name": name}]
						ports: [{port: 8427, protocol: "TCP"}]
					}]
				}
			}
		}
	}
}
