// Shares, and access to the store. Every built-in logging provider has this same file, because a provider is one
// folder; it takes #Store from install.cue.
package provider

import (
	"list"
	"path"
	"strconv"
	"strings"
)

#Share: {
	format!: "Text" | "JSON"
	query!:  bool
	workloads!: [...{
		selector!: {[string]: string}

		// The containers whose output is not collected.
		excluded!: [...string]
	}]
}

// The annotations of config.markPods, each of which may name one container of its pod. A collector can tell whether
// two fields are equal, and not whether one lists the other.
#Marks: [for i in list.Range(1, 9, 1) {"capstan.dev/exclude-logs-\(i)"}]

// Makes an Addon's share and its pods' marks, and says what of its request they cannot deliver.
#Sharing: {
	context: _

	let request = context.request
	let all = [for workload in context.addon.workloads {
		id:       workload.id
		selector: workload.selector
		excluded: [for name in workload.containers if list.Contains(request.excludeContainers, name) {name}]
	}]

	// An empty selector would match a neighbour's pods too.
	share: {
		format: request.format
		query:  request.query
		workloads: [for w in all if len(w.selector) > 0 if request.format == "JSON" || len(w.excluded) > 0 {
			selector: w.selector
			excluded: w.excluded
		}]
	}

	// A share reaches the collector only after the pods have started. A mark comes with the pod.
	let marked = [for w in all if context.management == "Managed" if context.config.markPods {w}]
	marks: {
		for w in marked for i, name in w.excluded if i < len(#Marks) {(w.id): annotations: (#Marks[i]): name}
	}

	let crowded = [for w in marked if len(w.excluded) > len(#Marks) {w.id}]
	let unlabelled = [for w in all if len(w.selector) == 0 && len(w.excluded) > 0 {w.id}]
	unsupported: {
		if len(request.excludeContainers) > 0 && context.management == "External" {
			excludeContainers: "Capstan does not configure an External collector; exclude the containers there"
		}
		if len(unlabelled) > 0 && context.management == "Managed" {
			excludeContainers: "the pods of \(strings.Join(unlabelled, ", ")) have no labels to tell them by; give them one"
		}
		if len(crowded) > 0 && len(unlabelled) == 0 {
			excludeContainers: "with markPods a pod may exclude \(len(#Marks)) containers; exclude fewer in \(crowded[0])"
		}
	}
}

// The store has no authentication. Where its network is isolated, this admits the namespaces that asked to query.
// A share may be older than the consent, which is why it is checked again.
#QueryAccess: {
	context: _

	let admitted = {
		(context.config.namespace): true
		for s in context.shares if s.share.query {
			for glob in context.settings.allowQuery.namespaces if path.Match(glob, s.addon.namespace, path.Unix) {
				(s.addon.namespace): true
			}
			if strings.HasPrefix(s.addon.id, "\(context.namespace)/") {(s.addon.namespace): true}
		}
	}

	objects: {
		if context.platform.network != _|_ {
			query: {
				apiVersion: "networking.k8s.io/v1"
				kind:       "NetworkPolicy"
				metadata: {name: "\(context.provider)-query", namespace: context.config.namespace}
				spec: {
					podSelector: matchLabels: #Store.podLabels
					policyTypes: ["Ingress"]
					ingress: [{
						from: [for name in list.SortStrings([for n, _ in admitted {n}]) {
							namespaceSelector: matchLabels: "kubernetes.io/metadata.name": name
						}]
						ports: [{port: #Store.port, protocol: "TCP"}]
					}]
				}
			}
		}
	}
}

// A string literal with Go's escapes, as the collectors read them. It has no character that would start an
// expansion on the way there: by Helm's tpl, by the kubelet, or of an environment variable in a flag.
#Quoted: {
	text: string
	out:  strings.Replace(strings.Replace(strconv.QuoteToASCII(text), "{", #"\u007b"#, -1), "$", #"\u0024"#, -1)
}
