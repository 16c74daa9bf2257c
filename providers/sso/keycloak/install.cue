package provider

import (
	"encoding/json"
	"strings"
)

#Install: {
	in: _

	let ns = in.config.namespace
	let base = [
		if in.external.facts.issuer != _|_ {in.external.facts.issuer},
		"\(in.settings.url)/realms/\(in.config.realm)",
	][0]

	out: components: {
		server: (#Server & {context: in}).component
		operator: {
			source: {url: "https://epam.github.io/edp-helm-charts/stable", chart: "keycloak-operator", version: "1.35.0"}
			releaseName:     "keycloak-operator"
			targetNamespace: ns
			dependsOn: [{name: "server"}]
			values: {
				clusterReconciliationEnabled: true

				// It then caches every Secret of the cluster, for which the chart's limit of 192Mi is too low.
				resources: {requests: memory: "256Mi", limits: memory: "2Gi"}

				// The webhooks need cert-manager, and owner references would delete apps' clients with the realm.
				enableWebhooks: false
				enableOwnerRef: false
				securityContext: seccompProfile: type: "RuntimeDefault"
				containerSecurityContext: capabilities: drop: ["ALL"]
			}

			// The operator needs this connection to release the realm's finalizer, so it must outlast the platform objects.
			translate: "objects: " + json.Marshal([{
				apiVersion: "v1.edp.epam.com/v1alpha1"
				kind:       "ClusterKeycloak"
				metadata: name: in.config.realm
				spec: {url: "http://keycloak-http.\(ns).svc", secret: "keycloak-admin"}
			}])
		}
	}

	out: objects: {
		for key, object in (#Realm & {context: in}).objects {(key): object}
		prune: (#PruneUpstreams & {context: in}).object
	}

	if in.config.database != _|_ {
		out: secrets: "providerSettings.\(in.provider).config.database.secretName": {
			name: in.config.database.secretName
			keys: ["username", "password"]
		}
	}

	out: facts: {
		let prefix = strings.TrimSuffix(base, "/")
		issuer: base
		endpoints: {
			discovery:     "\(prefix)/.well-known/openid-configuration"
			authorization: "\(prefix)/protocol/openid-connect/auth"
			token:         "\(prefix)/protocol/openid-connect/token"
			userInfo:      "\(prefix)/protocol/openid-connect/userinfo"
			jwks:          "\(prefix)/protocol/openid-connect/certs"
			endSession:    "\(prefix)/protocol/openid-connect/logout"
		}
		claims: {username: "preferred_username", email: "email", groups: "groups"}
		saml: {entityID: base, loginURL: "\(prefix)/protocol/saml", metadataURL: "\(prefix)/protocol/saml/descriptor"}
	}

	out: peers: server: {namespace: ns, podLabels: "app.kubernetes.io/name": "keycloakx", ports: [8080]}

	if in.management == "Managed" {
		// An app's old pods, and its gate's, send users to the old issuer until they have drained.
		out: warmUpSeconds: 30

		out: unsupported: {
			if in.config.database == _|_ if in.config.replicas > 1 {
				"providerSettings.\(in.provider).config.replicas": "more than one server needs config.database"
			}
			for n, upstream in in.settings.upstreams if strings.HasPrefix(upstream.oidc.clientID, "$") {
				"upstreams.\(n).oidc.clientID": "the operator takes a value that starts with $ for a reference to a Secret"
			}
		}
		out: warnings: [
			if in.settings.gateway == _|_ {
				"no Routing is declared, so nothing serves \(in.settings.url)"
			},
			if in.config.database == _|_ {
				"Keycloak keeps its data in a file on one volume; set config.database for production"
			},
			if in.platform.network != _|_ if in.config.database != _|_ if in.config.database.peer == _|_ {
				"Keycloak's network is not isolated, because config.database.peer does not say where its database is"
			},
		]
	}
}
