package capabilities

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/fault"
	"capstan.dev/capstan/internal/phrase"
)

// Provider is what an installed provider tells the neutral logic.
type Provider struct {
	Name string
	// Honours lists those of Kind.Fields that it delivers.
	Honours []string
	Facts   ProvidedFacts
	// DefinedFacts takes the place of Facts for a defined kind. It is a JSON object.
	DefinedFacts json.RawMessage
	Peers        map[string]Peer
	// TunnelPorts are those at which a mesh's proxies call each other.
	TunnelPorts []int32
	// ProbeSources are the ranges that a mesh makes the kubelet's probes come from.
	ProbeSources []string
	// OptOuts is nil if the provider does not say how an app can get round it.
	OptOuts []OptOut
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

// ProvidedFacts are those that only a provider knows: Query for logging and monitoring, the rest for SSO.
type ProvidedFacts struct {
	Query     Query        `json:"query,omitzero"`
	Issuer    string       `json:"issuer,omitempty"`
	Endpoints SSOEndpoints `json:"endpoints,omitzero"`
	Claims    SSOClaims    `json:"claims,omitzero"`
	SAML      SAMLFacts    `json:"saml,omitzero"`
}

// FactsJSON returns the facts that the provider gives for every Addon.
func (p *Provider) FactsJSON() json.RawMessage {
	if p.DefinedFacts != nil {
		return p.DefinedFacts
	}
	return convert[json.RawMessage](p.Facts)
}

// Check says what the provider lacks of the facts and peers that every provider of c must give.
func (p *Provider) Check(c v1alpha1.Capability) error {
	if missing := Of(c).rules.missingOutputs(c, p); len(missing) > 0 {
		return errors.New("lacks " + strings.Join(missing, ", "))
	}
	return nil
}

// missingFacts lists the empty ones among some facts, which are given by their paths.
func missingFacts(facts map[string]string) []string {
	var missing []string
	for path, value := range sorted(facts) {
		if value == "" {
			missing = append(missing, "facts."+path)
		}
	}
	return missing
}

// missingPeers lists those of the named peers that the provider does not give.
func (p *Provider) missingPeers(names ...string) []string {
	var missing []string
	for _, name := range names {
		if p.Peers[name].Namespace == "" {
			missing = append(missing, "peers."+name)
		}
	}
	return missing
}

// ApplyExternal replaces the peers and facts that an External provider assumes with those that c's spec.external
// gives. The warnings name the parts of c's spec that have no effect.
func (p *Provider) ApplyExternal(c v1alpha1.Capability) (warnings []string, err error) {
	for _, f := range ManagedOnly(c) {
		warnings = append(warnings, f+" has no effect while management is External; set it where the provider is installed")
	}
	external := c.CommonSpec().External
	if external == nil {
		return warnings, nil
	}
	for name, given := range sorted(external.Peers) {
		// A proxy uses every peer, whatever its name. Otherwise an unknown name is only a warning, because one that the
		// last provider knew must not block a swap.
		if _, known := p.Peers[name]; known || Of(c).InjectsProxy {
			p.overridePeer(name, given)
			continue
		}
		warnings = append(warnings, fmt.Sprintf("spec.external.peers.%s has no effect: provider %s has no such peer%s",
			name, p.Name, phrase.Hint(name, slices.Sorted(maps.Keys(p.Peers)))))
	}
	if external.Facts == nil {
		return warnings, nil
	}
	if err := p.overrideFacts(c, external.Facts.Raw); err != nil {
		message := strings.TrimPrefix(err.Error(), "json: ")
		return warnings, fault.Stall(v1alpha1.ReasonInvalidSpec, "%s", message).At("spec.external.facts")
	}
	return warnings, nil
}

func (p *Provider) overridePeer(name string, given v1alpha1.ExternalPeer) {
	peer, known := p.Peers[name]
	peer.Namespace = given.Namespace
	if len(given.Selector) > 0 || !known {
		peer.PodLabels = union(given.Selector)
	}
	if len(given.Ports) > 0 || !known {
		peer.Ports = []int32{}
		for _, port := range given.Ports {
			peer.Ports = append(peer.Ports, int32(port))
		}
	}
	p.Peers = union(p.Peers, map[string]Peer{name: peer})
}

func (p *Provider) overrideFacts(c v1alpha1.Capability, given json.RawMessage) error {
	if !Of(c).BuiltIn() {
		facts := union(decoded[tree](p.DefinedFacts))
		Kind{}.merge(facts, decoded[tree](given), nil)
		p.DefinedFacts = convert[json.RawMessage](facts)
		return nil
	}
	assumed := p.Facts
	decoder := json.NewDecoder(bytes.NewReader(given))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&p.Facts); err != nil {
		return err
	}
	p.Facts.followIssuer(assumed)
	return p.Check(c)
}
