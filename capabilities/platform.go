package capabilities

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"capstan.dev/capstan/apis/v1alpha1"
)

// Platform is what one Addon is bound to.
type Platform struct {
	// Namespace is the operator's. An Addon in it is the platform's own, and needs no consent.
	Namespace string
	// Offers has an entry, by key, for each capability that can serve the Addon.
	Offers map[string]Offer
	// ReservedHosts says which capability each of the platform's hosts belongs to, by kind.
	ReservedHosts map[string]string
}

// Offer is one capability, as it serves one Addon.
type Offer struct {
	Capability v1alpha1.Capability
	// Active is the provider that the Addon is assigned to.
	Active *Provider
	// Beside is the other one, while a swap has two running.
	Beside *Provider
	// Relaxed says that a Strict mesh accepts plaintext for this Addon, while a swap lasts.
	Relaxed bool
}

// Provider is what an installed provider tells the neutral logic.
type Provider struct {
	Name string
	// Honours lists those of Kind.Fields that it delivers.
	Honours []string
	Facts   ProvidedFacts
	Peers   map[string]Peer
	// TunnelPorts are those at which a mesh's proxies call each other.
	TunnelPorts []int32
}

// Peer is a set of a provider's pods.
type Peer struct {
	Namespace string            `json:"namespace"`
	PodLabels map[string]string `json:"podLabels"`
	// Ports are those that apps connect to. None means any.
	Ports []int32 `json:"ports"`
	// Meshed says that the pods call apps with an identity of the mesh.
	Meshed bool `json:"meshed,omitempty"`
}

// The peers that allowances are derived from. A gateway's peer has the gateway's name.
const (
	PeerScraper = "scraper"
	PeerQuery   = "query"
	PeerServer  = "server"
)

// running returns the providers whose pods an app must get along with.
func (o Offer) running() []*Provider {
	var running []*Provider
	for _, p := range []*Provider{o.Active, o.Beside} {
		if p != nil {
			running = append(running, p)
		}
	}
	return running
}

// peers returns the named peer of each running provider.
func (o Offer) peers(name string) []Peer {
	var peers []Peer
	for _, p := range o.running() {
		if peer, ok := p.Peers[name]; ok {
			peers = append(peers, peer)
		}
	}
	return peers
}

// Check says what the provider lacks of the facts and peers that every provider of c must give.
func (p *Provider) Check(c v1alpha1.Capability) error {
	var facts map[string]string
	var peers, languages []string
	switch c := c.(type) {
	case *v1alpha1.Monitoring:
		facts, languages = map[string]string{"query.url": p.Facts.Query.URL}, []string{"Prometheus"}
		peers = []string{PeerQuery, PeerScraper}
	case *v1alpha1.Logging:
		facts, languages = map[string]string{"query.url": p.Facts.Query.URL}, []string{"LogQL", "LogsQL"}
		peers = []string{PeerQuery}
	case *v1alpha1.SingleSignOn:
		e, claims := p.Facts.Endpoints, p.Facts.Claims
		facts = map[string]string{
			"issuer": p.Facts.Issuer, "endpoints.discovery": e.Discovery, "endpoints.authorization": e.Authorization,
			"endpoints.token": e.Token, "endpoints.userInfo": e.UserInfo, "endpoints.jwks": e.JWKS,
			"claims.username": claims.Username, "claims.email": claims.Email, "claims.groups": claims.Groups,
		}
		peers = []string{PeerServer}
	case *v1alpha1.Routing:
		peers = slices.Sorted(maps.Keys(routingSettingsOf(c).Gateways))
	}
	var lacks []string
	for name, value := range sorted(facts) {
		if value == "" {
			lacks = append(lacks, "facts."+name)
		}
	}
	if languages != nil && !slices.Contains(languages, p.Facts.Query.API) {
		lacks = append(lacks, "facts.query.api ("+strings.Join(languages, " or ")+")")
	}
	for _, name := range peers {
		if p.Peers[name].Namespace == "" {
			lacks = append(lacks, "peers."+name)
		}
	}
	if len(lacks) > 0 {
		return errors.New("lacks " + strings.Join(lacks, ", "))
	}
	return nil
}
