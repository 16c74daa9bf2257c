package capabilities

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/fault"
)

var routingKind = Kind{
	Key: v1alpha1.KeyRouting, Kind: "Routing", Resource: "routings",
	Fields: []string{
		"routes", "routes.gateway", "routes.subdomain", "routes.host", "routes.paths", "routes.timeout",
	},
	Overlap:     OverlapObjects,
	StaysBehind: "the gateways get new addresses: move DNS, then name the old provider in swap.retire",
	ServesHosts: true,

	object:        &v1alpha1.Routing{},
	list:          &v1alpha1.RoutingList{},
	disabledFacts: RoutingFacts{},
	alternatives:  map[string][]string{"routes.*": {"subdomain", "host"}},
	defaults:      tree{"routes.paths": []any{"/"}},
	rules:         routing{},
}

type routing struct{}

// RoutingFacts are those of Routing.
type RoutingFacts struct {
	Enabled bool                  `json:"enabled"`
	Domain  string                `json:"domain,omitempty"`
	Routes  map[string]RouteFacts `json:"routes,omitzero"`
}

// RouteFacts are the address of a route.
type RouteFacts struct {
	Host string `json:"host"`
	// URL is the scheme and the host, with no trailing slash.
	URL string `json:"url"`
}

type routingSettings struct {
	Domain         string             `json:"domain"`
	DefaultGateway string             `json:"defaultGateway"`
	Gateways       map[string]gateway `json:"gateways"`
}

type gateway struct {
	Domain  string               `json:"domain"`
	TLS     *v1alpha1.GatewayTLS `json:"tls,omitempty"`
	Service gatewayService       `json:"service"`
	Allow   *consent             `json:"allow,omitempty"`
}

type gatewayService struct {
	Type        corev1.ServiceType `json:"type"`
	Annotations map[string]string  `json:"annotations"`
}

func routingSettingsOf(c *v1alpha1.Routing) routingSettings {
	gateways := c.Spec.Gateways
	if len(gateways) == 0 {
		gateways = map[string]v1alpha1.Gateway{"public": {}}
	}
	s := routingSettings{
		Domain:         string(c.Spec.Domain),
		DefaultGateway: cmp.Or(c.Spec.DefaultGateway, soleKey(gateways)),
		Gateways:       map[string]gateway{},
	}
	for name, g := range gateways {
		complete := gateway{
			Domain: string(cmp.Or(g.Domain, c.Spec.Domain)),
			TLS:    g.TLS,
			Service: gatewayService{
				Type: cmp.Or(g.Service.Type, corev1.ServiceTypeLoadBalancer), Annotations: union(g.Service.Annotations),
			},
		}
		if g.Allow != nil {
			complete.Allow = new(consentOf(g.Allow))
		}
		s.Gateways[name] = complete
	}
	return s
}

// WantsLoadBalancer reports whether a capability's gateway asks for one, without which it need have no address.
func WantsLoadBalancer(c v1alpha1.Capability, gateway string) bool {
	routing, ok := c.(*v1alpha1.Routing)
	return ok && cmp.Or(routing.Spec.Gateways[gateway].Service.Type, corev1.ServiceTypeLoadBalancer) ==
		corev1.ServiceTypeLoadBalancer
}

// address returns where a gateway serves a full name, or else a subdomain.
func (g gateway) address(host, subdomain v1alpha1.DNSName) RouteFacts {
	name := cmp.Or(string(host), string(subdomain)+"."+g.Domain)
	if g.TLS == nil {
		return RouteFacts{Host: name, URL: "http://" + name}
	}
	return RouteFacts{Host: name, URL: "https://" + name}
}

// locate returns a route's gateway, which may not exist, and its address.
func (s routingSettings) locate(addon string, route v1alpha1.Route) (string, RouteFacts) {
	name := cmp.Or(route.Gateway, s.DefaultGateway)
	return name, s.Gateways[name].address(route.Host, cmp.Or(route.Subdomain, v1alpha1.DNSName(addon)))
}

func (routing) validateSettings(c v1alpha1.Capability, p *problems) {
	routing := c.(*v1alpha1.Routing)
	settings := routingSettingsOf(routing)
	p.require(spec.at("domain"), settings.Domain != "", "the domain that routes lie under")
	p.drain(spec.at("drain"), routing.Spec.Drain)
	checkDefault(p, "gateways", "defaultGateway", settings.Gateways, settings.DefaultGateway)
	for name, g := range sorted(routing.Spec.Gateways) {
		p.consent(spec.at("gateways", name, "allow"), g.Allow)
		if g.TLS != nil {
			p.conforms(spec.at("gateways", name, "tls", "secretName"), g.TLS.SecretName, validation.IsDNS1123Subdomain)
		}
	}
}

func (routing) settings(c v1alpha1.Capability, _ Platform) (document, error) {
	return routingSettingsOf(c.(*v1alpha1.Routing)), nil
}

func (b *Binding) routingSettings() routingSettings {
	return routingSettingsOf(declared[*v1alpha1.Routing](b.platform, v1alpha1.KeyRouting))
}

func (routing) managedOnly(c v1alpha1.Capability) []field {
	var fields []field
	for name, g := range c.(*v1alpha1.Routing).Spec.Gateways {
		if g.Service.Type != "" || len(g.Service.Annotations) > 0 {
			fields = append(fields, spec.at("gateways", name, "service"))
		}
	}
	return fields
}

func (routing) secrets(c v1alpha1.Capability) map[string]SecretRef {
	secrets := map[string]SecretRef{}
	for name, g := range c.(*v1alpha1.Routing).Spec.Gateways {
		if g.TLS != nil && g.TLS.SecretName != "" {
			secrets["gateways."+name+".tls.secretName"] = keyPairIn(g.TLS.SecretName)
		}
	}
	return secrets
}

func (routing) missingOutputs(c v1alpha1.Capability, p *Provider) []string {
	gateways := routingSettingsOf(c.(*v1alpha1.Routing)).Gateways
	return p.missingPeers(slices.Sorted(maps.Keys(gateways))...)
}

func (routing) standIn(requests []v1alpha1.Integrations) v1alpha1.Capability {
	c := &v1alpha1.Routing{}
	c.Spec.Domain, c.Spec.DefaultGateway = "apps.example", standInName
	c.Spec.Gateways = map[string]v1alpha1.Gateway{standInName: {}}
	for _, in := range requests {
		if in.Routing == nil {
			continue
		}
		for _, route := range in.Routing.Routes {
			if isEntryName(route.Gateway) {
				c.Spec.Gateways[route.Gateway] = v1alpha1.Gateway{Domain: v1alpha1.DNSName(route.Gateway + ".example")}
			}
		}
	}
	return c
}

func (routing) request(in *v1alpha1.Integrations) *v1alpha1.Request {
	if in.Routing == nil {
		return nil
	}
	return &in.Routing.Request
}

func (routing) validate(in *v1alpha1.Integrations, f field, p *problems) {
	checkEntries(p, f.at("routes"), in.Routing.Routes, func(f field, route v1alpha1.Route) {
		p.require(f.at("service"), route.Service != "", "the name of one of the app's Services")
		p.glob(f.at("service"), route.Service)
		p.port(f.at("port"), route.Port)
		if route.Host != "" && route.Subdomain != "" {
			p.invalid(f, "set at most one of subdomain and host")
		}
		p.conforms(f.at("host"), string(route.Host), validation.IsDNS1123Subdomain)
		p.conforms(f.at("subdomain"), string(route.Subdomain), validation.IsDNS1123Subdomain)
		for i, path := range route.Paths {
			p.path(f.at("paths").index(i), path)
		}
		p.duration(f.at("timeout"), route.Timeout, 1)
	})
	p.gates(f, in)
}

func (routing) references(in *v1alpha1.Integrations) References {
	var refs References
	for _, route := range sorted(in.Routing.Routes) {
		refs.Published = append(refs.Published, route.Service)
		refs.targets = append(refs.targets, v1alpha1.Target{Service: route.Service})
	}
	return refs
}

// revocable lists the routes that keep their address. One that moves is a new request, and is refused without consent.
func (routing) revocable(earlier, current *v1alpha1.Integrations) []requestPath {
	var paths []requestPath
	for name, was := range sorted(earlier.Routing.Routes) {
		is := current.Routing.Routes[name]
		if is.Gateway == was.Gateway && is.Host == was.Host && is.Subdomain == was.Subdomain {
			paths = append(paths, requestPath{"routes", name})
		}
	}
	return paths
}

func (routing) admit(b *Binding, f field, p *problems) document {
	settings := b.routingSettings()
	facts := RoutingFacts{Enabled: true, Domain: settings.Domain, Routes: map[string]RouteFacts{}}
	servedBy := map[[3]string]string{}
	for name, route := range sorted(b.requests.Routing.Routes) {
		f := f.at("routes", name)
		gatewayName, address := settings.locate(b.addon.Name, route)
		g, ok := settings.Gateways[gatewayName]
		if !ok {
			p.notOnPlatform(f.at("gateway"), "the platform has no gateway %q%s",
				gatewayName, hint(gatewayName, settings.Gateways))
			continue
		}
		if g.Allow != nil {
			b.needConsent(p, f.at("gateway"), *g.Allow, routingKind, "gateways."+gatewayName+".allow")
		}
		b.admitHost(p, f, settings, g, address.Host)
		for _, path := range orDefault(route.Paths, "/") {
			place := [3]string{gatewayName, address.Host, strings.TrimSuffix(path, "/")}
			if other, taken := servedBy[place]; taken && other != name {
				p.invalid(f, "route %s already serves %s%s; give one of them a subdomain, a host or other paths",
					other, address.Host, path)
			}
			servedBy[place] = name
		}
		facts.Routes[name] = address
	}
	return facts
}

// allowances lets each route's gateway reach its Service, or else its gate if it has one.
func (routing) allowances(b *Binding) allowances {
	settings := b.routingSettings()
	var all allowances
	for name, route := range sorted(b.requests.Routing.Routes) {
		gateway, _ := settings.locate(b.addon.Name, route)
		in := inbound{
			origin: "routing.routes." + name,
			from:   b.callers(v1alpha1.KeyRouting, gateway),
			to:     v1alpha1.Target{Service: route.Service, Port: route.Port},
		}
		if route.Auth != nil {
			in.origin, in.fromGate = in.origin+".auth", true
			in.from = []peer{podPeer(b.addon.TargetNamespace(), b.gateOf(name).selector(), true)}
		}
		all.inbound = append(all.inbound, in)
	}
	return all
}

type routingRequest struct {
	Routes map[string]route `json:"routes"`
}

type route struct {
	ObjectName string       `json:"objectName"`
	Gateway    string       `json:"gateway"`
	Host       string       `json:"host"`
	Paths      []string     `json:"paths"`
	Timeout    *duration    `json:"timeout,omitempty"`
	Service    *servicePort `json:"service"`
}

func (routing) resolve(r *resolver, f field) document {
	settings := r.routingSettings()
	request := routingRequest{Routes: map[string]route{}}
	for name, asked := range sorted(r.requests.Routing.Routes) {
		f := f.at("routes", name)
		backend, ok := r.endpoint(f, v1alpha1.Target{Service: asked.Service, Port: asked.Port})
		if !ok {
			continue
		}
		if backend.pods.service.Spec.Type == corev1.ServiceTypeExternalName {
			r.problems.notAllowed(f.at("service"),
				"Service %s is of type ExternalName, which could publish what is not the app's; route to a Service with endpoints",
				backend.Service.Name)
		}
		if asked.Auth != nil {
			backend.Service = r.gateOf(name).service()
		}
		gateway, address := settings.locate(r.addon.Name, asked)
		request.Routes[name] = route{
			ObjectName: r.objectName("routes", name),
			Gateway:    gateway,
			Host:       address.Host,
			Paths:      orDefault(asked.Paths, "/"),
			Timeout:    durationOf(asked.Timeout),
			Service:    backend.Service,
		}
	}
	r.reportWaysRound()
	return request
}

func (b *Binding) routeFacts() map[string]RouteFacts {
	return factsOf[RoutingFacts](b, v1alpha1.KeyRouting).Routes
}

// ownRoute returns one of the Addon's routes for another integration, which has to wait while routing does.
func (b *Binding) ownRoute(p *problems, f field, name string) RouteFacts {
	if !b.admitted[v1alpha1.KeyRouting] {
		p.add(f, fault.Wait(v1alpha1.ReasonWaitingForCapability,
			"needs the route %s, and the routing integration is not in place", name).Because(fault.Incomplete))
	}
	return b.routeFacts()[name]
}

// checkOwnRoute checks that a name is that of one of the Addon's own routes.
func checkOwnRoute(p *problems, f field, in *v1alpha1.Integrations, name string) {
	var routes map[string]v1alpha1.Route
	if in.Routing != nil {
		routes = in.Routing.Routes
	}
	if _, ok := routes[name]; !ok && name != "" {
		p.incomplete(f, "%q is none of this Addon's own routes%s", name, hint(name, routes))
	}
}

// The rules that do not apply to this kind.

func (routing) reservedHosts(v1alpha1.Capability, Platform) []string { return nil }
func (routing) refusesPlaintext(json.RawMessage) bool                { return false }
