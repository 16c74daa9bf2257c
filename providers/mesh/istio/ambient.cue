package provider

#Integrate: {
	in: _
	let R = in.request
	let Namespace = in.addon.namespace

	// ztunnel listens at these in each pod.
	let Reserved = {"15001": true, "15006": true, "15008": true, "15053": true}

	// ztunnel compares a principal letter by letter, so one would have to name the trust domain. An account does not.
	let Own = [
		if R.sameNamespace {from: [{source: namespaces: [Namespace]}]},
		if !R.sameNamespace for account in R.serviceAccounts {
			from: [{source: serviceAccounts: ["\(Namespace)/\(account)"]}]
		},
	]

	if in.config.mode == "Ambient" {
		// A sidecar, which a namespace's label may bring, would keep the pod out of ambient mode.
		out: workloads: {
			[_]: labels: "sidecar.istio.io/inject": "false"
			for w in R.workloads {(w.id): labels: "istio.io/dataplane-mode": "ambient"}
			for id in R.excluded {(id): labels: "istio.io/dataplane-mode": "none"}
		}

		let Obstacles = [
			if Namespace == "kube-system" {
				"Istio's node agent enrols no pod of kube-system; deploy the app to another namespace"
			},
			if Namespace == in.config.namespace {
				"in Istio's own namespace, ztunnel does not keep a policy to the pods that it selects; deploy the app to another"
			},
			for w in R.workloads for p in w.ports if Reserved["\(p.number)"] != _|_ {
				"\(w.id) has the port \(p.number), at which ztunnel listens in each pod; use another, or exclude the workload"
			},
		]
		if len(Obstacles) > 0 && len(R.workloads) > 0 {out: unsupported: enabled: Obstacles[0]}

		// Each policy holds all that its workload admits. ztunnel closes connections as soon as any ALLOW policy selects
		// a pod, so with two, calls would fail between the arrival of the first and that of the second.
		if R.restricted for w in R.workloads {
			out: objects: (w.id): {
				kind: "AuthorizationPolicy"
				metadata: name: w.objectName
				spec: {
					selector: matchLabels: w.selector
					action: "ALLOW"
					rules: [
						for rule in Own {rule},

						// A NetworkPolicy sees the port of a plaintext call, and only the tunnel's of any other. So a
						// plaintext port is open to callers with no identity, and not to all who have one.
						for p in w.ports
						let Namespaces = [for n in p.namespaces {n}, if p.sameNamespace != _|_ {Namespace}]
						if p.plaintext || len(Namespaces) > 0 {
							from: [
								if p.plaintext {source: notPrincipals: ["*"]},
								if len(Namespaces) > 0 {source: namespaces: Namespaces},
							]
							to: [{operation: ports: ["\(p.number)"]}]
						},
					]
				}
			}
		}
	}
}
