package provider

contract:    "v1"
capability:  "sso"
description: "Dex, an OpenID Connect broker that keeps its state in the cluster"

minKubernetesVersion: "1.30"

apis: [{group: "dex.coreos.com", version: "v1", kind: "OAuth2Client"}]

// Not clients.protocol: Dex does not serve SAML to apps.
honours: [
	"clients", "clients.redirectPaths", "clients.public", "clients.loopbackRedirects", "clients.scopes", "gates",
]

#Config: {
	// Where Dex runs, and reads its clients.
	namespace: *"dex" | =~"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$"
	replicas:  *2 | int & >0

	// A peer of NetworkIsolation that holds the upstreams which are not on the internet.
	upstreamPeer?: string

	// Also reads claims from the upstreams' userinfo endpoints, which every upstream must then have.
	userInfo: *false | bool

	// For a trial, where there is no upstream.
	users?: #Users

	// For the gates of routes that ask for auth.
	gate: #GateConfig
}
