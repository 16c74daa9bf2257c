package provider

import "list"

#Install: {
	in: _

	let Ambient = in.config.mode == "Ambient"

	// The modes share the control plane and the agent, which serve ztunnel until the last Addon has left it.
	let ServesAmbient = Ambient || list.Contains(*in.otherModes | [], "Ambient")

	let Chart = {
		source: {url: "https://blob.istio.io/istio-release/charts", version: "1.30.3"}
		targetNamespace: in.config.namespace
		values: global: istioNamespace: in.config.namespace
		if in.config.platform != _|_ {values: global: platform: in.config.platform}
	}

	// The registry that the charts name is retired.
	let Images = {values: global: hub: "docker.io/istio"}

	// Unless told, the charts render their webhooks as Ignore and istiod changes them, which would be drift.
	let FailClosed = {values: base: validationFailurePolicy: "Fail"}

	out: components: {
		base: Chart & FailClosed & {
			source: chart: "base"
			releaseName: "istio-base"
			if in.config.cni || ServesAmbient {translate: #PrivilegedNamespace}
		}

		if in.config.cni || Ambient {
			cni: Chart & Images & {
				source: chart: "cni"
				releaseName: "istio-cni"
				dependsOn: [{name: "base"}]

				// The chart tolerates any taint, and selects Linux itself.
				values: affinity: #NodeAgent.affinity

				// Without the retry, a pod starts outside the mesh whenever the plugin cannot read its labels.
				if ServesAmbient {values: ambient: {enabled: true, enableAmbientDetectionRetry: true}}
			}
		}

		// It asks for no network isolation, because proxies everywhere must reach it.
		istiod: Chart & Images & FailClosed & {
			source: chart: "istiod"
			releaseName: "istiod"
			dependsOn: [{name: "base"}, if in.config.cni {name: "cni"}]
			values: {
				cni: enabled: in.config.cni
				meshConfig: defaultConfig: holdApplicationUntilProxyStarts: true

				// The charts' ambient profile would also change the sidecars that remain during a change of mode.
				if ServesAmbient {env: PILOT_ENABLE_AMBIENT: "true"}
			}
			integrations: monitoring: metrics: istiod: {service: "istiod", port: "http-monitoring"}
		}

		if Ambient {
			ztunnel: Chart & Images & {
				source: chart: "ztunnel"
				releaseName: "ztunnel"
				dependsOn: [{name: "cni"}, {name: "istiod"}]
				values: affinity: #NodeAgent.affinity
				integrations: monitoring: metrics: ztunnel: {workload: "ztunnel", port: "ztunnel-stats"}
			}
		}
	}

	if !Ambient {
		out: peers: istiod: {namespace: in.config.namespace, podLabels: app: "istiod", ports: [15012]}
	}

	// ztunnel calls istiod from its own pod, so apps need no peer.
	if Ambient {
		out: proxyOnNode: true
		out: tunnelPorts: [15008]
		out: probeSources: ["169.254.7.127/32", "fd16:9254:7127:1337:ffff:ffff:ffff:ffff/128"]
	}

	if Ambient && in.management == "Managed" && (*in.config.platform | "") == "openshift" {
		out: unsupported: "providerSettings.\(in.provider).config.mode": "on OpenShift, ztunnel must run in kube-system; install Istio yourself, and set management: External"
	}
}
