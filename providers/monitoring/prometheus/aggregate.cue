package provider

// Where networks are isolated, Prometheus and Alertmanager answer only their own namespace, and Prometheus also
// those of the Addons that may query it.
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
				metadata: name: "prometheus-servers"
				spec: podSelector: matchLabels: "app.kubernetes.io/managed-by": "prometheus-operator"
				spec: ingress: [{from: [{podSelector: {}}]}]
			}
			if len(Readers) > 0 {
				query: {
					metadata: name: "prometheus-query"
					spec: podSelector: matchLabels: _prometheusPods
					spec: ingress: [{
						from: [for name in Readers {namespaceSelector: matchLabels: "kubernetes.io/metadata.name": name}]
						ports: [{port: 9090, protocol: "TCP"}]
					}]
				}
			}
		}
	}
}
