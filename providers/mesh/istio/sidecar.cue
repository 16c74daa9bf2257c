package provider

#Integrate: {
	in: _
	let R = in.request
	let Namespace = in.addon.namespace

	if in.config.mode == "Sidecar" {
		out: workloads: {
			for w in R.workloads {
				(w.id): labels: "sidecar.istio.io/inject": "true"

				// Only a native sidecar ends with a Job. Unasked, Istio makes none while any kubelet is older than 1.33.
				(w.id): annotations: "sidecar.istio.io/nativeSidecar": "true"
			}
			for id in R.excluded {(id): labels: "sidecar.istio.io/inject": "false"}
		}

		// A pod that any ALLOW policy selects refuses what none of them allows.
		if R.restricted {
			out: objects: own: {
				kind: "AuthorizationPolicy"
				metadata: name: in.addon.objectName
				spec: {
					selector: matchLabels: R.selector
					action: "ALLOW"
					rules: [
						if R.sameNamespace {from: [{source: namespaces: [Namespace]}]},

						// In a policy, cluster.local stands for the mesh's trust domain, whatever that is.
						if !R.sameNamespace for account in R.serviceAccounts {
							from: [{source: principals: ["cluster.local/ns/\(Namespace)/sa/\(account)"]}]
						},
					]
				}
			}

			for w in R.workloads
			let Rules = [for p in w.ports if p.plaintext || len(p.namespaces) > 0 {
				if !p.plaintext {from: [{source: namespaces: p.namespaces}]}
				to: [{operation: ports: ["\(p.number)"]}]
			}]
			if len(Rules) > 0 {
				out: objects: (w.id): {
					kind: "AuthorizationPolicy"
					metadata: name: w.objectName
					spec: {selector: matchLabels: w.selector, action: "ALLOW", rules: Rules}
				}
			}
		}
	}
}
