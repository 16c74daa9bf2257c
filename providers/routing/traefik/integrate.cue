package provider

import "strings"

#Integrate: {
	in: _

	let routes = in.request.routes
	let gateways = in.settings.gateways

	out: objects: {
		for n, route in routes {
			"route/\(n)": {
				apiVersion: "gateway.networking.k8s.io/v1"
				kind:       "HTTPRoute"
				metadata: {name: route.objectName, namespace: in.addon.namespace}
				spec: {
					parentRefs: [(#Parent & {context: in, gateway: route.gateway}).ref]
					hostnames: [route.host]
					rules: [{
						matches: [for prefix in route.paths {path: {type: "PathPrefix", value: prefix}}]
						backendRefs: [{name: route.service.name, port: route.service.port}]
					}]
				}
			}
		}
	}

	if in.management == "Managed" {
		let restricted = [for route in routes if gateways[route.gateway].allow != _|_ {route.gateway}]
		if len(restricted) > 0 {out: share: "gateways": restricted}

		out: warnings: [
			for n, route in routes
			let gateway = gateways[route.gateway]
			if gateway.tls.fromPKI != _|_
			if route.host != gateway.domain && route.host != "\(strings.Split(route.host, ".")[0]).\(gateway.domain)" {
				"routes.\(n): the certificate of gateway \(route.gateway), for *.\(gateway.domain), does not cover \(route.host)"
			},
		]
	}
}
