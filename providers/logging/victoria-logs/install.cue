package provider

import "math"

#Store: {
	podLabels: {"app.kubernetes.io/name": "victoria-logs-single", "app.kubernetes.io/instance": "victoria-logs"}
	port: 9428
}

#Install: {
	in: _

	let ns = in.config.namespace
	let storage = in.settings.storage
	let storeURL = "http://victoria-logs.\(ns).svc:\(#Store.port)"

	out: components: store: {
		source: {url: "oci://ghcr.io/victoriametrics/helm-charts/victoria-logs-single", version: "0.13.9"}
		releaseName:     "victoria-logs"
		targetNamespace: ns

		// The collector, which comes later, mounts the node's folders.
		translate: #PrivilegedNamespace
		values: server: {
			fullnameOverride: "victoria-logs"

			// In hours, because it refuses the unit m, and a bare number means months.
			retentionPeriod: "\(math.Ceil(in.settings.retention.seconds/3600))h"
			resources: requests: {cpu: "100m", memory: "256Mi"}
			if storage != _|_ {
				persistentVolume: size: storage.size
				if storage.className != _|_ {persistentVolume: storageClassName: storage.className}
			}
		}
		integrations: {
			monitoring: metrics: store: {workload: "victoria-logs", port: "http"}
			network: sameNamespace: "Allow"
		}
	}

	out: components: collector: {
		source: {url: "oci://ghcr.io/victoriametrics/helm-charts/victoria-logs-collector", version: "0.3.7"}
		releaseName:     "victoria-logs-collector"
		targetNamespace: ns
		dependsOn: [{name: "store"}]
		values: {
			// While the store is down it buffers on the node's disk, by default without bound.
			remoteWrite: [{url: storeURL, maxDiskUsagePerURL: "1GB"}]
			resources: requests: {cpu: "50m", memory: "64Mi"}
			#NodeAgent

			// It would pass on to the store whatever any pod sends it.
			extraArgs: "insert.disable": true

			// A line gets the time at which it was printed. By default a field of its own may give the time, and the
			// store drops a line whose time is before the retention. An empty list means that default.
			collector: timeField: ["capstan.dev/none"]
			if in.config.markPods {collector: excludeFilter: #Marked}
		}
		integrations: monitoring: metrics: collector: {workload: "victoria-logs-collector", port: "http"}
	}

	out: facts: query: {url: storeURL, api: "LogsQL"}
	out: peers: query: {namespace: ns, podLabels: #Store.podLabels, ports: [#Store.port]}

	if in.management == "Managed" if in.settings.retention.seconds < 24*60*60 {
		out: unsupported: retention: "VictoriaLogs keeps logs for at least 24h"
	}
}
