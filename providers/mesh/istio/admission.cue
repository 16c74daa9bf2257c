package provider

// What the pods need under an AdmissionControl. A platform without one gets none of it, so that nothing restarts there.
#Install: {
	in: _

	let Level = *in.platform.admission.settings.level | ""
	let Ambient = in.config.mode == "Ambient"

	if Level != "" && (in.config.cni || Ambient) {
		out: components: cni: integrations: admission: exemptions: agent: {
			workload: "istio-cni-node"
			rules: ["Capabilities", "HostPath", "Privileged", "RunAsRoot"]
			reason: "It installs a network plugin on the node, and enters the network namespaces of pods."
		}
	}

	if Level != "" && Ambient {
		out: components: ztunnel: integrations: admission: exemptions: proxy: {
			workload: "ztunnel"
			rules: ["Capabilities", "HostPath", "Privileged", "RunAsRoot"]
			reason: "It opens sockets in the network namespaces of pods, which the node's agent hands to it."
		}
	}

	if Level != "" && !in.config.cni && !Ambient && in.management == "Managed" {
		out: warnings: [
			"pods in the mesh get an init container that AdmissionControl does not allow; set providerSettings.istio.config.cni",
		]
	}

	if Level == "Restricted" {
		out: components: istiod: values: {
			seccompProfile: #Confined.seccompProfile
			global: proxy: seccompProfile: #Confined.seccompProfile
		}
	}
}
