package provider

#Store: {
	podLabels: {"app.kubernetes.io/name": "loki", "app.kubernetes.io/instance": "loki"}
	port: 3100
}

#Install: {
	in: _

	let ns = in.config.namespace
	let storage = in.settings.storage

	out: components: store: {
		source: {url: "oci://ghcr.io/grafana-community/helm-charts/loki", version: "18.11.0"}
		releaseName:     "loki"
		targetNamespace: ns

		// The collector, which comes later, mounts the node's folders.
		translate: #PrivilegedNamespace
		values: {
			deploymentMode: "Monolithic"
			loki: {
				auth_enabled: false
				analytics: reporting_enabled:     false
				commonConfig: replication_factor: 1
				"storage": type:                  "filesystem"
				schemaConfig: configs: [{
					from:         "2024-04-01"
					store:        "tsdb"
					object_store: "filesystem"
					schema:       "v13"
					index: {prefix: "index_", period: "24h"}
				}]

				// Only the compactor enforces retention. It would also let whoever may query delete.
				compactor: {retention_enabled: true, delete_request_store: "filesystem"}
				limits_config: {retention_period: in.settings.retention.text, deletion_mode: "disabled"}
			}
			singleBinary: {
				replicas: 1
				resources: requests: {cpu: "200m", memory: "512Mi"}
				if storage != _|_ {
					persistence: size: storage.size
					if storage.className != _|_ {persistence: storageClass: storage.className}
				}
			}
			for target in ["read", "write", "backend"] {(target): replicas: 0}

			// The caches alone would reserve 9 GB, and the sidecar for rules may read every Secret.
			for extra in ["gateway", "chunksCache", "resultsCache", "lokiCanary", "test"] {(extra): enabled: false}
			sidecar: rules: enabled: false
		}
		integrations: {
			monitoring: metrics: store: {workload: "loki", port: "http-metrics"}
			network: sameNamespace: "Allow"
		}
	}

	out: components: collector: {
		source: {url: "https://grafana.github.io/helm-charts", chart: "alloy", version: "1.11.1"}
		releaseName:     "alloy"
		targetNamespace: ns
		dependsOn: [{name: "store"}]
		values: {
			crds: create: false
			alloy: {
				enableReporting: false
				configMap: content: (#Pipeline & {config: in.config, rules: ""}).text
				resources: requests: {cpu: "50m", memory: "128Mi"}

				// Its positions in the files outlive the pod, so that a restart sends nothing twice.
				storagePath: "/var/lib/alloy"
				mounts: {varlog: true, extra: [{name: "positions", mountPath: storagePath}]}
			}
			controller: {
				#NodeAgent
				volumes: extra: [{name: "positions", hostPath: {path: "/var/lib/capstan/alloy", type: "DirectoryOrCreate"}}]
			}

			// The chart's default may read every Secret. It cannot render an empty list of either kind.
			rbac: {
				rules: [{apiGroups: [""], resources: ["pods"], verbs: ["get", "list", "watch"]}]
				clusterRules: [{apiGroups: [""], resources: ["namespaces"], verbs: ["get", "list", "watch"]}]
			}
		}
		integrations: monitoring: metrics: collector: {workload: "alloy", port: "http-metrics"}
	}

	out: facts: query: {url: "http://loki.\(ns).svc:\(#Store.port)", api: "LogQL"}
	out: peers: query: {namespace: ns, podLabels: #Store.podLabels, ports: [#Store.port]}

	if in.management == "Managed" if in.settings.retention.seconds < 24*60*60 {
		out: unsupported: retention: "Loki keeps logs for at least 24h"
	}
}
