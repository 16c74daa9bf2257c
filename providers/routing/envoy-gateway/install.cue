package provider

#Install: {
	in: _

	let ns = in.config.namespace
	let gateways = in.settings.gateways
	let tls = #TLS & {context: in}
	let proxyLabels = {
		"app.kubernetes.io/name":      "envoy"
		"app.kubernetes.io/component": "proxy"
	}

	// A Gateway's infrastructure and a route's timeouts became standard in this release.
	out: (_gatewayAPI & {atLeast: "v1.2.0"}).out

	out: components: {
		crds: {
			source: {url: "oci://docker.io/envoyproxy/gateway-crds-helm", version: "v1.9.0"}
			releaseName:     "envoy-gateway-crds"
			targetNamespace: ns
			values: crds: envoyGateway: enabled: true
		}
		controller: {
			source: {url: "oci://docker.io/envoyproxy/gateway-helm", version: "v1.9.0"}
			releaseName:     "envoy-gateway"
			targetNamespace: ns
			dependsOn: [{name: "gateway-api"}, {name: "crds"}]

			// The chart's own copy of the Gateway API is the experimental channel, and would go with the provider.
			values: crds: enabled: false
			integrations: {
				monitoring: metrics: {
					controller: {service: "envoy-gateway", port: "metrics"}
					proxies: {selector: proxyLabels, port: 19001, path: "/stats/prometheus"}
				}
				if len(tls.certificates) > 0 {pki: certificates: tls.certificates}
			}
		}
	}

	out: objects: {
		class: {
			apiVersion: "gateway.networking.k8s.io/v1"
			kind:       "GatewayClass"
			metadata: name:       "envoy-gateway"
			spec: controllerName: "gateway.envoyproxy.io/gatewayclass-controller"
		}
		tls.objects
		for n, g in gateways {
			"gateway/\(n)": (#Gateway & {context: in, key: n}).object
			"proxy/\(n)": {
				apiVersion: "gateway.envoyproxy.io/v1alpha1"
				kind:       "EnvoyProxy"
				metadata: {name: n, namespace: ns}
				spec: provider: {
					type: "Kubernetes"
					kubernetes: {
						envoyDeployment: replicas: in.config.replicas
						envoyService: {
							type: g.service.type
							if len(g.service.annotations) > 0 {annotations: g.service.annotations}
						}
					}
				}
			}
		}
	}

	out: "gateways": {
		for n, _ in gateways
		let parent = (#Parent & {context: in, gateway: n}).ref {
			(n): {namespace: parent.namespace, name: parent.name}
		}
	}

	// The controller marks a route Accepted whether or not its proxies have it yet.
	if in.management == "Managed" {out: warmUpSeconds: 10}

	out: peers: {
		for n, g in gateways
		let parent = (#Parent & {context: in, gateway: n}).ref {
			(n): {
				namespace: ns
				podLabels: proxyLabels & {
					"gateway.envoyproxy.io/owning-gateway-name":      parent.name
					"gateway.envoyproxy.io/owning-gateway-namespace": parent.namespace
				}

				// A proxy runs unprivileged, and listens 10000 above a listener's port.
				if in.management == "Managed" {ports: [10080, if g.tls != _|_ {10443}]}
			}
		}
	}

	out: unsupported: tls.unsupported
}

#Ports: {http: 80, https: 443}

// What ties a Gateway to this controller and to the settings of its proxies.
#Class: {
	gateway: string
	spec: {
		gatewayClassName: "envoy-gateway"
		infrastructure: parametersRef: {group: "gateway.envoyproxy.io", kind: "EnvoyProxy", name: gateway}
	}
}
