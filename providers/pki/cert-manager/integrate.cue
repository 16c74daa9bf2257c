package provider

import "strings"

#Integrate: {
	in: _
	let Bundle = in.request.trustBundle

	out: objects: [_]: metadata: namespace: in.addon.namespace

	for name, c in in.request.certificates {
		out: objects: "certificates/\(name)": {
			apiVersion: "cert-manager.io/v1"
			kind:       "Certificate"
			metadata: "name": c.objectName
			spec: {
				secretName: c.secretName
				dnsNames:   c.dnsNames
				issuerRef: {group: "cert-manager.io", kind: "ClusterIssuer", "name": c.issuer}
				usages: ["digital signature", "key encipherment", for usage in c.usages {"\(strings.ToLower(usage)) auth"}]
				if c.duration != _|_ {duration: c.duration.text}
			}
		}

		if in.settings.issuers[c.issuer].acme == _|_ if c.duration != _|_ if c.duration.seconds < 3600 {
			out: unsupported: "certificates.\(name).duration": "cert-manager issues certificates for an hour at least"
		}

		if in.settings.issuers[c.issuer].acme != _|_ {
			let Wildcards = [for host in c.dnsNames if strings.HasPrefix(host, "*.") {host}]

			if c.duration != _|_ {
				out: unsupported: "certificates.\(name).duration": "an ACME server chooses the duration itself"
			}
			if len(Wildcards) > 0 && in.management == "Managed" && in.config.solvers[c.issuer] == _|_ {
				out: unsupported: "certificates.\(name).dnsNames": "\(Wildcards[0]) needs a DNS-01 solver; give one in the provider's config.solvers.\(c.issuer)"
			}
		}
	}

	if Bundle != _|_ {
		out: objects: trustBundle: {
			apiVersion: "v1"
			kind:       "ConfigMap"
			metadata: name:     Bundle.configMapName
			data: (Bundle.key): Bundle.pem
		}
	}
}
