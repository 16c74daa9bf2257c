package provider

import "encoding/yaml"

#Install: {
	in: _
	let Namespace = in.config.namespace

	let Chart = {
		source: {url: "https://helm.linkerd.io/edge", version: "2026.8.3"}
		targetNamespace: Namespace
	}

	// Each webhook's Service, by its key in the chart's values.
	let Webhooks = {
		proxyInjector:    "linkerd-proxy-injector"
		profileValidator: "linkerd-sp-validator"
		policyValidator:  "linkerd-policy-validator"
	}

	// The oldest release that Linkerd supports.
	out: (_gatewayAPI & {atLeast: "v1.2.1"}).out

	out: components: crds: Chart & {
		source: chart: "linkerd-crds"
		releaseName: "linkerd-crds"

		// The control plane's pods are meshed, so their init containers need NET_ADMIN and NET_RAW.
		translate: #PrivilegedNamespace
	}

	if in.config.cni {
		out: components: cni: Chart & {
			source: chart: "linkerd2-cni"
			releaseName: "linkerd-cni"
			dependsOn: [{name: "crds"}]

			// The chart tolerates any taint, and selects Linux itself.
			patches: [{
				target: {kind: "DaemonSet", name: "linkerd-cni"}
				patch: yaml.Marshal({spec: template: spec: {
					affinity: #NodeAgent.affinity
					containers: [{name: "install-cni", securityContext: allowPrivilegeEscalation: false}]
				}})
			}]
		}
		out: components: "control-plane": values: cniEnabled: true
	}

	// It asks for no network isolation, because pods of every namespace must reach it.
	out: components: "control-plane": Chart & {
		source: chart: "linkerd-control-plane"
		releaseName: "linkerd-control-plane"

		// The policy controller looks for route kinds only when it starts.
		dependsOn: [{name: "crds"}, {name: "gateway-api"}, if in.config.cni {name: "cni"}]

		// The chart has no identity of its own, and would make new webhook certificates with every render.
		// These are generated once. Only the authorities' certificates go in the values, never a key.
		secrets: {
			"linkerd-identity-issuer": #KeyPair & {
				#authority: #"certificateAuthority "trust-anchor" "root.linkerd.\#(in.config.clusterDomain)""#
				#subject:   #"intermediateAuthority "issuer" "identity.\#(Namespace).\#(in.config.clusterDomain)" "trust-anchor""#
			}
			for service in Webhooks {
				"\(service)-k8s-tls": #KeyPair & {
					#authority: #"certificateAuthority "webhooks" "Linkerd webhooks""#
					#subject:   #"serverCertificate "\#(service)" "webhooks" "\#(service).\#(Namespace).svc""#
				}
			}
		}
		valuesFrom: [
			{kind: "Secret", name: "linkerd-identity-issuer", key: "ca.crt", targetPath: "identityTrustAnchorsPEM"},
			for webhook, service in Webhooks {
				{kind: "Secret", name: "\(service)-k8s-tls", key: "ca.crt", targetPath: "\(webhook).caBundle"}
			},
		]

		values: {
			clusterDomain: in.config.clusterDomain
			identity: issuer: scheme: "kubernetes.io/tls"
			for webhook, _ in Webhooks {(webhook): externalSecret: true}

			// It reports to the project, on a schedule that the chart takes from the clock.
			disableHeartBeat: true

			// A pod that missed its proxy would run with no policy, so the injector fails closed. The selector
			// keeps its outage from stopping any pod outside the mesh.
			webhookFailurePolicy: "Fail"
			proxyInjector: objectSelector: matchLabels: "linkerd.io/inject": "enabled"
		}

		// The policy validator is asked about every route of the Gateway API. While it is down, or not up yet, that
		// would stop every write of a gateway's routes.
		patches: [{
			target: {kind: "ValidatingWebhookConfiguration", name: "linkerd-policy-validator-webhook-config"}
			patch: yaml.Marshal({webhooks: [{
				name: "linkerd-policy-validator.linkerd.io"
				matchConditions: [{
					name: "not-only-for-gateways"
					expression: """
						request.resource.group != 'gateway.networking.k8s.io' || has(object.spec.parentRefs) &&
						object.spec.parentRefs.exists(p, has(p.group) && p.group != 'gateway.networking.k8s.io')
						"""
				}]
			}]})
		}]

		integrations: monitoring: metrics: {
			destination: {workload: "linkerd-destination", port: "dest-admin"}
			policy: {workload: "linkerd-destination", port: "policy-admin"}
			identity: {workload: "linkerd-identity", port: "ident-admin"}
			injector: {workload: "linkerd-proxy-injector", port: "injector-admin"}
		}
	}

	out: peers: {
		[Component=_]: {namespace: Namespace, podLabels: "linkerd.io/control-plane-component": Component}
		identity: ports: [8080]
		destination: ports: [8086, 8090]
	}
	out: tunnelPorts: [4143]
}

// A TLS Secret, from the template calls that make a certificate and its authority.
#KeyPair: {
	#authority: string
	#subject:   string

	type: "kubernetes.io/tls"
	data: {
		"ca.crt":  "{{ (\(#authority)).Cert }}"
		"tls.crt": "{{ $_ := \(#authority) }}{{ (\(#subject)).Cert }}"
		"tls.key": "{{ $_ := \(#authority) }}{{ (\(#subject)).Key }}"
	}
}
