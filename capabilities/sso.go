package capabilities

import (
	"cmp"
	"encoding/json"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/fault"
)

// The keys of a client's Secret.
const (
	ClientIDKey     = "clientID"
	ClientSecretKey = "clientSecret"
)

// ClientSecret is a Secret to make in the app's namespace, with a value that is generated once for each ClientID.
type ClientSecret struct {
	Name     string
	Labels   map[string]string
	ClientID string
}

var defaultScopes = []v1alpha1.Scope{"openid", "profile", "email"}

var ssoKind = Kind{
	Key: v1alpha1.KeySSO, Kind: "SingleSignOn", Resource: "singlesignons",
	Fields: []string{
		"clients", "clients.protocol", "clients.redirectPaths", "clients.public", "clients.loopbackRedirects",
		"clients.scopes", fieldGates,
	},
	Overlap:     OverlapWarmUp, // Pods that are being replaced still send users to the old issuer.
	StaysBehind: "stored users and their sessions do not move, and every user's subject changes",
	BuildsOn:    []string{v1alpha1.KeyRouting}, // The issuer is served through a gateway.

	object:        &v1alpha1.SingleSignOn{},
	list:          &v1alpha1.SingleSignOnList{},
	disabledFacts: SSOFacts{},
	defaults: tree{
		"clients.protocol": string(v1alpha1.SSOProtocolOIDC),
		"clients.scopes":   convert[[]any](defaultScopes),
	},
	rules: sso{},
}

type sso struct{}

// SSOFacts are those of SingleSignOn.
type SSOFacts struct {
	Enabled   bool                   `json:"enabled"`
	Issuer    string                 `json:"issuer,omitempty"`
	Endpoints SSOEndpoints           `json:"endpoints,omitzero"`
	Claims    SSOClaims              `json:"claims,omitzero"`
	SAML      SAMLFacts              `json:"saml,omitzero"`
	Clients   map[string]ClientFacts `json:"clients,omitzero"`
}

// SSOEndpoints are the URLs of OpenID Connect.
type SSOEndpoints struct {
	Discovery     string `json:"discovery"`
	Authorization string `json:"authorization"`
	Token         string `json:"token"`
	UserInfo      string `json:"userInfo"`
	JWKS          string `json:"jwks"`
	EndSession    string `json:"endSession,omitempty"`
}

// SSOClaims name the claims of a token.
type SSOClaims struct {
	Username string `json:"username"`
	Email    string `json:"email"`
	Groups   string `json:"groups"`
}

// SAMLFacts describe the identity provider, where it speaks SAML.
type SAMLFacts struct {
	EntityID    string `json:"entityID"`
	LoginURL    string `json:"loginURL"`
	MetadataURL string `json:"metadataURL"`
}

// ClientFacts describe one client. A public client and a SAML client have no Secret.
type ClientFacts struct {
	ID         string           `json:"id"`
	Scopes     []v1alpha1.Scope `json:"scopes"`
	SecretName string           `json:"secretName,omitempty"`
	SecretKey  string           `json:"secretKey,omitempty"`
}

func (sso) validateSettings(c v1alpha1.Capability, p *problems) {
	checkEntries(p, spec.at("upstreams"), c.(*v1alpha1.SingleSignOn).Spec.Upstreams, func(f field, u v1alpha1.Upstream) {
		p.secretKey(f.at("oidc", "clientSecret"), u.OIDC.ClientSecret)
	})
}

type ssoSettings struct {
	Host      string                       `json:"host"`
	URL       string                       `json:"url"`
	Gateway   string                       `json:"gateway,omitempty"`
	Upstreams map[string]v1alpha1.Upstream `json:"upstreams"`
}

func ssoSettingsOf(c *v1alpha1.SingleSignOn, platform Platform) (ssoSettings, error) {
	s := ssoSettings{Upstreams: map[string]v1alpha1.Upstream{}}
	for name, u := range c.Spec.Upstreams {
		u.DisplayName = cmp.Or(u.DisplayName, name)
		u.OIDC.Scopes = orDefault(u.OIDC.Scopes, convert[[]string](defaultScopes)...)
		s.Upstreams[name] = u
	}
	if routing := declared[*v1alpha1.Routing](platform, v1alpha1.KeyRouting); routing != nil {
		gateways := routingSettingsOf(routing)
		s.Gateway = cmp.Or(c.Spec.Gateway, gateways.DefaultGateway)
		g, ok := gateways.Gateways[s.Gateway]
		if !ok {
			return s, fault.Stall(v1alpha1.ReasonInvalidSpec, "Routing has no gateway %q%s",
				s.Gateway, hint(s.Gateway, gateways.Gateways)).At("spec.gateway")
		}
		address := g.address(c.Spec.Host, cmp.Or(c.Spec.Subdomain, "sso"))
		s.Host, s.URL = address.Host, address.URL
	} else if c.Spec.Host != "" {
		s.Host, s.URL = string(c.Spec.Host), "https://"+string(c.Spec.Host)
	}
	if issuer := externalIssuer(c); issuer != nil {
		s.Host, s.URL = issuer.Hostname(), issuer.Scheme+"://"+issuer.Host
	}
	if s.Host == "" {
		return s, fault.Wait(v1alpha1.ReasonWaitingForCapability,
			"SingleSignOn has no address: declare a Routing, or set spec.host")
	}
	return s, nil
}

// externalIssuer returns the issuer that spec.external gives to an External provider, or nil.
func externalIssuer(c *v1alpha1.SingleSignOn) *url.URL {
	if c.Spec.Management != v1alpha1.ManagementExternal || c.Spec.External == nil || c.Spec.External.Facts == nil {
		return nil
	}
	var facts ProvidedFacts
	if json.Unmarshal(c.Spec.External.Facts.Raw, &facts) != nil {
		return nil // reported when the facts are merged
	}
	issuer, err := url.Parse(facts.Issuer)
	if err != nil || issuer.Host == "" {
		return nil
	}
	return issuer
}

func (sso) settings(c v1alpha1.Capability, platform Platform) (document, error) {
	return ssoSettingsOf(c.(*v1alpha1.SingleSignOn), platform)
}

func (sso) managedOnly(c v1alpha1.Capability) []field {
	if len(c.(*v1alpha1.SingleSignOn).Spec.Upstreams) == 0 {
		return nil
	}
	return []field{spec.at("upstreams")}
}

func (sso) secrets(c v1alpha1.Capability) map[string]SecretRef {
	secrets := map[string]SecretRef{}
	for name, upstream := range c.(*v1alpha1.SingleSignOn).Spec.Upstreams {
		secret := upstream.OIDC.ClientSecret
		secrets["upstreams."+name+".oidc.clientSecret"] = SecretRef{Name: secret.Name, Keys: []string{secret.Key}}
	}
	return secrets
}

func (sso) reservedHosts(c v1alpha1.Capability, platform Platform) []string {
	settings, err := ssoSettingsOf(c.(*v1alpha1.SingleSignOn), platform)
	if err != nil {
		return nil
	}
	return []string{settings.Host}
}

func (sso) missingOutputs(_ v1alpha1.Capability, p *Provider) []string {
	endpoints, claims := p.Facts.Endpoints, p.Facts.Claims
	missing := missingFacts(map[string]string{
		"issuer":                  p.Facts.Issuer,
		"endpoints.discovery":     endpoints.Discovery,
		"endpoints.authorization": endpoints.Authorization,
		"endpoints.token":         endpoints.Token,
		"endpoints.userInfo":      endpoints.UserInfo,
		"endpoints.jwks":          endpoints.JWKS,
		"claims.username":         claims.Username,
		"claims.email":            claims.Email,
		"claims.groups":           claims.Groups,
	})
	return append(missing, p.missingPeers(PeerServer)...)
}

// followIssuer moves the URLs that lay under an assumed issuer, and that spec.external did not give, under the real
// issuer.
func (f *ProvidedFacts) followIssuer(assumed ProvidedFacts) {
	if f.Issuer == assumed.Issuer {
		return
	}
	assumedURLs := assumed.issuerURLs()
	for i, current := range f.issuerURLs() {
		rest, underIssuer := strings.CutPrefix(*current, assumed.Issuer)
		if stillAssumed := *current != "" && *current == *assumedURLs[i]; stillAssumed && underIssuer {
			*current = strings.TrimSuffix(f.Issuer, "/") + rest
		}
	}
}

// issuerURLs points at the facts that usually lie under the issuer.
func (f *ProvidedFacts) issuerURLs() []*string {
	e, saml := &f.Endpoints, &f.SAML
	return []*string{
		&e.Discovery, &e.Authorization, &e.Token, &e.UserInfo, &e.JWKS, &e.EndSession,
		&saml.EntityID, &saml.LoginURL, &saml.MetadataURL,
	}
}

func (sso) standIn([]v1alpha1.Integrations) v1alpha1.Capability {
	c := &v1alpha1.SingleSignOn{}
	c.Spec.Host = "login.platform.example"
	return c
}

func (sso) request(in *v1alpha1.Integrations) *v1alpha1.Request {
	if in.SSO == nil {
		return nil
	}
	return &in.SSO.Request
}

func (sso) validate(in *v1alpha1.Integrations, f field, p *problems) {
	checkEntries(p, f.at("clients"), in.SSO.Clients, func(f field, c v1alpha1.SSOClient) {
		p.require(f.at("route"), c.Route != "" || len(c.RedirectPaths) == 0, "the route that redirectPaths lie on")
		checkOwnRoute(p, f.at("route"), in, c.Route)
		for i, redirect := range c.RedirectPaths {
			path, query, _ := strings.Cut(redirect, "?")
			p.path(f.at("redirectPaths").index(i), path)
			if !urlPath.MatchString("/" + query) {
				p.invalid(f.at("redirectPaths").index(i), "the query of %q has a character that a URL must escape", redirect)
			}
		}
		if len(c.LoopbackRedirects) > 0 && !isTrue(c.Public) {
			p.invalid(f.at("loopbackRedirects"), "only a public client may have them; set public: true")
		}
		for i, redirect := range c.LoopbackRedirects {
			if !isLoopback(redirect) {
				p.notAllowed(f.at("loopbackRedirects").index(i), "%q is no plain URL on localhost, 127.0.0.1 or [::1]; "+
					"any other redirect must lie on one of the Addon's own routes", redirect)
			}
		}
		if c.Protocol == v1alpha1.SSOProtocolSAML {
			p.require(f.at("redirectPaths"), len(c.RedirectPaths) > 0, "where a SAML client takes its assertions")
			if isTrue(c.Public) {
				p.invalid(f.at("public"), "only an OIDC client can be public")
			}
		}
		if describesSecret := c.Secret.Name != "" || len(c.Secret.Labels) > 0; describesSecret && !hasSecret(c) {
			p.invalid(f.at("secret"), "a public client and a SAML client have no secret")
		}
		p.conforms(f.at("secret", "name"), c.Secret.Name, validation.IsDNS1123Subdomain)
		p.labels(f.at("secret", "labels"), c.Secret.Labels)
	})
}

// isLoopback reports whether a redirect is a plain HTTP URL on the user's own machine.
func isLoopback(redirect string) bool {
	u, err := url.Parse(redirect)
	if err != nil || u.User != nil || !slices.Contains([]string{"http", "https"}, u.Scheme) {
		return false
	}
	rest, plain := strings.CutPrefix(redirect, u.Scheme+"://"+u.Host)
	if !plain || !urlPath.MatchString(cmp.Or(rest, "/")) {
		return false
	}
	if address, err := netip.ParseAddr(u.Hostname()); err == nil {
		return address.IsLoopback() && address.Zone() == ""
	}
	return u.Hostname() == "localhost"
}

func hasSecret(c v1alpha1.SSOClient) bool {
	return !isTrue(c.Public) && c.Protocol != v1alpha1.SSOProtocolSAML
}

func (sso) admit(b *Binding, f field, p *problems) document {
	provided := b.platform.Offers[v1alpha1.KeySSO].Active.Facts
	facts := SSOFacts{
		Enabled: true, Issuer: provided.Issuer, Endpoints: provided.Endpoints, Claims: provided.Claims, SAML: provided.SAML,
		Clients: map[string]ClientFacts{},
	}
	heldBy := map[string]string{}
	for name, c := range sorted(b.requests.SSO.Clients) {
		f := f.at("clients", name)
		if c.Route != "" {
			b.ownRoute(p, f.at("route"), c.Route)
		}
		client := ClientFacts{ID: b.clientID(name), Scopes: orDefault(c.Scopes, defaultScopes...)}
		if hasSecret(c) {
			client.SecretName = cmp.Or(c.Secret.Name, localName(b.addon.Name, roleClient, name))
			client.SecretKey = ClientSecretKey
			p.distinctSecret(f.at("secret", "name"), heldBy, client.SecretName, name)
		}
		facts.Clients[name] = client
	}
	return facts
}

func (b *Binding) clientID(entry string) string {
	return b.addon.TargetNamespace() + "." + b.addon.Name + "." + entry
}

func (b *Binding) ssoFacts() SSOFacts { return factsOf[SSOFacts](b, v1alpha1.KeySSO) }

// ClientSecrets lists the Secrets that the Addon's confidential clients need, and its gates.
func (b *Binding) ClientSecrets() []ClientSecret {
	var secrets []ClientSecret
	for name, c := range sorted(b.ssoFacts().Clients) {
		if c.SecretName != "" {
			labels := b.requests.SSO.Clients[name].Secret.Labels
			secrets = append(secrets, ClientSecret{Name: c.SecretName, Labels: labels, ClientID: c.ID})
		}
	}
	for _, g := range b.gates() {
		client, cookie := b.gateSecrets(g)
		secrets = append(secrets, client, cookie)
	}
	return secrets
}

func (sso) allowances(b *Binding) allowances {
	if b.ssoOnlyForGates {
		return allowances{}
	}
	return allowances{outbound: b.callsToIssuer("sso")}
}

// callsToIssuer lets a client reach the server, and also its gateway: the issuer is a public URL, so calls to it come
// back in through that.
func (b *Binding) callsToIssuer(origin string) []outbound {
	calls := b.callsTo(v1alpha1.KeySSO, PeerServer, origin)
	settings, err := ssoSettingsOf(declared[*v1alpha1.SingleSignOn](b.platform, v1alpha1.KeySSO), b.platform)
	if err == nil {
		calls = append(calls, b.callsTo(v1alpha1.KeyRouting, settings.Gateway, origin)...)
	}
	return calls
}

type ssoRequest struct {
	Clients map[string]client      `json:"clients"`
	Gates   map[string]gateRequest `json:"gates,omitempty"`
}

type client struct {
	ObjectName   string               `json:"objectName"`
	ID           string               `json:"id"`
	Protocol     v1alpha1.SSOProtocol `json:"protocol"`
	Public       bool                 `json:"public"`
	URL          string               `json:"url,omitempty"`
	RedirectURIs []string             `json:"redirectURIs"`
	Scopes       []v1alpha1.Scope     `json:"scopes"`
	Secret       v1alpha1.SecretKey   `json:"secret,omitzero"`
}

func (sso) resolve(r *resolver, f field) document {
	request := ssoRequest{Clients: map[string]client{}}
	for name, asked := range sorted(r.requests.SSO.Clients) {
		facts := r.ssoFacts().Clients[name]
		c := client{
			ObjectName:   r.objectName("clients", name),
			ID:           facts.ID,
			Protocol:     cmp.Or(asked.Protocol, v1alpha1.SSOProtocolOIDC),
			Public:       isTrue(asked.Public),
			RedirectURIs: []string{},
			Scopes:       facts.Scopes,
			Secret:       v1alpha1.SecretKey{Name: facts.SecretName, Key: facts.SecretKey},
		}
		if asked.Route != "" {
			c.URL = r.ownRoute(&r.problems, f.at("clients", name, "route"), asked.Route).URL
		}
		for _, path := range asked.RedirectPaths {
			c.RedirectURIs = append(c.RedirectURIs, c.URL+path)
		}
		c.RedirectURIs = append(c.RedirectURIs, asked.LoopbackRedirects...)
		request.Clients[name] = c
	}
	r.addGates(&request)
	return request
}

// The rules that do not apply to this kind.

func (sso) refusesPlaintext(json.RawMessage) bool               { return false }
func (sso) references(*v1alpha1.Integrations) References        { return References{} }
func (sso) revocable(_, _ *v1alpha1.Integrations) []requestPath { return nil }
