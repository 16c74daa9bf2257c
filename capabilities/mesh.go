package capabilities

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"capstan.dev/capstan/apis/v1alpha1"
)

var meshKind = Kind{
	Key: v1alpha1.KeyMesh, Kind: "ServiceMesh", Resource: "servicemeshes",
	Fields:       []string{"plaintextPorts", "exclude"},
	InjectsProxy: true,

	object:        &v1alpha1.ServiceMesh{},
	list:          &v1alpha1.ServiceMeshList{},
	disabledFacts: MeshFacts{},
	alternatives:  map[string][]string{"plaintextPorts.*": targetFields},
	labelsPods:    true,
	rules:         mesh{},
	mandate:       mesh{},
}

type mesh struct{}

// MeshFacts are those of ServiceMesh.
type MeshFacts struct {
	Enabled bool              `json:"enabled"`
	MTLS    v1alpha1.MTLSMode `json:"mtls,omitempty"`
}

func mtlsOf(c *v1alpha1.ServiceMesh) v1alpha1.MTLSMode {
	return cmp.Or(c.Spec.MTLS, v1alpha1.MTLSStrict)
}

func (mesh) validateSettings(c v1alpha1.Capability, p *problems) {
	p.drain(spec.at("drain"), c.(*v1alpha1.ServiceMesh).Spec.Drain)
}

func (mesh) settings(c v1alpha1.Capability, _ Platform) (document, error) {
	return v1alpha1.ServiceMeshSettings{MTLS: mtlsOf(c.(*v1alpha1.ServiceMesh))}, nil
}

// refusesPlaintext takes a spec that it cannot read for Strict, which is the default.
func (mesh) refusesPlaintext(spec json.RawMessage) bool {
	var settings v1alpha1.ServiceMeshSettings
	return json.Unmarshal(spec, &settings) != nil || settings.MTLS != v1alpha1.MTLSPermissive
}

func (mesh) standIn([]v1alpha1.Integrations) v1alpha1.Capability { return &v1alpha1.ServiceMesh{} }

func (mesh) request(in *v1alpha1.Integrations) *v1alpha1.Request {
	if in.Mesh == nil {
		return nil
	}
	return &in.Mesh.Request
}

func (mesh) validate(in *v1alpha1.Integrations, f field, p *problems) {
	checkEntries(p, f.at("plaintextPorts"), in.Mesh.PlaintextPorts, func(f field, port v1alpha1.PlaintextPort) {
		p.target(f, port.Target)
	})
	checkEntries(p, f.at("exclude"), in.Mesh.Exclude, func(f field, e v1alpha1.MeshExclusion) {
		p.workload(f.at("workload"), e.Workload)
	})
}

func (mesh) references(in *v1alpha1.Integrations) References {
	var refs References
	for _, port := range sorted(in.Mesh.PlaintextPorts) {
		refs.targets = append(refs.targets, port.Target)
	}
	for _, exclusion := range sorted(in.Mesh.Exclude) {
		refs.Excluded = append(refs.Excluded, exclusion.Workload)
		refs.targets = append(refs.targets, workloadTarget(exclusion.Workload))
	}
	return refs
}

// admit gives the mode of the settings, even while the Addon is relaxed, so that a swap redeploys no chart.
func (mesh) admit(b *Binding, _ field, _ *problems) document {
	return MeshFacts{Enabled: true, MTLS: mtlsOf(declared[*v1alpha1.ServiceMesh](b.platform, v1alpha1.KeyMesh))}
}

// allowances lets the app's proxies reach every peer of their mesh.
func (mesh) allowances(b *Binding) allowances {
	var all allowances
	for _, provider := range b.meshes() {
		for _, p := range sorted(provider.Peers) {
			all.outbound = append(all.outbound, outbound{origin: "mesh", to: p})
		}
	}
	return all
}

// meshes returns those that the app's pods may be in. During a swap its old pods outlive the change.
func (b *Binding) meshes() []*Provider {
	if !b.admitted[v1alpha1.KeyMesh] {
		return nil
	}
	return b.platform.Offers[v1alpha1.KeyMesh].running()
}

// tunnelPorts returns, sorted, those of the meshes that the app's pods may be in.
func (b *Binding) tunnelPorts() (ports []int32) {
	for _, mesh := range b.meshes() {
		for _, number := range mesh.TunnelPorts {
			ports = withSorted(ports, number)
		}
	}
	return ports
}

// OriginProbes is that of the network rule which admits the kubelet's probes under a mesh.
const OriginProbes = "mesh.probes"

// probeRules admits the kubelet's probes where a mesh changes their source. A network lets the node in by its address.
func (b *Binding) probeRules() []rule {
	var from []peer
	for _, mesh := range b.meshes() {
		for _, cidr := range mesh.ProbeSources {
			from = append(from, cidrPeer(cidr))
		}
	}
	if len(from) == 0 {
		return nil
	}
	return []rule{{Origin: OriginProbes, Peers: from, Ports: []rulePort{{Protocol: corev1.ProtocolTCP}}}}
}

type meshRequest struct {
	MTLS            v1alpha1.MTLSMode `json:"mtls"`
	Selector        map[string]string `json:"selector"`
	Restricted      bool              `json:"restricted"`
	SameNamespace   bool              `json:"sameNamespace"`
	ServiceAccounts []string          `json:"serviceAccounts"`
	Workloads       []meshWorkload    `json:"workloads"`
	Excluded        []string          `json:"excluded"`
	TunnelPorts     []int32           `json:"tunnelPorts,omitempty"`
}

type meshWorkload struct {
	ID          string            `json:"id"`
	ObjectName  string            `json:"objectName"`
	Selector    map[string]string `json:"selector"`
	Annotations map[string]string `json:"annotations,omitempty"`
	Ports       []*meshPort       `json:"ports"`
}

type meshPort struct {
	ObjectName string   `json:"objectName"`
	Number     int32    `json:"number"`
	Name       string   `json:"name,omitempty"`
	Declared   bool     `json:"declared"`
	Plaintext  bool     `json:"plaintext"`
	Namespaces []string `json:"namespaces"`
	// SameNamespace admits the app's namespace to a plaintext port, where the request does not admit it to all.
	SameNamespace bool `json:"sameNamespace,omitempty"`
}

func (mesh) resolve(r *resolver, f field) document {
	r.needWorkloads(f)
	request := meshRequest{
		MTLS: factsOf[MeshFacts](r.Binding, v1alpha1.KeyMesh).MTLS, Selector: r.addonLabel(), SameNamespace: true,
		ServiceAccounts: []string{}, Workloads: []meshWorkload{}, Excluded: []string{}, TunnelPorts: r.tunnelPorts(),
	}
	if r.platform.Offers[v1alpha1.KeyMesh].Relaxed {
		request.MTLS = v1alpha1.MTLSPermissive
	}
	if r.admitted[v1alpha1.KeyNetwork] {
		request.Restricted = request.MTLS == v1alpha1.MTLSStrict
		request.SameNamespace = r.requests.Network.SameNamespace != v1alpha1.AccessDeny
	}

	inbounds, excluded := r.meshInbounds(f), r.excludedFromMesh(f)
	for _, w := range r.app.Workloads {
		if excluded[w] {
			request.Excluded = append(request.Excluded, w.ID)
			continue
		}
		request.ServiceAccounts = withSorted(request.ServiceAccounts, w.ServiceAccount)
		request.Workloads = append(request.Workloads, meshWorkload{
			ID:          w.ID,
			ObjectName:  r.objectName(w.Kind, w.Name),
			Selector:    w.exactSelector(),
			Annotations: w.annotations,
			Ports:       r.meshPorts(w, inbounds, request.SameNamespace),
		})
	}
	r.meshGates(&request)
	return request
}

// meshInbounds lists who may call the app, with anyone outside the mesh on its plaintext ports.
func (r *resolver) meshInbounds(f field) []resolvedInbound {
	inbounds := r.inbounds()
	for name, port := range sorted(r.requests.Mesh.PlaintextPorts) {
		if to, ok := r.target(f.at("plaintextPorts", name), port.Target); ok {
			fromOutside := inbound{origin: "mesh.plaintextPorts." + name, from: []peer{{meshed: false}}, to: port.Target}
			inbounds = append(inbounds, resolvedInbound{fromOutside, to})
		}
	}
	return inbounds
}

func (r *resolver) excludedFromMesh(f field) map[*Workload]bool {
	excluded := map[*Workload]bool{}
	for name, e := range sorted(r.requests.Mesh.Exclude) {
		excluded[r.workload(f.at("exclude", name, "workload"), e.Workload)] = true
	}
	return excluded
}

// meshPorts gathers all that is said about each port of one workload, because a mesh takes one policy for each.
func (r *resolver) meshPorts(w *Workload, inbounds []resolvedInbound, sameNamespace bool) []*meshPort {
	ports := map[int32]*meshPort{}
	port := func(number int32) *meshPort {
		if ports[number] == nil {
			ports[number] = &meshPort{
				ObjectName: r.objectName(w.Kind, w.Name, strconv.Itoa(int(number))), Number: number, Namespaces: []string{},
			}
		}
		return ports[number]
	}
	for _, listed := range w.ports {
		if isTCP(listed.Protocol) {
			p := port(listed.ContainerPort)
			p.Name, p.Declared = cmp.Or(p.Name, listed.Name), true
		}
	}
	// A pod often serves ports that only its Service lists, and a mesh may close those that it was not told of.
	for _, service := range r.app.services {
		if !r.app.isBehind(w, service) {
			continue
		}
		for _, listed := range service.Spec.Ports {
			if byNumber := listed.TargetPort.StrVal == ""; byNumber && isTCP(listed.Protocol) {
				port(cmp.Or(listed.TargetPort.IntVal, listed.Port))
			}
		}
	}
	for _, in := range inbounds {
		number := in.target.Port.in(w)
		if number == 0 || !isTCP(in.target.Port.protocol) || !slices.Contains(in.target.pods.workloads, w) {
			continue
		}
		p := port(number)
		for _, caller := range in.from {
			if !caller.meshed {
				p.Plaintext = true
			} else if !sameNamespace || caller.Namespace != r.addon.TargetNamespace() {
				p.Namespaces = withSorted(p.Namespaces, caller.Namespace)
			}
		}
	}
	byNumber := func(a, b *meshPort) int { return cmp.Compare(a.Number, b.Number) }
	return orDefault(slices.SortedFunc(maps.Values(ports), byNumber))
}

// The rules that do not apply to this kind.

func (mesh) managedOnly(v1alpha1.Capability) []field                { return nil }
func (mesh) secrets(v1alpha1.Capability) map[string]SecretRef       { return nil }
func (mesh) reservedHosts(v1alpha1.Capability, Platform) []string   { return nil }
func (mesh) missingOutputs(v1alpha1.Capability, *Provider) []string { return nil }
func (mesh) revocable(_, _ *v1alpha1.Integrations) []requestPath    { return nil }
