package provider

contract:    "v1"
capability:  "routing"
description: "Kubernetes Ingresses, for an ingress controller that the cluster already has"

// An Ingress has no timeout, so an Addon that asks for routes.timeout is told that it is Unsupported.
honours: ["routes", "routes.gateway", "routes.subdomain", "routes.host", "routes.paths"]

#Config: {
	// The IngressClass behind each gateway, unless it has the gateway's name.
	classes: [string]: string
}

#Install: {
	in: _

	if in.management == "Managed" {
		out: unsupported: management: "it installs no controller; set management: External"
	}

	// The pods that call apps, unless spec.external.peers says otherwise. Capstan lets them through
	// network isolation and the mesh.
	for gateway, _ in in.settings.gateways {
		out: peers: (gateway): {namespace: "ingress", podLabels: {}}
	}
}

#Integrate: {
	in: _

	for key, route in in.request.routes {
		out: objects: (key): {
			apiVersion: "networking.k8s.io/v1"
			kind:       "Ingress"
			metadata: {name: route.objectName, namespace: in.addon.namespace}
			spec: {
				ingressClassName: *in.config.classes[route.gateway] | route.gateway
				rules: [{
					host: route.host
					http: paths: [for prefix in route.paths {
						path:     prefix
						pathType: "Prefix"
						backend: service: {name: route.service.name, port: number: route.service.port}
					}]
				}]

				// With no Secret named, the controller serves its default certificate.
				if in.settings.gateways[route.gateway].tls != _|_ {tls: [{hosts: [route.host]}]}
			}
		}
	}
}
