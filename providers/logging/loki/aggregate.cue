package provider

import (
	"regexp"
	"strings"
)

#Aggregate: {
	in: {shares: [...{share: #Share, ...}], config: _, ...}

	let byAddon = [for s in in.shares {(#Rules & {entry: s}).text}]
	let all = strings.Join(byAddon, "")

	// They all share one ConfigMap, which holds 1 MiB.
	for text in byAddon if len(text) > 32*1024 {
		out: error("an Addon may take at most 32 KiB of the collector's configuration; exclude fewer containers")
	}
	if len(all) > 900*1024 {
		out: error("all Addons together may take at most 900 KiB of the collector's configuration")
	}

	out: values: collector: alloy: configMap: content: (#Pipeline & {config: in.config, rules: all}).text
	out: objects: (#QueryAccess & {context: in}).objects
}

// One Addon's relabelling rules: drop its excluded containers, and mark its pods if they write JSON.
#Rules: {
	entry: _
	text: strings.Join([
		for workload in entry.share.workloads
		let pods = {
			"__meta_kubernetes_namespace": entry.addon.namespace
			for label, value in workload.selector {
				"__meta_kubernetes_pod_label_\((#Sanitized & {key: label}).out)": value
			}
		}
		for rule in [
			for name in workload.excluded {
				#Rule & {match: {pods, "__meta_kubernetes_pod_container_name": name}, effect: [#"action        = "drop""#]}
			},
			if entry.share.format == "JSON" {
				#Rule & {match: pods, effect: [#"target_label  = "format""#, #"replacement   = "json""#]}
			},
		] {rule.text},
	], "")
}

// A relabelling rule for the targets that have exactly these values of these labels.
#Rule: {
	match: [string]: string
	effect: [...string]

	let pattern = strings.Join([for value in match {regexp.QuoteMeta(value)}], ";")
	text: """
		  rule {
		    source_labels = [\(strings.Join([for label, _ in match {"\"\(label)\""}], ", "))]
		    regex         = \((#Quoted & {text: pattern}).out)
		    \(strings.Join(effect, "\n    "))
		  }

		"""
}
