package provider

import "strings"

#Aggregate: {
	in: {shares: [...{share: #Share, ...}], ...}

	// One LogsQL filter for each workload with an excluded container.
	let filters = [
		for s in in.shares for workload in s.share.workloads if len(workload.excluded) > 0 {
			let containers = strings.Join([for name in workload.excluded {(#Quoted & {text: name}).out}], ",")
			let terms = [
				"kubernetes.pod_namespace:=\((#Quoted & {text: s.addon.namespace}).out)",
				for key, value in workload.selector {
					"\((#Quoted & {text: "kubernetes.pod_labels.\(key)"}).out):=\((#Quoted & {text: value}).out)"
				},
				"kubernetes.container_name:in(\(containers))",
			]
			"(\(strings.Join(terms, " AND ")))"
		},
	]

	// The filter is one argument, and Linux starts no process with one of 128 KiB.
	let filter = strings.Join(filters, " OR ")
	if len(filter) > 120*1024 {
		out: error("the collector's filter for excludeContainers would pass 120 KiB")
	}
	if len(filters) > 0 {out: values: collector: collector: excludeFilter: filter}

	out: objects: (#QueryAccess & {context: in}).objects
}
