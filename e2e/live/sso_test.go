package live_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/oauth2"
	corev1 "k8s.io/api/core/v1"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/e2e/internal/harness"
)

const (
	ssoURL         = "https://sso." + domain
	dexIssuer      = ssoURL + "/dex"
	keycloakIssuer = ssoURL + "/realms/capstan"

	// corporate is the namespace of a second Dex, which stands for a company's identity provider.
	corporate       = "test-corporate"
	corporateServer = "dex." + corporate + ".svc:5556"

	// The one user of its connector mockCallback.
	userEmail, userGroup = "kilgore@kilgore.trout", "authors"
)

// ssoFacts is what an app is told.
type ssoFacts struct {
	Issuer    string
	Endpoints struct{ Authorization, Token string }
	SAML      struct{ EntityID, LoginURL, MetadataURL string }
	Clients   map[string]struct {
		ID, SecretName, SecretKey string
		Scopes                    []string
	}
}

// showFacts has podinfo show its facts as its greeting.
const showFacts = `
	translate: |
	  import "encoding/json"
	  values: ui: message: json.Marshal(platform.sso)
`

// factsAt reads the facts of a podinfo that has showFacts.
func factsAt(url string) (facts ssoFacts) {
	GinkgoHelper()
	var info struct{ Message string }
	Eventually(func() error {
		page, err := newBrowser().get(url + "/api/info")
		if err != nil {
			return err
		}
		return json.Unmarshal([]byte(page), &info)
	}).Should(Succeed())
	Expect(json.Unmarshal([]byte(info.Message), &facts)).To(Succeed())
	return facts
}

// client returns what an app in a namespace would configure for one of its clients.
func (f ssoFacts) client(namespace, name, redirect string) oauth2.Config {
	GinkgoHelper()
	c := f.Clients[name]
	config := oauth2.Config{
		ClientID: c.ID, RedirectURL: redirect, Scopes: c.Scopes,
		Endpoint: oauth2.Endpoint{AuthURL: f.Endpoints.Authorization, TokenURL: f.Endpoints.Token},
	}
	if c.SecretName != "" {
		config.ClientSecret = string(harness.Get[corev1.Secret](env, namespace+"/"+c.SecretName).Data[c.SecretKey])
	}
	return config
}

// claims is what a token says.
type claims struct {
	Issuer   string `json:"iss"`
	Audience string `json:"aud"`
	Email    string
	Groups   []string
}

var _ = Describe("Dex", Ordered, ContinueOnFailure, Label("sso"), func() {
	var client oauth2.Config

	BeforeAll(func() {
		need(dex)
		declareBase()
		declareSSO("dex")
		_, url := deployPodinfo(showFacts, `
			integrations:
			  sso: {clients: {web: {route: web, redirectPaths: [/callback], scopes: [openid, email, groups]}}}
		`)
		client = factsAt(url).client(env.Namespace, "web", url+"/callback")
	})

	It("brokers a login through the gateway, and gives podinfo's client a token with the user's groups", func() {
		Eventually(logIn).WithArguments(client).Should(Equal(claims{
			Issuer: dexIssuer, Audience: client.ClientID, Email: userEmail, Groups: []string{userGroup},
		}))
	})

	It("gives none for a wrong secret", func() {
		impostor := client
		impostor.ClientSecret += "x"
		Expect(logIn(impostor)).Error().To(MatchError(ContainSubstring("invalid_client")))
	})
})

// declareSSO brings up SingleSignOn in front of the company's identity provider, until the container ends.
func declareSSO(provider string) *v1alpha1.SingleSignOn {
	GinkgoHelper()
	deployCorporateLogin()
	sso := &v1alpha1.SingleSignOn{}
	declare(sso, `
		provider: `+provider+`
		upstreams:
		  corporate:
		    oidc:
		      issuer: http://`+corporateServer+`
		      clientID: platform
		      clientSecret: {name: corporate-login, key: secret}
		      scopes: [openid, profile, email, groups]
		providerSettings:
		  dex: {config: {replicas: 1, upstreamPeer: corporate}}
		  keycloak: {config: {upstreamPeer: corporate}}
	`)
	env.AwaitReady(sso)
	return sso
}

// deployCorporateLogin runs a Dex that lets one user in unasked, and gives the platform its client secret.
func deployCorporateLogin() {
	GinkgoHelper()
	namespace := env.Apply(fmt.Sprintf(`
		{apiVersion: v1, kind: Namespace, metadata: {name: %s}}
		---
		{apiVersion: v1, kind: Secret, metadata: {name: corporate-login, namespace: %s}, stringData: {secret: shared}}
	`, corporate, harness.OperatorNamespace))[0]
	DeferCleanup(remove, namespace)
	deploy(corporate+"/dex", "dex", `
		values:
		  image: {tag: v2.45.1}
		  rbac: {create: false}
		  config:
		    issuer: http://`+corporateServer+`
		    storage: {type: memory}
		    oauth2: {skipApprovalScreen: true}
		    connectors: [{type: mockCallback, id: mock, name: Mock}]
		    staticClients:
		    - name: Platform
		      id: platform
		      secret: shared
		      redirectURIs: ["`+dexIssuer+`/callback", "`+keycloakIssuer+`/broker/corporate/endpoint"]
	`)
}

var upstreamButton = regexp.MustCompile(`href="(/realms/[^"]+/broker/corporate/login[^"]*)"`)

// visit is get for a user, who picks the company's identity provider if a login page offers a choice.
func (b *browser) visit(url string) (string, error) {
	page, err := b.get(url)
	if button := upstreamButton.FindStringSubmatch(page); button != nil {
		return b.get(ssoURL + html.UnescapeString(button[1]))
	}
	return page, err
}

// tokenFor goes through the authorization code flow with PKCE, as a browser and then as the app.
func tokenFor(client oauth2.Config) (*oauth2.Token, error) {
	b, verifier := newUser(), oauth2.GenerateVerifier()
	var code string
	b.CheckRedirect = func(next *http.Request, _ []*http.Request) error {
		if !strings.HasPrefix(next.URL.String(), client.RedirectURL+"?") {
			return nil
		}
		code = next.URL.Query().Get("code")
		return http.ErrUseLastResponse
	}
	if page, err := b.visit(client.AuthCodeURL("state", oauth2.S256ChallengeOption(verifier))); code == "" {
		return nil, fmt.Errorf("the login ended without a code: %w\n%s", err, page)
	}
	return client.Exchange(b.context(), code, oauth2.VerifierOption(verifier))
}

// context makes the package oauth2 connect as the browser does.
func (b *browser) context() context.Context {
	return context.WithValue(env.Ctx, oauth2.HTTPClient, b.Client)
}

// logIn returns what the ID token of a login says.
func logIn(client oauth2.Config) (c claims, err error) {
	token, err := tokenFor(client)
	if err != nil {
		return c, err
	}
	parts := strings.Split(fmt.Sprint(token.Extra("id_token")), ".")
	if len(parts) != 3 {
		return c, fmt.Errorf("the ID token is %q", parts)
	}
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	if err != nil {
		return c, err
	}
	err = json.Unmarshal(payload, &c)
	return c, err
}
