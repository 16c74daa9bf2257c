package provider

import "strings"

#Aggregate: {
	in: {shares: [...{share: #Share, ...}], config: _, ...}

	let filters = [for s in in.shares let f = (#Filter & {entry: s}).text if f != "" {f}]
	let filter = strings.Join([if in.config.markPods {#Marked}, for f in filters {f}], " OR ")

	// The filter is one argument, and Linux starts no process with one of 128 KiB.
	for f in filters if len(f) > 8*1024 {
		out: error("an Addon's excludeContainers may take at most 8 KiB of the collector's filter; exclude fewer")
	}
	if len(filter) > 120*1024 {
		out: error("the excludeContainers of all Addons may take at most 120 KiB of the collector's filter")
	}

	if filter != "" {out: values: collector: collector: excludeFilter: filter}
	out: objects: (#QueryAccess & {context: in}).objects
}

// A LogsQL filter that matches one Addon's excluded containers, or nothing if it has none.
#Filter: {
	entry: _
	text: strings.Join([
		for workload in entry.share.workloads if len(workload.excluded) > 0 {
			let containers = strings.Join([for name in workload.excluded {(#Quoted & {text: name}).out}], ",")
			let terms = [
				"kubernetes.pod_namespace:=\((#Quoted & {text: entry.addon.namespace}).out)",
				for key, value in workload.selector {
					"\((#Quoted & {text: "kubernetes.pod_labels.\(key)"}).out):=\((#Quoted & {text: value}).out)"
				},
				"kubernetes.container_name:in(\(containers))",
			]
			"(\(strings.Join(terms, " AND ")))"
		},
	], " OR ")
}

// A LogsQL filter that matches the containers which their pods' marks name.
#Marked: strings.Join([for mark in #Marks {
	#"kubernetes.container_name:eq_field("kubernetes.pod_annotations.\#(mark)")"#
}], " OR ")
