package provider

import (
	"encoding/yaml"
	"list"
	"strconv"
	"strings"
)

#Install: {
	in: _

	let ns = in.config.namespace
	let upstreams = in.settings.upstreams
	let base = [if in.external.facts.issuer != _|_ {in.external.facts.issuer}, "\(in.settings.url)/dex"][0]
	let secretVariable = {for n, _ in upstreams {(n): "UPSTREAM_" + strings.Replace(n, "-", "_", -1)}}
	let Users = _users & {users: [if in.config.users != _|_ {in.config.users}, {}][0]}

	out: components: server: Users.component & {
		source: {url: "https://charts.dexidp.io", chart: "dex", version: "0.24.0"}
		releaseName:     "dex"
		targetNamespace: ns

		secrets: "dex-upstreams": data: {
			for n, upstream in upstreams
			let secret = upstream.oidc.clientSecret {
				(n): "{{ addonSecret \(strconv.Quote(secret.name)) \(strconv.Quote(secret.key)) }}"
			}
		}

		values: {
			image: tag: "v2.45.1"
			replicaCount: in.config.replicas
			resources: requests: {cpu: "50m", memory: "64Mi"}
			podSecurityContext: {runAsNonRoot: true, runAsUser: 1001, seccompProfile: type: "RuntimeDefault"}
			securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: drop: ["ALL"]}

			env: {DOLLAR: "$", SSL_CERT_DIR: "/etc/ssl/certs:/etc/trust"}
			envVars: [
				for n, variable in secretVariable {name: variable, valueFrom: secretKeyRef: {name: "dex-upstreams", key: n}},
				for variable in Users.variables {variable},
			]

			config: {
				issuer: base
				storage: {type: "kubernetes", config: inCluster: true}
				logger: format:             "json"
				oauth2: skipApprovalScreen: true
				connectors: [for n, upstream in upstreams {
					type: "oidc"
					id:   n
					name: upstream.displayName
					config: {
						issuer: (#Unexpanded & {text: upstream.oidc.issuer}).out
						clientID: (#Unexpanded & {text: upstream.oidc.clientID}).out
						clientSecret: "${\(secretVariable[n])}"
						redirectURI:  "\(base)/callback"

						// Dex adds openid itself.
						scopes: [for scope in upstream.oidc.scopes if scope != "openid" {(#Unexpanded & {text: scope}).out}]

						// "Insecure" because groups are read at a login or refresh, and may be stale in between.
						insecureEnableGroups: true

						// Some upstreams, such as Entra ID, send no email_verified, and Dex would refuse every login.
						// One that sends false is still believed.
						insecureSkipEmailVerified: true
						getUserInfo:               in.config.userInfo
					}
				}]
			}
		}

		// The image's entry point would run the configuration through a template engine.
		patches: [{
			target: {kind: "Deployment", name: "dex"}
			patch: yaml.Marshal([
				{op: "test", path: "/spec/template/spec/containers/0/args/0", value: "dex"},
				{op: "remove", path: "/spec/template/spec/containers/0/args/0"},
				{op: "add", path: "/spec/template/spec/containers/0/command", value: ["dex"]},
			])
		}]

		translate: """
			if platform.pki.enabled {
				values: volumes: [{name: "trust", configMap: name: platform.pki.trustBundle.configMapName}]
				values: volumeMounts: [{name: "trust", mountPath: "/etc/trust", readOnly: true}]
			}
			"""

		integrations: {
			routing: routes: login: {
				service: "dex"
				port:    "http"
				host:    in.settings.host
				paths: ["/dex"]
				if in.settings.gateway != _|_ {gateway: in.settings.gateway}
			}
			monitoring: metrics: server: {service: "dex", port: "telemetry"}
			logging: format:  "JSON"
			pki: trustBundle: true
			network: egress: {
				storage: to: builtin:  "APIServer"
				internet: to: builtin: "Internet"
				if in.config.upstreamPeer != _|_ {"upstreams": to: named: in.config.upstreamPeer}
			}
		}
	}

	out: facts: {
		let prefix = strings.TrimSuffix(base, "/")
		issuer: base
		endpoints: {
			discovery:     "\(prefix)/.well-known/openid-configuration"
			authorization: "\(prefix)/auth"
			token:         "\(prefix)/token"
			userInfo:      "\(prefix)/userinfo"
			jwks:          "\(prefix)/keys"
		}
		claims: {username: "preferred_username", email: "email", groups: "groups"}
	}

	out: peers: server: {namespace: ns, podLabels: "app.kubernetes.io/name": "dex", ports: [5556]}

	if in.management == "Managed" {
		// An app's old pods, and its gate's, send users to the old issuer until they have drained.
		out: warmUpSeconds: 30

		if len(upstreams)+len(Users.users) == 0 {
			out: unsupported: "upstreams": "Dex needs at least one upstream or, for a trial, " +
				"a user in spec.providerSettings.\(in.provider).config.users"
		}
		for n, user in Users.users {
			out: secrets: "providerSettings.\(in.provider).config.users.\(n).passwordHash": {
				name: user.passwordHash.name
				keys: [user.passwordHash.key]
			}
		}
		out: warnings: [
			if in.settings.gateway == _|_ {
				"no Routing is declared, so nothing serves \(in.settings.url)"
			},
			for n, upstream in upstreams if !list.Contains(upstream.oidc.scopes, "profile") {
				"Dex refuses a login for which the upstream sends no name; add profile to spec.upstreams.\(n).oidc.scopes"
			},
			if in.swapping {
				"Dex refuses a user for whom the upstream sends no name, or no email when it is asked for one"
			},
			if in.swapping && !in.config.userInfo {
				"Dex reads claims from the ID token alone; if an upstream gives groups or email only at its userinfo " +
				"endpoint, set spec.providerSettings.\(in.provider).config.userInfo"
			},
		]
	}
}

// Dex expands environment variables in a connector's config, and has no escape for a dollar sign.
#Unexpanded: {
	text: string
	out:  strings.Replace(text, "$", "${DOLLAR}", -1)
}
