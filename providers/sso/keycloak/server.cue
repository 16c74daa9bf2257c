package provider

import (
	"encoding/yaml"
	"strconv"
)

#Restricted: {
	runAsUser:                1000
	runAsNonRoot:             true
	allowPrivilegeEscalation: false
	capabilities: drop: ["ALL"]
	seccompProfile: type: "RuntimeDefault"
}

// The server's component. The chart takes lists as YAML text and passes them through tpl, so only values whose
// form is checked go into them. Free text reaches the server in Secrets and through the operator.
#Server: {
	context: _

	let config = context.config
	let settings = context.settings
	let external = config.database != _|_

	component: {
		source: {url: "oci://ghcr.io/codecentric/helm-charts/keycloakx", version: "7.1.11"}
		releaseName:     "keycloak"
		targetNamespace: config.namespace

		// The first start builds the server and creates its tables.
		lifecycle: timeout: "10m"

		secrets: {
			"keycloak-admin": data: {username: "admin", password: #"{{ password "admin" }}"#}
			if external {
				"keycloak-database": data: {
					for key in ["username", "password"] {
						(key): "{{ addonSecret \(strconv.Quote(config.database.secretName)) \(strconv.Quote(key)) }}"
					}
				}
			}
			for n, upstream in settings.upstreams
			let secret = upstream.oidc.clientSecret {
				"keycloak-upstreams": data: (n):              "{{ addonSecret \(strconv.Quote(secret.name)) \(strconv.Quote(secret.key)) }}"
				(#Discovery.secretName): data: "\(n).issuer": "{{ \(strconv.Quote(upstream.oidc.issuer)) }}"
			}
		}

		values: {
			fullnameOverride: "keycloak"
			replicas:         config.replicas
			command: ["/opt/keycloak/bin/kc.sh", "start"]
			http: relativePath: "/"
			proxy: mode:        "xforwarded"
			securityContext: #Restricted

			// The server sizes its heap by the limit.
			resources: {requests: {cpu: "500m", memory: "1Gi"}, limits: memory: "2Gi"}

			let fromSecret = {
				KC_BOOTSTRAP_ADMIN_USERNAME: {name: "keycloak-admin", key: "username"}
				KC_BOOTSTRAP_ADMIN_PASSWORD: {name: "keycloak-admin", key: "password"}
				if external {
					KC_DB_USERNAME: {name: "keycloak-database", key: "username"}
					KC_DB_PASSWORD: {name: "keycloak-database", key: "password"}
				}
			}
			let literal = {
				KC_HOSTNAME:           settings.url
				KC_LOG_CONSOLE_OUTPUT: "json"
				if external {
					KC_DB:              "postgres"
					KC_DB_URL_HOST:     config.database.host
					KC_DB_URL_PORT:     "\(config.database.port)"
					KC_DB_URL_DATABASE: config.database.name
				}
				if !external {KC_DB: "dev-file", KC_CACHE: "local"}
			}
			extraEnv: yaml.Marshal([
				for variable, text in literal {name: variable, value: text},
				for variable, ref in fromSecret {name: variable, valueFrom: secretKeyRef: ref},
			])
			extraVolumeMounts: yaml.Marshal([
				{name: "trust", mountPath: "/opt/keycloak/conf/truststores", readOnly: true},
				if !external {name: "data", mountPath: "/opt/keycloak/data"},
			])

			if !external {
				cache: stack: "custom"
				volumeClaimTemplates: yaml.Marshal([{
					metadata: name: "data"
					spec: {accessModes: ["ReadWriteOnce"], resources: requests: storage: "1Gi"}
				}])
			}
			if len(settings.upstreams) > 0 {
				extraInitContainers: yaml.Marshal([#Discovery.container & {image: config.discoveryImage}])
				rbac: {create: true, rules: [#Discovery.rule]}
			}
		}

		translate: """
			import "encoding/yaml"

			values: extraVolumes: yaml.Marshal([
				{name: "endpoints", secret: {secretName: "\(#Discovery.secretName)", optional: true}},
				if platform.pki.enabled {name: "trust", configMap: name: platform.pki.trustBundle.configMapName},
				if !platform.pki.enabled {name: "trust", emptyDir: {}},
			])
			"""

		integrations: {
			// Neither the admin console nor the master realm is routed.
			routing: routes: login: {
				service: "keycloak-http"
				port:    "http"
				host:    settings.host
				paths: ["/realms/\(config.realm)", "/resources"]
				if settings.gateway != _|_ {gateway: settings.gateway}
			}
			monitoring: metrics: server: {workload: "keycloak", port: "http-internal"}
			logging: format:  "JSON"
			pki: trustBundle: true

			// A database that is no peer could not be reached from an isolated network.
			if !external || config.database.peer != _|_ {
				network: {
					sameNamespace: "Allow"
					if external {egress: database: {to: named: config.database.peer, ports: [config.database.port]}}
					if len(settings.upstreams) > 0 {
						egress: discovery: to: builtin: "APIServer"
						egress: internet: to: builtin:  "Internet"
						if config.upstreamPeer != _|_ {egress: upstreams: to: named: config.upstreamPeer}
					}
				}
			}
		}
	}
}
