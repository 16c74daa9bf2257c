package provider

import "strings"

// One Traefik serves all the Gateways that it sees at one address. So that a private gateway's routes cannot be
// reached at a public one's, each gateway has its own release, which sees only its own GatewayClass.
#Install: {
	in: _

	let ns = in.config.namespace
	let gateways = in.settings.gateways
	let tls = #TLS & {context: in}
	let classLabel = "capstan.dev/gateway"

	// Traefik serves nothing until it can watch TLSRoutes at v1, which came with this release.
	out: (_gatewayAPI & {atLeast: "v1.5.0"}).out

	out: components: {
		for n, g in gateways
		let release = "traefik-\(n)" {
			"gateway-\(n)": {
				source: {url: "https://traefik.github.io/charts", chart: "traefik", version: "41.3.0"}
				releaseName:     release
				targetNamespace: ns
				dependsOn: [{name: "gateway-api"}]

				// Every release brings Traefik's own CRDs, which nothing here uses.
				lifecycle: rules: [{match: kind: "CustomResourceDefinition", create: "SkipIfExists"}]
				values: {
					fullnameOverride:      release
					instanceLabelOverride: release
					deployment: replicas: in.config.replicas
					resources: requests: {cpu: "100m", memory: "128Mi"}
					global: {checkNewVersion: false, sendAnonymousUsage: false}
					api: dashboard: false
					log: format:    "json"

					// An Ingress or an IngressRoute would pass by both consent and claims on hosts.
					ingressClass: enabled: false
					providers: {
						kubernetesCRD: enabled:     false
						kubernetesIngress: enabled: false
						kubernetesGateway: {enabled: true, labelSelector: "\(classLabel)=\(n)"}
					}
					gateway: enabled:      false
					gatewayClass: enabled: false

					for port in ["web", "websecure"] {
						ports: (port): transport: respondingTimeouts: readTimeout: in.config.readTimeout
					}
					ports: websecure: expose: default: g.tls != _|_
					service: {
						spec: type: g.service.type

						// The chart passes these through tpl.
						annotations: {
							for key, value in g.service.annotations {(key): strings.Replace(value, "{{", "{{`{{`}}", -1)}
						}
					}
				}
				integrations: {
					monitoring: metrics: proxy: {workload: release, port: "metrics"}
					logging: format: "JSON"
					if tls.certificates[n] != _|_ {pki: certificates: (n): tls.certificates[n]}
				}
			}
		}
	}

	out: objects: {
		tls.objects
		for n, _ in gateways {
			"class/\(n)": {
				apiVersion: "gateway.networking.k8s.io/v1"
				kind:       "GatewayClass"
				metadata: {name: "traefik-\(n)", labels: (classLabel): n}
				spec: controllerName: "traefik.io/gateway-controller"
			}
			"gateway/\(n)": (#Gateway & {context: in, key: n}).object
		}
	}

	out: "gateways": {
		for n, _ in gateways
		let parent = (#Parent & {context: in, gateway: n}).ref {
			(n): {namespace: parent.namespace, name: parent.name}
		}
	}

	// Traefik marks a route Accepted up to two seconds before it serves it, and the apps' NetworkPolicies take time too.
	if in.management == "Managed" {out: warmUpSeconds: 10}

	out: peers: {
		for n, g in gateways {
			(n): {
				namespace: ns
				podLabels: "app.kubernetes.io/name": "traefik"
				if in.management == "Managed" {
					podLabels: "app.kubernetes.io/instance": "traefik-\(n)"
					ports: [#Ports.http, if g.tls != _|_ {#Ports.https}]
				}
			}
		}
	}

	out: unsupported: {
		tls.unsupported
		if in.management == "Managed" for n, _ in gateways if len(n) > 39 {
			"gateways.\(n)": "the name becomes part of a component's, so it may have at most 39 characters"
		}
	}
}

// Traefik matches a listener to an entry point by the container's port. The Service maps 80 and 443 to these.
#Ports: {http: 8000, https: 8443}

// What ties a Gateway to its own Traefik.
#Class: {
	gateway: string
	spec: gatewayClassName: "traefik-\(gateway)"
}
