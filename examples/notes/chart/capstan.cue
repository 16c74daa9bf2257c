#Parameters: database?: {host: string, port: *5432 | int, secretName: string}

values: {
	existingSecret: "notes-env"
	if platform.routing.enabled {externalURL: platform.routing.routes.web.url}
	if platform.sso.enabled {
		oidc: {issuer: platform.sso.issuer, clientID: platform.sso.clients.web.id}
	}
}

if parameters.database != _|_ {
	integrations: network: {
		optional: true
		egress: database: {to: named: "postgres", ports: [parameters.database.port]}
	}
}
