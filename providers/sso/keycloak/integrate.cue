package provider

import "list"

#Integrate: {
	in: _

	out: objects: {
		for n, client in in.request.clients {
			"client/\(n)": {
				apiVersion: "v1.edp.epam.com/v1"
				kind:       "KeycloakClient"
				metadata: {name: client.objectName, namespace: in.addon.namespace}
				spec: {
					clientId: client.id
					realmRef: {kind: "ClusterKeycloakRealm", name: in.config.realm}

					// With all of a user's roles, an app's token would open the user's account, and an assertion would
					// repeat the attribute Role, which many SAML libraries refuse.
					fullScopeAllowed: false

					// Not webUrl, which would allow every redirect below it.
					if client.url != _|_ {homeUrl: client.url}
					if len(client.redirectURIs) > 0 {redirectUris: client.redirectURIs}
					if client.protocol == "OIDC" {(#OIDC & {"client": client}).spec}
					if client.protocol == "SAML" {(#SAML & {"client": client}).spec}
				}
			}
		}
	}
}

#OIDC: {
	client: _
	spec: {
		protocol: "openid-connect"
		attributes: "post.logout.redirect.uris": [if client.url != _|_ {"+##\(client.url)##\(client.url)/*"}, "+"][0]

		// In any other form the operator would rewrite the field.
		if client.secret != _|_ {secret: "$\(client.secret.name):\(client.secret.key)"}

		// The operator would drop public: false, which Capstan would then take for drift.
		if client.public {
			public: true
			attributes: "pkce.code.challenge.method": "S256"
			webOrigins: ["+"]
		}

		defaultClientScopes: ["basic", for scope in client.scopes if scope != "openid" && scope != "offline_access" {scope}]
		if list.Contains(client.scopes, "offline_access") {optionalClientScopes: ["offline_access"]}
		...
	}
}

// An assertion's attributes have the names of the claims in the facts.
#SAML: {
	client: _
	spec: {
		protocol: "saml"

		// SAML has no client secret. For a client that is not public the operator would make one.
		public: true
		attributes: {
			"saml.server.signature":    "true"
			"saml.assertion.signature": "true"
			"saml.client.signature":    "false"
			"saml.force.post.binding":  "true"
			if len(client.redirectURIs) > 0 {saml_assertion_consumer_url_post: client.redirectURIs[0]}
		}
		protocolMappers: [for mapper in [
			{name: "username", type: "saml-user-property-mapper", config: {"attribute.name": "preferred_username", "user.attribute": "username"}},
			{name: "email", type: "saml-user-property-mapper", config: {"attribute.name": "email", "user.attribute": "email"}},
			{name: "realm groups", type: "saml-group-membership-mapper", config: {"attribute.name": "groups", single: "true", "full.path": "false"}},
			{name: "upstream groups", type: "saml-user-attribute-mapper", config: {"attribute.name": "groups", "user.attribute": #UpstreamGroups}},
		] {
			name:           mapper.name
			protocol:       "saml"
			protocolMapper: mapper.type
			config: {mapper.config, "attribute.nameformat": "Basic"}
		}]
		...
	}
}
