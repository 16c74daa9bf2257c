package provider

import (
	"regexp"
	"strings"
)

// Alloy's configuration: tail the files of the node's pods, and push to the store.
#Pipeline: {
	config: #Config

	// Relabelling rules that come before the common ones.
	rules: string

	let marked = strings.Join([for mark in #Marks if config.markPods {"""
		  rule {
		    source_labels = ["__meta_kubernetes_pod_annotation_\((#Sanitized & {key: mark}).out)"]
		    target_label  = "__meta_kubernetes_pod_container_name"
		    action        = "dropequal"
		  }

		"""
	}], "")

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
		\#(marked)\#(rules)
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
		    url = "http://loki.\#(config.namespace).svc:\#(#Store.port)/loki/api/v1/push"
		  }
		}
		"""#
}

// The key of a label or an annotation, as Alloy's discovery spells it.
#Sanitized: {
	key: string
	out: regexp.ReplaceAll("[^a-zA-Z0-9_]", key, "_")
}
