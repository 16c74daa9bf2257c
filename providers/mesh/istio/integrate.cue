package provider

// What both modes make. sidecar.cue and ambient.cue add the marks on pods, and who may call.
#Integrate: {
	in: _
	let R = in.request
	let Namespace = in.addon.namespace
	let Strict = R.mtls == "Strict"
	let Plaintext = {for w in R.workloads for p in w.ports if p.plaintext {"\(p.number)": mode: "PERMISSIVE"}}

	out: objects: [_]: {apiVersion: "security.istio.io/v1", metadata: namespace: Namespace}

	// One for the whole app: of two that select a pod, Istio obeys only the older.
	out: objects: authentication: {
		kind: "PeerAuthentication"
		metadata: name: in.addon.objectName
		spec: {
			selector: matchLabels: R.selector
			if !Strict {mtls: mode: "PERMISSIVE"}
			if Strict {
				mtls: mode: "STRICT"
				if len(Plaintext) > 0 {portLevelMtls: Plaintext}
			}
		}
	}

	// A port that is plaintext on one workload stays strict on another that has the same number.
	if Strict && !R.restricted {
		for w in R.workloads
		let Ports = [for p in w.ports if !p.plaintext if Plaintext["\(p.number)"] != _|_ {"\(p.number)"}]
		if len(Ports) > 0 {
			out: objects: (w.id): {
				kind: "AuthorizationPolicy"
				metadata: name: w.objectName
				spec: {
					selector: matchLabels: w.selector
					action: "DENY"
					rules: [{from: [{source: notPrincipals: ["*"]}], to: [{operation: ports: Ports}]}]
				}
			}
		}
	}
}
