// The provider contract, version v1. A provider's files are unified with #Provider, and see every definition of
// this package without an import. provider_capabilities.cue has what differs between the capabilities.
package schemas

import (
	"encoding/hex"
	"math"
	"net"
	"strconv"
	"strings"
)

// A provider is static data and three pure functions. Capstan fills a function's `in` and reads its `out`.
//
// Inputs arrive checked, defaulted and resolved, in the shapes of #InstallInput, #IntegrateInput and
// #AggregateInput. They are not checked again here, because #Integrate runs for every Addon.
#Provider: {
	// The version of this contract. Within one, inputs only gain fields and outputs only gain optional ones.
	contract!: "v1"

	// The key of the capability that the provider implements.
	capability!: #Key

	// One line for people.
	description?: string

	// The oldest Kubernetes that the components run on, such as "1.32". On an older cluster the capability is
	// refused before anything is written, unless it is External.
	minKubernetesVersion?: =~"^[0-9]{1,4}\\.[0-9]{1,4}$"

	// The capabilities that must be Ready before this one is installed. They may form no cycle.
	requires: [...#Key]

	// The capabilities whose settings the provider reads, where they are declared.
	uses: [...#Key]

	// The kinds that #Integrate makes, less those that Kubernetes itself serves. An External provider is Ready
	// when they are served.
	apis: [...{group!: string, version!: string, kind!: string}]

	// The request fields that the provider delivers, out of #Capabilities[capability].fields. Any other that an
	// Addon sets, to something other than its default, is reported as Unsupported.
	honours: [...string]

	// How the kinds report that the provider makes: those of its components' charts, of its platform objects and of
	// #Integrate. kstatus judges any other. The Gateway API's kinds have rules unless an entry replaces them.
	health: [...#HealthRule]

	// For a mesh whose proxy can run in several ways: the values of config.mode. The first is the default, and must
	// stay so. A change of mode rolls out as a swap does.
	modes?: [string, string, ...string]

	// The schema of spec.providerSettings.<provider>.config, with its defaults. Write `#Config: {}` for none.
	#Config: _

	// Runs once for each spec of the capability, Managed or External, and never sees an Addon.
	#Install: {
		in: {config: #Config, ...}
		out: #InstallOutput
		...
	}

	// Runs once for each Addon that asks for the capability, after its chart is rendered.
	#Integrate: {
		in: {config: #Config, ...}
		out: #IntegrateOutput
		...
	}

	// Optional. Runs over the shares of all Addons, and over none, while the provider is Managed. A share that
	// makes it fail is left out and reported, so say what a good one is: `in: shares: [...{share: #Share}]`.
	#Aggregate: {
		in: {config: #Config, shares: [...{addon: _, share: _}], ...}
		out: #AggregateOutput
		...
	}
}

// The expressions are CEL over `self`, the live object. One that cannot be evaluated is false. An object that is
// neither ready nor failed is in progress, and so is one whose status is for an older generation.
#HealthRule: {
	group!: string
	kind!:  string

	// Required, but for a kind that has no status at all and is only marked silent. `failed` wins over it.
	ready?:  string
	failed?: string

	// Gives a string that says why the object is not ready. The default quotes its conditions that are not True.
	message?: string

	// The controller need not report on the kind, so neither a component nor a rollout waits for it to.
	silent?: bool
}

// The key of a built-in capability, all of which are in #Capabilities, or of a CapabilityDefinition.
#Key: =~"^[a-z][A-Za-z]*$"

// A provider of a defined capability gets the settings and the request of its definition, with their defaults, and
// with their marks resolved as the contract for definitions says. Each entry of the request has an objectName.
//
// It may have a fourth function, `#Facts: {in: _, out: ...}`, for the facts that differ from one Addon to another.
// That runs before the chart is rendered, so the request's workloads, pods and targets are as the Addon wrote them.
#FactsInput: {
	#Context
	facts: {...}
	peers: [string]: #Peer
	addon: #Addon
	request: {...}
}

#FactsOutput: {
	// Merged over those of #Install. With those of the definition's #Admit, they must fill its #Facts.
	facts?: {...}

	// By a name that lasts, such as an entry's. capstan rotate knows a generated password as client.<key>.<name>.
	credentials?: [=~"^[-_A-Za-z0-9]{1,63}$"]: #Credential

	// As in #IntegrateOutput.
	unsupported?: [string]: string
}

// A Secret with a password, which CUE never sees. Capstan makes it in the app's namespace with the Addon's own Secrets,
// so their templates and valuesFrom can read it, and pods that read it restart when it changes.
#Credential: {
	secretName!: string
	type?:       string
	labels?:     #Labels

	// The key that gets the password. It is generated once, and under a stateful capability its Secret is then kept.
	passwordKey!: string

	// Copies the password from a Secret in the operator's namespace instead. Take its name from the settings or the
	// config, and never from the request.
	from?: #SecretKey

	// Further keys: URIs such as amqp://user@host/path, into which Capstan puts the password; and fixed text.
	uris?: [string]: string
	data?: [string]: string
}

// What every function is given.
#Context: {
	// The operator's namespace. Components' Addons live here, and so do the Secrets that settings name.
	namespace: string

	// The provider's own name.
	provider:   string
	management: "Managed" | "External"

	// spec.external, while management is External. Capstan merges it over the facts and peers of #Install.
	external?: {facts?: {...}, peers?: [string]: {namespace: string, selector?: #Labels, ports?: [...int]}}

	// The neutral spec, with its defaults: #Capabilities[capability].settings.
	settings: {...}
	config: {...}

	// An entry for each capability in `requires`, and for each in `uses` that is declared.
	platform: [#Key]: {
		settings: {...}

		// Only for those in `requires`.
		facts?: {...}
		peers?: [string]: #Peer
	}

	// Another provider of the capability runs beside this one.
	swapping: bool
}

#InstallInput: {
	#Context

	// The provider's other modes that some Addons are still in, if any. The components that only those give are kept.
	// A component that this mode gives too must go on serving them.
	otherModes?: [...string]
}

#InstallOutput: {
	// Addon specs, checked as a user's are, and dropped while management is External. Each becomes the Addon
	// <key in lower case>-<provider>-<name> in the operator's namespace, so set targetNamespace and releaseName.
	// dependsOn names a sibling by its name here. Every integration is made optional, and the hosts of routes
	// are reserved for the platform. The name `platform` is taken by the component that deploys `objects`.
	components: [string]: {...}

	// Components that other providers may give too, with the very same spec. The Addon has just this name, and
	// lasts while any provider gives it.
	shared: [string]: {...}

	// CRDs, by name, that the cluster may have from someone else, and that a component with create: SkipIfExists
	// then uses as they are. If the annotation on one holds a version below atLeast, the capability is refused
	// before anything is written. One that the component owns or adopts is not checked, since it is upgraded.
	borrowedCRDs: [string]: {component!: string, annotation!: string, atLeast!: =~"^v?[0-9]{1,4}(\\.[0-9]{1,4}){1,2}$"}

	// Platform objects, such as a gateway or an issuer, applied once the components are Ready. They are dropped
	// while management is External.
	objects: [string]: #Object

	// What only the provider knows: #Capabilities[capability].facts. Capstan adds the neutral ones.
	facts: {...}

	// What the provider's pods are to apps, by the names in #Capabilities[capability].peers.
	peers: [string]: #Peer

	// For a mesh: ports at which one proxy calls another, in place of the app's own. They are opened wherever
	// the network lets two pods of the mesh talk.
	tunnelPorts: [...int]

	// For a mesh: ranges of addresses from which the kubelet's probes seem to come, in place of the node's own. The
	// network admits them to every pod of the mesh.
	probeSources?: [...net.IPCIDR]

	// For a mesh: the proxy runs outside the app's pods, so an upgrade leaves none of them with an old one.
	proxyOnNode?: bool

	// For a mesh or a network: the ways in which an app can get round the provider. They are overridden or refused
	// wherever spec.require holds. A mesh that does not give the list, be it empty, cannot be required.
	optOuts?: [...#OptOut]

	// For monitoring, SSO, routing, and a definition with overlap: "WarmUp": how long an Addon's objects may take to
	// have their effect. In a swap to it, the old provider serves every Addon until this long after the last has moved.
	// For routing, status says to move DNS only then.
	warmUpSeconds?: int & >=0 & <=1800

	// For a PKI: where each private issuer's certificate lies, by issuer. Capstan reads it for trust bundles,
	// and takes only certificates from it. The first of the keys that has one is used.
	authorities: [string]: {namespace!: string, secretName!: string, keys!: [string, ...string]}

	// For Routing: the Gateway behind each gateway of the settings, whose addresses status lists. The default is
	// the Gateways among `objects`.
	gateways: [string]: {namespace!: string, name!: string}

	// The Secrets in the operator's namespace that `config` names, each under the path of its field under spec. A
	// change is blocked while one is missing or lacks a key. Capstan adds those of the neutral settings.
	secrets: [string]: {name!: string, keys: [...string]}

	// Settings that the provider cannot honour: a path under spec, such as "mode", and why. They stall the
	// capability, or block a swap to it.
	unsupported: [string]: string

	// Shown in the capability's status.
	warnings: [...string]
}

#OptOut: {
	// What the glob `name` is matched against: the key of a pod's label or annotation, the name or the image of one of
	// its containers, or the <kind>.<group> of one of the chart's objects.
	kind!: "label" | "annotation" | "container" | "image" | "object"
	name!: string

	// For a label or an annotation: the value that takes the place of the app's, unless #Integrate sets the key. An
	// opt-out without one is not allowed.
	if kind == "label" || kind == "annotation" {harmless?: string}
}

#IntegrateInput: {
	#Context

	// Those of #Install, with spec.external merged over them.
	facts: {...}
	peers: [string]: #Peer

	addon: {
		#Addon

		// Every workload of the app, hooks included, sorted by id.
		workloads: [...#Workload]
	}

	// #Capabilities[capability].request.
	request: {...}
}

#IntegrateOutput: {
	// Written with the operator's rights, in any namespace, and pruned when they are no longer given. Those of a
	// stateful capability are kept, and `apis` must list their kinds, unless they have the annotation
	// capstan.dev/delete: Delete.
	objects: [string]: #Object

	// Added to the pod template of every workload. A change restarts the pods.
	pods: #PodMetadata

	// Added to one workload, by its id, over `pods`.
	workloads: [string]: #PodMetadata

	// Values that Capstan copies from a Secret in the app's namespace, so that CUE never sees them: the key of
	// an entry of `objects`, a JSON pointer into it, and the Secret's name and key. With `platform` the Secret is in
	// the operator's namespace instead: take its name from the settings or the config, and never from the request.
	secrets: [...{object!: string, pointer!: =~"^/", name!: string, key!: string, platform?: bool}]

	// For a defined capability, where the Addon asks for the network: what the app's pods may call, by any name.
	calls?: [string]: #Endpoint

	// Likewise: the pods that `objects` lead to in the app's namespace. They are isolated, and stay outside the mesh.
	// They may call each other and DNS, and take calls on `ports` from whoever may call the app's own pods.
	servers?: [string]: {
		podLabels!: #Labels
		ports!: [int, ...int]

		// The ports that each of `peers` may call, by its name.
		calledBy?: [string]: [int, ...int]
		calls?: [...#Endpoint]
	}

	// Fields that cannot be honoured with this value: a path under the request, such as "routes.web.timeout",
	// and why. Nothing else of the output is then used.
	unsupported: [string]: string

	// Shown in the Addon's status.
	warnings: [...string]

	// This Addon's input to #Aggregate.
	share?: _
}

#AggregateInput: {
	#Context

	// Sorted by the Addon's id.
	shares: [...{addon: #Addon, share: _}]
}

#AggregateOutput: {
	// Chart values by component, merged over those of #Install.
	values: [string]: {...}

	// Platform objects. One replaces the object of #Install that has its key.
	objects: [string]: #Object
}

#Addon: {
	// <the Addon's own namespace>/<name>, unique in the cluster.
	id:   string
	name: string

	// Where the app runs.
	namespace:   string
	releaseName: string
	objectName:  #ObjectName
}

// A name for objects, made for one Addon or one entry of its request. It is stable, and unique across the
// cluster and across providers. It has at most 52 characters, so a suffix of 11 still leaves a DNS label.
#ObjectName: =~"^[a-z0-9]([-a-z0-9]{0,50}[a-z0-9])?$"

#Workload: {
	// <kind>/<name>.
	id:   string
	kind: string
	name: string

	// Matches the workload's pods, and as few of the app's other pods as their labels allow.
	selector:       #Labels
	serviceAccount: string

	// Init containers included.
	containers: [...string]

	// The chart creates it as a hook.
	hook: bool
}

// A set of a provider's pods.
#Peer: {
	namespace!: string
	podLabels!: #Labels

	// The pods' ports that apps connect to. None means any.
	ports: [...int]

	// The pods are in the mesh, so the ports that they call need not accept plaintext.
	meshed?: bool
}

// The other end of a connection over TCP: exactly one of namespace, cidr and builtin.
#Endpoint: {
	namespace?: string
	podLabels?: #Labels
	cidr?:      string
	builtin?:   "APIServer" | "Internet"

	// None means any, or for the API server its own.
	ports?: [...int]
}

// An object without a namespace is cluster-scoped.
#Object: {apiVersion!: string, kind!: string, metadata!: {name!: string, ...}, ...}

#PodMetadata: {labels: #Labels, annotations: [string]: string}

#Labels: [string]: string

#SecretKey: {name: string, key: string}

// text has hours, minutes and seconds only, such as "360h" or "1m30s".
#Duration: {seconds: int, text: string}

// The fields of a pod spec for an agent that runs on every node where it can. It tolerates any taint, so it must
// be kept off Windows, and off the nodes that run no DaemonSet: Fargate's and other virtual ones.
#NodeAgent: {
	tolerations: [{operator: "Exists"}]
	nodeSelector: "kubernetes.io/os": "linux"
	affinity: nodeAffinity: requiredDuringSchedulingIgnoredDuringExecution: nodeSelectorTerms: [{
		matchExpressions: [
			{key: "eks.amazonaws.com/compute-type", operator: "NotIn", values: ["fargate"]},
			{key: "type", operator: "NotIn", values: ["virtual-kubelet"]},
		]
	}]
}

// What the Restricted Pod Security Standard asks of a container's securityContext, but for its user.
#Confined: {
	allowPrivilegeEscalation: false
	capabilities: drop: ["ALL"]
	seccompProfile: type: "RuntimeDefault"
}

// A translation that makes a component's namespace admit privileged pods, whatever the cluster's default level of
// Pod Security. Give it to the first component that is deployed there. A namespace that someone else made is
// left as it is.
#PrivilegedNamespace: """
	objects: [{
		apiVersion: "v1"
		kind:       "Namespace"
		metadata: {
			name: addon.namespace
			labels: "pod-security.kubernetes.io/enforce": "privileged"
			annotations: "capstan.dev/create":            "SkipIfExists"
		}
	}]

	"""

// Encodes the text, followed by the bytes that suffixHex spells, as base32 in lower case without padding.
// CUE's standard library has no such encoding.
#Base32: {
	text!:     string
	suffixHex: *"" | string

	let digits = hex.Encode(text) + suffixHex
	let groups = math.Ceil(len(digits) / 10)
	let padded = digits + strings.Repeat("0", groups*10-len(digits))

	// Five bytes give eight characters. The leading 1 keeps their leading zeros.
	let encoded = strings.Join([
		for i, _ in strings.Split(strings.Repeat(" ", groups), "")
		let group = strconv.ParseInt("1"+strings.SliceRunes(padded, i*10, i*10+10), 16, 64)
		for j, c in strings.Split(strconv.FormatInt(group, 32), "") if j > 0 {
			let at = strconv.ParseInt(c, 32, 64)
			strings.SliceRunes("abcdefghijklmnopqrstuvwxyz234567", at, at+1)
		},
	], "")
	out: strings.SliceRunes(encoded, 0, math.Ceil(len(digits)*4/5))
}
