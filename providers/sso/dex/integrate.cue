package provider

#Integrate: {
	in: _

	// An object's name has at most 253 characters, which is 158 bytes in base32, and eight go to the suffix.
	let longestID = 150

	for n, client in in.request.clients {
		if len(client.id) > longestID {
			out: unsupported: "clients.\(n)": "Dex cannot store a client ID of more than \(longestID) characters; shorten the client's name"
		}
		out: objects: "client/\(n)": {
			apiVersion: "dex.coreos.com/v1"
			kind:       "OAuth2Client"
			metadata: {
				// Dex finds a client by this name alone. The suffix is the 64-bit FNV hash of nothing.
				name: (#Base32 & {text: client.id, suffixHex: "cbf29ce484222325"}).out
				namespace: in.config.namespace
			}
			id:     client.id
			name:   client.id
			public: client.public
			if len(client.redirectURIs) > 0 {redirectURIs: client.redirectURIs}
		}
	}

	out: secrets: [
		for n, client in in.request.clients if client.secret != _|_ {
			{object: "client/\(n)", pointer: "/secret", name: client.secret.name, key: client.secret.key}
		},
	]
}
