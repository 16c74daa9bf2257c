package capabilities

import (
	"net/netip"

	"k8s.io/apimachinery/pkg/util/validation"

	"capstan.dev/capstan/apis/v1alpha1"
)

// notTheInternet holds the private, shared and link-local ranges. The last are where clouds serve credentials.
var notTheInternet = []string{
	"10.0.0.0/8", "100.64.0.0/10", "169.254.0.0/16", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7", "fe80::/10",
}

type network struct{}

func (network) request(in *v1alpha1.Integrations) *v1alpha1.Request {
	if in.Network == nil {
		return nil
	}
	return &in.Network.Request
}

func (network) validate(in *v1alpha1.Integrations, f field, p *problems) {
	checkEntries(p, f.at("ingress"), in.Network.Ingress, func(f field, rule v1alpha1.IngressRule) {
		p.peer(f.at("from"), rule.From)
		p.target(f.at("to"), rule.To)
	})
	checkEntries(p, f.at("egress"), in.Network.Egress, func(f field, rule v1alpha1.EgressRule) {
		if rule.From.Workload != "" && len(rule.From.Selector) > 0 {
			p.invalid(f.at("from"), "set at most one of workload and selector")
		}
		p.pods(f.at("from"), rule.From)
		p.peer(f.at("to"), rule.To)
	})
}

func (p *problems) peer(f field, peer v1alpha1.Peer) {
	p.exactlyOne(f, "addon, namespace, named, cidr and builtin",
		peer.Addon != nil, peer.Namespace != nil, peer.Named != "", peer.CIDR != "", peer.Builtin != "")
	if peer.Addon != nil {
		p.conforms(f.at("addon", "name"), peer.Addon.Name, validation.IsValidLabelValue)
		p.conforms(f.at("addon", "namespace"), peer.Addon.Namespace, validation.IsDNS1123Label)
	}
	if peer.Namespace != nil {
		p.conforms(f.at("namespace", "name"), peer.Namespace.Name, validation.IsDNS1123Label)
		p.labels(f.at("namespace", "selector"), peer.Namespace.Selector)
	}
	if peer.CIDR != "" {
		p.cidr(f.at("cidr"), peer.CIDR)
	}
}

func (p *problems) cidr(f field, text string) {
	if prefix, err := netip.ParsePrefix(text); err != nil || prefix.Addr().Is4In6() {
		p.invalid(f, "%q is no range of addresses such as 192.0.2.0/24; host names cannot be matched", text)
	}
}

func (network) validateSettings(c v1alpha1.Capability, p *problems) {
	s := c.(*v1alpha1.NetworkIsolation).Spec
	checkEntries(p, spec.at("peers"), s.Peers, func(f field, peer v1alpha1.NamedPeer) {
		p.exactlyOne(f, "cidrs and namespace", len(peer.CIDRs) > 0, peer.Namespace != "")
		for i, cidr := range peer.CIDRs {
			p.cidr(f.at("cidrs").index(i), cidr)
		}
		p.conforms(f.at("namespace"), peer.Namespace, validation.IsDNS1123Label)
		p.labels(f.at("selector"), peer.Selector)
		if len(peer.Selector) > 0 && peer.Namespace == "" {
			p.invalid(f.at("selector"), "needs namespace")
		}
	})
	for i, cidr := range s.InternetExcept {
		p.cidr(spec.at("internetExcept").index(i), cidr)
	}
}

type networkSettings struct {
	Peers          map[string]v1alpha1.NamedPeer `json:"peers"`
	InternetExcept []string                      `json:"internetExcept"`
}

func networkSettingsOf(c *v1alpha1.NetworkIsolation) networkSettings {
	return networkSettings{Peers: union(c.Spec.Peers), InternetExcept: orDefault(c.Spec.InternetExcept, notTheInternet...)}
}

func (b *Binding) networkSettings() networkSettings {
	return networkSettingsOf(declared[*v1alpha1.NetworkIsolation](b.platform, v1alpha1.KeyNetwork))
}

func (network) settings(c v1alpha1.Capability, _ Platform) (document, error) {
	return networkSettingsOf(c.(*v1alpha1.NetworkIsolation)), nil
}

func (network) admit(b *Binding, f field, p *problems) {
	known := b.networkSettings().Peers
	check := func(f field, name string) {
		if _, ok := known[name]; !ok && name != "" {
			p.invalid(f.at("named"), "%q is none of the platform's peers%s", name, hint(name, known))
		}
	}
	for name, rule := range sorted(b.requests.Network.Ingress) {
		check(f.at("ingress", name, "from"), rule.From.Named)
	}
	for name, rule := range sorted(b.requests.Network.Egress) {
		check(f.at("egress", name, "to"), rule.To.Named)
	}
	b.facts.Network.Enabled = len(*p) == 0
}
