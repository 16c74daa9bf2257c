package provider

import (
	"list"
	"strconv"
	"strings"
)

#Integrate: {
	in: _
	let R = in.request
	let Namespace = in.addon.namespace
	let Relaxed = R.mtls != in.settings.mtls
	let Domain = "serviceaccount.identity.\(in.peers.identity.namespace).\(in.config.clusterDomain)"
	let Own = [
		if R.sameNamespace {"*.\(Namespace).\(Domain)"},
		if !R.sameNamespace for account in R.serviceAccounts {"\(account).\(Namespace).\(Domain)"},
	]

	// Who may call a port when no AuthorizationPolicy says more.
	let Access = [
		if R.restricted {"deny"},
		if R.mtls == "Strict" {"all-authenticated"},
		"all-unauthenticated",
	][0]

	out: workloads: {
		for w in R.workloads {
			(w.id): {
				// The injector's webhook selects by the label, and the injector reads the annotation.
				labels: "linkerd.io/inject": "enabled"
				annotations: {"linkerd.io/inject": "enabled", "config.linkerd.io/default-inbound-policy": Access}

				// Only a native sidecar ends with a Job. An External Linkerd may not make one unasked, and this is
				// the name that its older releases know too.
				annotations: "config.alpha.linkerd.io/proxy-enable-native-sidecar": "true"

				// A plaintext port admits anyone, and every meshed caller arrives at one port. So a caller of another
				// port could reach it too, unless it bypasses the proxy, where NetworkPolicies can tell them apart.
				let Called = [for p in w.ports if len(p.namespaces) > 0 {p.number}]
				let Bypass = [for p in w.ports if p.plaintext && len(p.namespaces) == 0 {"\(p.number)"}]
				if R.restricted && len(Called) > 0 && len(Bypass) > 0 {
					annotations: "config.linkerd.io/skip-inbound-ports": strings.Join(Bypass, ",")
				}
			}
		}
		for id in R.excluded {(id): annotations: "linkerd.io/inject": "disabled"}
	}

	out: objects: [_]: metadata: namespace: Namespace

	// A pod keeps the default policy that it started with. Every port has a Server in every mode, so that a
	// change of mode also reaches the pods that have not been replaced yet.
	for w in R.workloads
	let Marked = strings.Split(*w.annotations["config.linkerd.io/opaque-ports"] | "", ",")
	for p in w.ports {
		out: objects: "server/\(p.objectName)": {
			apiVersion: "policy.linkerd.io/v1beta3"
			kind:       "Server"
			metadata: name: p.objectName
			spec: {
				podSelector: matchLabels: w.selector
				port: p.number
				if p.plaintext {accessPolicy: "all-unauthenticated"}
				if !p.plaintext {accessPolicy: Access}

				// A Server takes the place of the pod's own annotation, which lists names, numbers and ranges.
				let Named = [if p.name != _|_ for entry in Marked if strings.TrimSpace(entry) == p.name {entry}]
				let Numbered = [
					for entry in Marked if entry =~ "^ *[0-9]{1,5} *(- *[0-9]{1,5} *)?$"
					let Bounds = [for bound in strings.Split(entry, "-") {strconv.Atoi(strings.TrimSpace(bound))}]
					if Bounds[0] <= p.number && p.number <= Bounds[len(Bounds)-1] {entry},
				]
				if list.Contains(_opaquePorts, p.number) || len(Named)+len(Numbered) > 0 {proxyProtocol: "opaque"}
			}
		}

		// They only admit, so a relaxed Addon has them too. Linkerd watches each kind apart, and would refuse callers
		// for a moment if it heard of a Server's deny before it heard of these.
		if (R.restricted || Relaxed) && !p.plaintext {
			// The ports that only the app itself may call share one list of callers.
			let Callers = [if len(p.namespaces) > 0 {p.objectName}, in.addon.objectName][0]

			out: objects: "callers/\(Callers)": {
				apiVersion: "policy.linkerd.io/v1alpha1"
				kind:       "MeshTLSAuthentication"
				metadata: name: Callers
				spec: identities: [for identity in Own {identity}, for name in p.namespaces {"*.\(name).\(Domain)"}]
			}
			out: objects: "policy/\(p.objectName)": {
				apiVersion: "policy.linkerd.io/v1alpha1"
				kind:       "AuthorizationPolicy"
				metadata: name: p.objectName
				spec: {
					targetRef: {group: "policy.linkerd.io", kind: "Server", name: p.objectName}
					requiredAuthenticationRefs: [{group: "policy.linkerd.io", kind: "MeshTLSAuthentication", name: Callers}]
				}
			}
		}
	}
}

// Linkerd skips protocol detection on these ports, where the server may speak first, unless a Server selects them.
_opaquePorts: [25, 587, 3306, 4444, 5432, 6379, 9300, 11211]
