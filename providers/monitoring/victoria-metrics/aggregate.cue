package provider

// Where networks are isolated, the operator's pods answer only their own namespace, and the query proxy also
// those of the Addons that may query.
#Aggregate: {
	in: shares: [...{share: query: true}]
	let Readers = [for name, _ in {for s in in.shares {(s.addon.namespace): true}} {name}]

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
