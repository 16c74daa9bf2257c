package capabilities

import "capstan.dev/capstan/apis/v1alpha1"

// Facts is what a translation sees as platform. Facts follow from specs alone, hold no secret, and never name a
// provider. A capability that is not enabled has no other fact.
type Facts struct {
	Logging         QueryFacts           `json:"logging"`
	Mesh            MeshFacts            `json:"mesh"`
	Monitoring      QueryFacts           `json:"monitoring"`
	Network         NetworkFacts         `json:"network"`
	PKI             PKIFacts             `json:"pki"`
	Routing         RoutingFacts         `json:"routing"`
	RuntimeSecurity RuntimeSecurityFacts `json:"runtimeSecurity"`
	SSO             SSOFacts             `json:"sso"`
}

// QueryFacts are those of Logging and of Monitoring.
type QueryFacts struct {
	Enabled bool  `json:"enabled"`
	Query   Query `json:"query,omitzero"`
}

// Query says where stored data is read, and in which language.
type Query struct {
	URL string `json:"url"`
	API string `json:"api"`
}

// MeshFacts are those of ServiceMesh.
type MeshFacts struct {
	Enabled bool              `json:"enabled"`
	MTLS    v1alpha1.MTLSMode `json:"mtls,omitempty"`
}

// NetworkFacts are those of NetworkIsolation.
type NetworkFacts struct {
	Enabled bool `json:"enabled"`
}

// PKIFacts are those of PKI.
type PKIFacts struct {
	Enabled      bool                        `json:"enabled"`
	Certificates map[string]CertificateFacts `json:"certificates,omitzero"`
	TrustBundle  TrustBundleFacts            `json:"trustBundle,omitzero"`
}

// CertificateFacts say where a certificate is put.
type CertificateFacts struct {
	SecretName string `json:"secretName"`
}

// TrustBundleFacts say where the trusted authorities are put.
type TrustBundleFacts struct {
	ConfigMapName string `json:"configMapName"`
	Key           string `json:"key"`
}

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

// RuntimeSecurityFacts are those of RuntimeSecurity.
type RuntimeSecurityFacts struct {
	Enabled bool                  `json:"enabled"`
	Mode    v1alpha1.SecurityMode `json:"mode,omitempty"`
}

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

// ProvidedFacts are those that only a provider knows: Query for logging and monitoring, the rest for SSO.
type ProvidedFacts struct {
	Query     Query        `json:"query,omitzero"`
	Issuer    string       `json:"issuer,omitempty"`
	Endpoints SSOEndpoints `json:"endpoints,omitzero"`
	Claims    SSOClaims    `json:"claims,omitzero"`
	SAML      SAMLFacts    `json:"saml,omitzero"`
}
