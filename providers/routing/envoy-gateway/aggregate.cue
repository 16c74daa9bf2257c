package provider

import (
	"list"
	"path"
	"strings"
)

// The gateways with a consent that an Addon has routes on.
#Share: gateways!: [...string]

// Admits those Addons' namespaces to the listeners. A share may be older than the consent, which is why it is
// checked again.
#Aggregate: {
	in: {shares: [...{share: #Share, ...}], settings: _, namespace: _, ...}

	out: objects: {
		for n, gateway in in.settings.gateways if gateway.allow != _|_ {
			"gateway/\(n)": (#Gateway & {
				context: in
				key:     n
				admitted: [
					for s in in.shares if list.Contains(s.share.gateways, n)
					let consents = [for glob in gateway.allow.namespaces if path.Match(glob, s.addon.namespace, path.Unix) {glob}]
					if len(consents) > 0 || strings.HasPrefix(s.addon.id, "\(in.namespace)/") {
						s.addon.namespace
					},
				]
			}).object
		}
	}
}
