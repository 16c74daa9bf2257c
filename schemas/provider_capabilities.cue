package schemas

// What differs between the capabilities, in version v1 of the provider contract:
//   fields    what `honours` may list; "a.b" is the field b of each entry of a
//   settings  in.settings
//   request   in.request of #Integrate; an entry that is turned off is absent, and an empty map is present
//   facts     out.facts of #Install
//   peers     the entries of out.peers that allowances are derived from
// Text that an app's author wrote may hold anything: quote it wherever it goes into another language.
#Capabilities: [#Key]: {fields: [...string], settings: _, request: _, facts: _, peers: _}

// A port of some pods. It has a number, a name or both: a port of pods that no chart renders is known only
// as the author or the Service gave it.
#ContainerPort: {
	number?: int
	name?:   string

	// A container lists the port.
	declared: bool
}

#Service: {
	name: string

	// Its labels, less those that change with each release. Other Services may have them too.
	labels: #Labels
	port:   int

	// Absent if the port has no name.
	portName?: string
}

// A resolved target.
#Target: {
	// Present if the author named a Service.
	service?: #Service

	// Matches the pods, in the app's namespace.
	selector: #Labels
	port:     #ContainerPort
}

#Storage: {size: string, className?: string}

// Globs of namespaces. Capstan enforces consent before it calls #Integrate.
#Consent: {namespaces: [...string]}

// Strictness belongs to each Addon's objects and pod metadata, never to the mesh as a whole: during a swap,
// Addons are relaxed one by one.
#Capabilities: mesh: {
	fields: ["plaintextPorts", "exclude"]
	settings: mtls: "Strict" | "Permissive"
	request: {
		// Permissive also while a Strict mesh is relaxed for a swap.
		mtls: "Strict" | "Permissive"

		// Matches all of the app's pods, and no neighbour's.
		selector: #Labels

		// Only the callers listed here may connect. Otherwise anyone may whom mtls admits. It is true when
		// mtls is Strict and the app's network is isolated.
		restricted: bool

		// Who may call every port: all of the app's namespace, or else just the app's own service accounts.
		sameNamespace: bool
		serviceAccounts: [...string]

		// The workloads that join the mesh. The gates of the app's routes are among them, and not in in.addon.workloads.
		workloads: [...{
			id:         string
			objectName: #ObjectName

			// The workload's selector, narrowed to the app's pods.
			selector: #Labels

			// Those that its pods have from the app, if any. Its author may have written anything in them.
			annotations?: [string]: string

			// Every TCP port that the workload or one of its Services lists or a target names, once, sorted by number.
			ports: [...{
				objectName: #ObjectName
				number:     int
				name?:      string
				declared:   bool

				// Callers outside the mesh may connect. The network decides which of them can.
				plaintext: bool

				// Callers in the mesh from these other namespaces may connect.
				namespaces: [...string]

				// Beside a gate, the app's namespace is admitted port by port. It is then among `namespaces`, or for a
				// plaintext port this is set.
				sameNamespace?: true
			}]
		}]

		// Those of #Install, and during a swap the other mesh's too.
		tunnelPorts?: [...int]

		// The ids of the workloads that stay out, even if their namespace is enrolled.
		excluded: [...string]
	}
	facts: {}

	// The control plane. A meshed app may reach every peer.
	peers: [string]: #Peer
}

#Capabilities: network: {
	fields: ["sameNamespace", "ingress", "egress", "operands"]
	settings: {
		peers: [string]: {cidrs: [...string]} | {namespace: string, selector?: #Labels}
		internetExcept: [...string]
	}

	// Everything that is allowed, declared or derived, grouped by the pods that it applies to. The first policy
	// selects all of the app's pods and has both directions. A direction that is present denies what no rule of
	// any policy allows; one that is absent says nothing.
	request: policies: [...{
		objectName: #ObjectName
		selector:   #Labels

		// The policy must leave out every pod that has a label with this key. Only a provider that honours
		// "operands" is given it.
		withoutLabel?: string
		ingress?: [...#NetworkRule]
		egress?: [...#NetworkRule]
	}]
	facts: {}
	peers: {}
}

#NetworkRule: {
	// Where the rule comes from, such as "network.ingress.shop" or "routing.routes.web".
	origin: string
	peers: [#NetworkPeer, ...#NetworkPeer]

	// A number or a container port's name. None means every port and protocol, and a protocol alone all of its
	// ports. A rule whose one peer is built in has none unless the author gave some: the provider knows them.
	// With endPort it is the range from port to that, both included.
	ports: [...{port?: int | string, endPort?: int, protocol: "TCP" | "UDP"}]
}

// Pods, where an empty selector is the whole namespace; addresses; or something that only the provider can locate.
#NetworkPeer: {namespace: string, selector: #Labels} |
	{cidr: string, except: [...string]} |
	{builtin: "APIServer" | "DNS"}

// During a swap every Addon is integrated by both providers, so their objects need different names.
#Capabilities: routing: {
	fields: ["routes", "routes.gateway", "routes.subdomain", "routes.host", "routes.paths", "routes.timeout"]
	settings: {
		domain:         string
		defaultGateway: string
		gateways: [string]: {
			domain: string

			// The Secret is in the operator's namespace. For fromPKI, have a component ask for a certificate
			// with dnsNames, which only the platform's Addons may.
			tls?: {secretName: string} | {fromPKI: true}
			service: {type: "LoadBalancer" | "NodePort" | "ClusterIP", annotations: [string]: string}

			// Absent if everyone may use it. The platform's own Addons always may.
			allow?: #Consent
		}
	}
	request: routes: [string]: {
		objectName: #ObjectName
		gateway:    string

		// It may lie outside the gateway's domain.
		host: string
		paths: [string, ...string]
		timeout?: #Duration

		// The app's, or its gate's if the route asks for auth.
		service: #Service
	}
	facts: {}

	// One for each gateway, by its name: the pods that call apps.
	peers: [string]: #Peer
}

#Capabilities: monitoring: {
	fields: [
		"metrics", "metrics.path", "metrics.scheme", "metrics.interval", "metrics.bearerToken",
		"alerts", "alerts.for", "alerts.severity", "dashboards", "query", "receivers",
	]
	settings: {
		retention:      #Duration
		scrapeInterval: #Duration
		storage?:       #Storage
		allowQuery:     #Consent

		// Absent if there are none. They are refused unless the provider is Managed and honours "receivers". While there
		// are some, a tenant's alert must carry its Addon's namespace as the label namespace, whatever its expr gives.
		receivers?: [string]: #Receiver

		// Capstan itself, in the namespace in.namespace. A Managed provider should scrape it and load its rules.
		operator: {
			selector: #Labels

			// The name of a container port, which serves /metrics over HTTP.
			port: string

			// Its series must carry this as the label job, and keep their own label namespace, which is an Addon's.
			job: string

			// A JSON list of Prometheus alerting rules.
			rules: string
		}
	}
	request: {
		metrics: [string]: {
			objectName: #ObjectName

			// Every series must carry it as the label job, and the app's namespace as the label namespace.
			job:    string
			target: #Target
			path:   string
			scheme: "HTTP" | "HTTPS"

			// Absent for the platform's.
			interval?:    #Duration
			bearerToken?: #SecretKey
		}
		alerts: [string]: {
			expr:     string
			for?:     #Duration
			severity: "Warning" | "Info" | "Critical"
			summary:  string

			// A Go template that prints summary, for an engine that expands annotations.
			summaryTemplate: string
		}
		dashboards: [string]: {objectName: #ObjectName, json: string}
		query: bool
	}
	facts: query: {url!: string, api!: "Prometheus"}
	peers: {scraper!: #Peer, query!: #Peer}
}

// It has exactly one of webhook, slack, pagerDuty and email. Their Secrets are in the operator's namespace: copy them
// with addonSecret in a component's `secrets`, and keep them out of its values.
#Receiver: {
	webhook?: url: #SecretKey
	slack?: {url: #SecretKey, channel?: string}
	pagerDuty?: routingKey: #SecretKey
	email?: {
		to: [string, ...string]
		from: string

		// <host>:<port>.
		server:     string
		plaintext?: bool
		username?:  string
		password?:  #SecretKey
	}

	// It gets the alerts that pass both filters. One that is absent passes all.
	severities?: [...("Warning" | "Info" | "Critical")]
	namespaces?: [...string]

	// An RE2 expression without anchors, which matches the names that the globs of namespaces do.
	namespacesPattern?: string
}

// During a swap both providers get each Addon's share.
#Capabilities: logging: {
	fields: ["format", "excludeContainers", "query"]
	settings: {retention: #Duration, storage?: #Storage, allowQuery: #Consent}

	// Each excluded container is one of some workload in in.addon.workloads.
	request: {format: "Text" | "JSON", excludeContainers: [...string], query: bool}
	facts: query: {url!: string, api!: "LogQL" | "LogsQL"}
	peers: query!: #Peer
}

#Capabilities: sso: {
	fields: [
		"clients", "clients.protocol", "clients.redirectPaths", "clients.public", "clients.loopbackRedirects",
		"clients.scopes", "gates",
	]
	settings: {
		// The host belongs to the capability. A component serves it with an ordinary route, on paths that the
		// other providers do not use, because two of them share it during a swap.
		host: string

		// The scheme and the host.
		url: string

		// Absent if Routing is not declared.
		gateway?: string
		upstreams: [string]: {
			displayName: string
			oidc: {issuer: string, clientID: string, clientSecret: #SecretKey, scopes: [...string]}
		}
	}
	request: clients: [string]: {
		objectName: #ObjectName
		id:         string
		protocol:   "OIDC" | "SAML"
		public:     bool

		// The URL of the client's route, if it names one.
		url?: string

		// Those on the route, then those on loopback.
		redirectURIs: [...string]
		scopes: [...string]

		// In the app's namespace, generated by Capstan. Absent for a public client and for SAML.
		secret?: #SecretKey
	}

	// By route, for those that ask for auth. Only a provider that honours "gates" is given any.
	request: gates?: [string]: #RouteGate
	facts: {
		issuer!: string
		endpoints!: {
			discovery!:     string
			authorization!: string
			token!:         string
			userInfo!:      string
			jwks!:          string
			endSession?:    string
		}
		claims!: {username!: string, email!: string, groups!: string}
		saml?: {entityID!: string, loginURL!: string, metadataURL!: string}
	}

	// An app with a client may reach it, and the pods of the capability's gateway.
	peers: server!: #Peer
}

// A proxy in the app's namespace, which passes a request on only if its user has logged in and is admitted, or its path
// is public. It sets X-Forwarded-User, -Email, -Groups and -Preferred-Username, and passes on none that a caller sent.
// Its pods meet the restricted Pod Security level, and state their requests and limits. They are written with the
// operator's rights, so keep what an app's author wrote out of their spec.
#RouteGate: {
	// Make a Deployment, a Service and a ServiceAccount of this name, which is the same under every provider. Capstan
	// restarts the pods when one of the Addon's Secrets that they read changes.
	objectName: #ObjectName

	// Selects the pods, and labels each object. podLabels includes it.
	selector:  #Labels
	podLabels: #Labels

	// Of the pods and of the Service, for plain HTTP.
	port: int

	// Its entry in request.clients, whose one redirect URI is <url><prefix>/callback.
	client: string

	// In the app's namespace: 32 letters and digits, generated by Capstan.
	cookieSecret: #SecretKey

	// The route's host, and the path on it under which the gate's own pages lie.
	host:   string
	prefix: string

	// A member of any is admitted. With none, every user is.
	groups: [...string]

	// Prefixes that match whole segments. None ends in a slash, or has a % or a ;.
	publicPaths: [...string]

	// The URL of the app's Service.
	upstream: string

	// The gate and the app are in the mesh.
	meshed: bool

	// That of Routing.
	drain?: #Duration

	// The platform's authorities in PEM, to trust beside the system's for the issuer. It may be empty.
	trustedCAs: string

	// The NetworkPolicy to make for the app's pods, if the Addon's own isolation does not close their port. A rule with
	// no peers admits everyone.
	fence?: {
		selector: #Labels

		// It must leave out every pod that has a label with this key.
		withoutLabel?: string
		ingress: [...{
			origin: string
			peers: [...{namespace: string, selector: #Labels}]
			ports: [...{port?: int, endPort?: int, protocol: "TCP" | "UDP"}]
		}]
	}
}

// During a swap both providers get each Addon's share.
#Capabilities: runtimeSecurity: {
	fields: ["exceptions", "exceptions.process.path"]
	settings: {mode: "Detect" | "Enforce", allowExceptions: #Consent}
	request: exceptions: [string]: {
		objectName: #ObjectName
		workload:   #Workload
		process: {name: string, path?: string}
		reason: string
	}
	facts: {}
	peers: {}
}

#Capabilities: pki: {
	fields: [
		"certificates", "certificates.issuer", "certificates.usages", "certificates.duration",
		"certificates.secretName", "trustBundle",
	]
	settings: {
		// The Secret of a ca is in the operator's namespace.
		issuers: [string]: {selfSigned: {}} | {ca: secretName: string} | {acme: {server: string, email: string}}
		defaultIssuer: string
		trustedCAs: [string]: string
	}
	request: {
		certificates: [string]: {
			objectName: #ObjectName
			issuer:     string
			dnsNames: [string, ...string]
			usages: [..."Server" | "Client"]
			duration?:  #Duration
			secretName: string
		}

		// The ConfigMap to make in the app's namespace. pem joins trustedCAs and the `authorities` of #Install.
		trustBundle?: {configMapName: string, key: string, pem: string}
	}
	facts: {}
	peers: {}
}
