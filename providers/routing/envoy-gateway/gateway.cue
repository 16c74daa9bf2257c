// The Gateway API objects. Every built-in routing provider has this same file, because a provider is one folder;
// it takes #Ports and #Class from install.cue.
package provider

import (
	"list"
	"strings"
)

// The Gateway for one gateway of the settings.
#Gateway: {
	context: _
	key:     string

	// Namespaces to admit beyond those that the consent spells out.
	admitted: [...string]

	let wanted = context.settings.gateways[key]
	let ns = context.config.namespace

	// A selector cannot hold a glob, so namespaces that only a glob matches come in through `admitted`.
	let consent = {
		if wanted.allow == _|_ {from: "All"}
		if wanted.allow != _|_ {
			let named = [for glob in wanted.allow.namespaces if !strings.ContainsAny(glob, #"*?[\"#) {glob}]
			let distinct = {for n in list.Concat([[ns], named, admitted]) {(n): true}}
			from: "Selector"
			selector: matchExpressions: [{
				key:      "kubernetes.io/metadata.name"
				operator: "In"
				values: list.SortStrings([for n, _ in distinct {n}])
			}]
		}
	}

	object: {
		apiVersion: "gateway.networking.k8s.io/v1"
		kind:       "Gateway"
		metadata: {name: key, namespace: ns}
		spec: {
			(#Class & {gateway: key}).spec

			// With TLS, the plain listener serves only the redirect and ACME's challenges.
			listeners: [
				{name: "http", protocol: "HTTP", port: #Ports.http, allowedRoutes: namespaces: consent},
				if wanted.tls != _|_ {
					name:     "https"
					protocol: "HTTPS"
					port:     #Ports.https
					allowedRoutes: namespaces: consent
					tls: mode:                 "Terminate"
					tls: certificateRefs: [{
						group: ""
						kind:  "Secret"
						if wanted.tls.secretName != _|_ {name: wanted.tls.secretName, namespace: context.namespace}
						if wanted.tls.fromPKI != _|_ {name: "\(key)-tls"}
					}]
				},
			]
		}
	}
}

// What the gateways with TLS need beside their Gateway.
#TLS: {
	context: _

	let ns = context.config.namespace
	let secured = {for n, g in context.settings.gateways if g.tls != _|_ {(n): g}}

	// Requests to PKI, by gateway, for a component in the gateways' namespace.
	certificates: {
		for n, g in secured if g.tls.fromPKI != _|_ {
			(n): {dnsNames: ["*.\(g.domain)", g.domain], secretName: "\(n)-tls"}
		}
	}

	unsupported: {
		if context.management == "Managed" if context.platform.pki == _|_ for n, _ in certificates {
			"gateways.\(n).tls.fromPKI": "no PKI is declared; declare one, or name a Secret in tls.secretName"
		}
	}

	objects: {
		for n, g in secured {
			"redirect/\(n)": {
				apiVersion: "gateway.networking.k8s.io/v1"
				kind:       "HTTPRoute"
				metadata: {name: "\(n)-redirect", namespace: ns}
				spec: {
					parentRefs: [{name: n, sectionName: "http"}]
					rules: [{filters: [{
						type: "RequestRedirect"
						requestRedirect: {scheme: "https", port: 443, statusCode: 301}
					}]}]
				}
			}
		}
		for n, g in secured if g.tls.secretName != _|_ {
			"grant/\(n)": {
				apiVersion: "gateway.networking.k8s.io/v1beta1"
				kind:       "ReferenceGrant"
				metadata: {name: "\(context.provider)-\(n)", namespace: context.namespace}
				spec: {
					from: [{group: "gateway.networking.k8s.io", kind: "Gateway", namespace: ns}]
					to: [{group: "", kind: "Secret", name: g.tls.secretName}]
				}
			}
		}
	}
}

// The parent of a route on one gateway. Where there is TLS, a route is never served without it.
#Parent: {
	context: _
	gateway: string

	let secured = context.settings.gateways[gateway].tls != _|_

	ref: {name: *gateway | string, namespace: *context.config.namespace | string, ...}
	if context.management == "Managed" {
		ref: sectionName: [if secured {"https"}, "http"][0]
	}
	if context.management == "External" {
		if context.config.gateways[gateway] != _|_ {
			ref: {for field, value in context.config.gateways[gateway] {(field): value}}
		}
		if secured && context.config.gateways[gateway].sectionName == _|_ {ref: port: #Ports.https}
	}
}
