package provider

import (
	"regexp"
	"strings"
)

#Aggregate: {
	in: {shares: [...{share: #Share, ...}], config: _, ...}

	out: values: collector: alloy: configMap: content: (#Pipeline & {namespace: in.config.namespace, shares: in.shares}).text
	out: objects: (#QueryAccess & {context: in}).objects
}

// Alloy's configuration: tail the files of the node's pods, less the excluded containers, and push to the store.
#Pipeline: {
	namespace: string
	shares: [...]

	let rules = [
		for s in shares for workload in s.share.workloads
		let pods = {
			"__meta_kubernetes_namespace": s.addon.namespace
			for key, value in workload.selector {
				"__meta_kubernetes_pod_label_\(regexp.ReplaceAll("[^a-zA-Z0-9_]", key, "_"))": value
			}
		}
		for rule in [
			for name in workload.excluded {
				#Rule & {match: {pods, "__meta_kubernetes_pod_container_name": name}, effect: [#"action        = "drop""#]}
			},
			if s.share.format == "JSON" {
				#Rule & {match: pods, effect: [#"target_label  = "format""#, #"replacement   = "json""#]}
			},
		] {rule.text},
	]

	text: #"""
		discovery.kubernetes "pods" {
		  role = "pod"
		  selectors {
		    role  = "pod"
		    field = "spec.nodeName=" + sys.env("K8S_NODE_NAME")
		  }
		}

		discovery.relabel "pods" {
		  targets = discovery.kubernetes.pods.targets
		\#(strings.Join(rules, ""))
		  rule {
		    source_labels = ["__meta_kubernetes_namespace"]
		    target_label  = "namespace"
		  }
		  rule {
		    source_labels = ["__meta_kubernetes_pod_name"]
		    target_label  = "pod"
		  }
		  rule {
		    source_labels = ["__meta_kubernetes_pod_container_name"]
		    target_label  = "container"
		  }
		  rule {
		    source_labels = ["__meta_kubernetes_pod_label_app_kubernetes_io_name"]
		    target_label  = "app"
		  }
		  rule {
		    source_labels = ["__meta_kubernetes_pod_uid", "container"]
		    separator     = "/"
		    target_label  = "__path__"
		    replacement   = "/var/log/pods/*_$1/*.log"
		  }
		  // A static pod's folder is named for its hash.
		  rule {
		    source_labels = ["__meta_kubernetes_pod_annotation_kubernetes_io_config_mirror", "container"]
		    separator     = "/"
		    regex         = "([0-9a-f]+/.+)"
		    target_label  = "__path__"
		    replacement   = "/var/log/pods/*_$1/*.log"
		  }
		  // Without the labels of a port, a container with several is one target.
		  rule {
		    regex  = "namespace|pod|container|app|format|__path__"
		    action = "labelkeep"
		  }
		}

		loki.source.file "pods" {
		  targets    = discovery.relabel.pods.output
		  forward_to = [loki.process.pods.receiver]
		  file_match {
		    enabled = true
		  }
		}

		loki.process "pods" {
		  forward_to = [loki.write.store.receiver]
		  stage.cri { }
		  stage.label_drop {
		    values = ["filename"]
		  }
		  stage.match {
		    selector = `{format="json"}`
		    stage.json {
		      expressions = {
		        level    = "level || severity",
		        trace_id = "trace_id || traceId || traceID",
		      }
		    }
		    stage.structured_metadata {
		      values = {
		        level    = "",
		        trace_id = "",
		      }
		    }
		  }
		}

		loki.write "store" {
		  endpoint {
		    url = "http://loki.\#(namespace).svc:\#(#Store.port)/loki/api/v1/push"
		  }
		}
		"""#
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
