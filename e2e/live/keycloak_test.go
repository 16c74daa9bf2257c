package live_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/oauth2"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/e2e/internal/harness"
)

var _ = Describe("Keycloak", Ordered, ContinueOnFailure, Label("keycloak"), func() {
	const gatedURL, loopback = "https://gated." + domain, "http://localhost:8085/done"
	var (
		sso *v1alpha1.SingleSignOn
		// app has a client of each sort, and gated has no login of its own.
		app, gated *v1alpha1.Addon
		appURL     string
		facts      ssoFacts
		saml       samlApp
	)
	webClient := func() oauth2.Config { return facts.client(app.Namespace, "web", appURL+"/callback") }
	whoPasses := func() (identity, error) {
		who, _, err := newUser().passGate(gatedURL)
		return who, err
	}

	BeforeAll(func() {
		if !env.OnRealNode() {
			Skip("THIS HAS NOT RUN, because it would have to change the cluster's DNS for pods to find the issuer")
		}
		need(keycloak, dex, oauth2Proxy)
		declareBase()
		resolveDomainToGateway()
		sso = declareSSO("keycloak")
		app, appURL = deployPodinfo(showFacts, `
			integrations:
			  sso:
			    clients:
			      web: {route: web, redirectPaths: [/callback], scopes: [openid, email, groups, offline_access]}
			      cli: {public: true, loopbackRedirects: ["`+loopback+`"]}
			      legacy: {protocol: SAML, route: web, redirectPaths: [/acs]}
		`)
		facts = factsAt(appURL)
		saml = samlApp{facts, facts.Clients["legacy"].ID, appURL + "/acs"}
		gated = deploy(env.NewNamespace()+"/podinfo", "podinfo", `
			integrations:
			  network: {}
			  routing: {routes: {web: {service: podinfo, port: http, subdomain: gated, auth: {groups: [`+userGroup+`]}}}}
		`)
	})

	It("brokers a login through the gateway, and gives podinfo's client a token with the user's groups", func() {
		Eventually(logIn).WithArguments(webClient()).WithTimeout(2 * time.Minute).Should(Equal(claims{
			Issuer: keycloakIssuer, Audience: webClient().ClientID, Email: userEmail, Groups: []string{userGroup},
		}))
	})

	It("lets a member of the group through a gate", func() {
		Eventually(whoPasses).WithTimeout(2 * time.Minute).
			Should(SatisfyAll(HaveField("Email", userEmail), HaveField("Groups", userGroup)))
	})

	It("serves a public client on loopback, and refreshes an offline token", func() {
		Expect(logIn(facts.client(app.Namespace, "cli", loopback))).To(HaveField("Email", userEmail))

		web := webClient()
		token, err := tokenFor(web)
		Expect(err).NotTo(HaveOccurred())
		Expect(web.TokenSource(newBrowser().context(), &oauth2.Token{RefreshToken: token.RefreshToken}).Token()).
			To(HaveField("AccessToken", Not(BeEmpty())))
	})

	It("gives no token for a wrong secret or redirect, and routes neither the master realm nor the admin API", func() {
		impostor, elsewhere := webClient(), webClient()
		impostor.ClientSecret += "x"
		elsewhere.RedirectURL = appURL + "/other"
		Expect(logIn(impostor)).Error().To(MatchError(ContainSubstring("unauthorized_client")))
		Expect(logIn(elsewhere)).Error().To(MatchError(ContainSubstring("Invalid parameter: redirect_uri")))
		for _, hidden := range []string{"/realms/master", "/admin/realms/capstan"} {
			Expect(newBrowser().get(ssoURL + hidden)).Error().To(MatchError(ContainSubstring("404 page not found")))
		}
	})

	It("gives an app no token that opens the user's account", func() {
		token, err := tokenFor(webClient())
		Expect(err).NotTo(HaveOccurred())
		request := rawRequest(ssoURL, "/realms/capstan/account/", "Accept", "application/json")
		token.SetAuthHeader(request)
		Expect(read(newBrowser().Do(request))).Error().To(MatchError(ContainSubstring("answered 401")))
	})

	It("gives a SAML client a signed assertion, which has each of the facts' claims once", func() {
		Expect(saml.logIn()).To(SatisfyAll(
			HaveField("Issuer", facts.SAML.EntityID), HaveField("Audience", saml.entityID),
			HaveField("Attributes", ConsistOf(
				samlAttribute{"preferred_username", []string{userEmail}}, samlAttribute{"email", []string{userEmail}},
				samlAttribute{"groups", []string{userGroup}},
			)),
		))
	})

	It("adds the groups of the realm to those of the upstream", func() {
		addUserToGroup("editors")
		Expect(logIn(webClient())).To(HaveField("Groups", ConsistOf(userGroup, "editors")))
		Expect(saml.logIn()).To(HaveField("Attributes", ContainElements(
			samlAttribute{"groups", []string{userGroup}}, samlAttribute{"groups", []string{"editors"}},
		)))
	})

	It("has an operator that changes nothing of what Capstan writes", func() {
		Expect(env.OperatorWrites(app.CreationTimestamp.Time).Succeeded().Resource("keycloakclients")).To(HaveLen(4))
	})

	It("follows the rotation of a client's secret, and of a gate's", func() {
		before := webClient()
		env.Capstan("rotate", app.Name, "client.web", "--yes", "--namespace", app.Namespace).OK()
		Eventually(logIn).WithArguments(webClient()).WithTimeout(time.Minute).Should(HaveField("Email", userEmail))
		Expect(logIn(before)).Error().To(MatchError(ContainSubstring("unauthorized_client")))

		old := env.Pods(gated.Namespace, nil)
		env.Capstan("rotate", gated.Name, "client.gate-web", "--yes", "--namespace", gated.Namespace).OK()
		for _, pod := range old {
			if pod.Labels[v1alpha1.LabelGate] != "" {
				env.AwaitGone(&pod)
			}
		}
		Eventually(whoPasses).WithTimeout(time.Minute).Should(HaveField("Email", userEmail))
	})

	Context("under load", func() {
		var (
			services twoServices
			before   identity
		)

		BeforeAll(func() { services = deployTwoServices() })

		// swap calls whileBlocked, if there is one, between the edit and the wait for its end.
		swap := func(to string, whileBlocked func(*logins)) {
			GinkgoHelper()
			requests, attempts := services.startLoad(), startLogins(gatedURL, gated.Namespace)
			env.Patch(sso, "spec: {provider: "+to+"}")
			if whileBlocked != nil {
				whileBlocked(attempts)
			}
			began := time.Now()
			env.AwaitReady(sso)
			AddReportEntry("Swap", fmt.Sprintf("to %s in %s", to, time.Since(began).Round(time.Second)))
			Expect(sso.Status.Provider).To(Equal(to))
			Eventually(attempts.succeeded).WithTimeout(time.Minute).
				Should(HaveKeyWithValue(v1alpha1.SwapPhase(""), BeNumerically(">", attempts.succeeded()[""]+2)))

			lostRequests, lostLogins := requests.end(), attempts.end()
			Expect(append(lostLogins, lostRequests...)).To(BeEmpty())
			Expect(attempts.succeeded()).To(SatisfyAll(HaveKey(v1alpha1.SwapInstalling), HaveKey(v1alpha1.SwapMoving),
				HaveKey(v1alpha1.SwapAwaitingRetirement), HaveKey(v1alpha1.SwapRetiring)))
		}

		It("is swapped for Dex once the SAML client's Addon is deleted, with logins in every phase", func() {
			var err error
			before, err = whoPasses()
			Expect(err).NotTo(HaveOccurred())

			swap("dex", func(attempts *logins) {
				Expect(env.AwaitReason(sso, v1alpha1.ReasonSwapBlocked)).To(ContainSubstring("clients.legacy.protocol"))
				Eventually(attempts.succeeded).Should(HaveKey(v1alpha1.SwapPlanning))

				By("deleting the Addon, and finding its clients gone from Keycloak")
				web := webClient()
				remove(app)
				Expect(logIn(web)).Error().To(MatchError(ContainSubstring("Client not found")))
				Expect(saml.logIn()).Error().To(MatchError(ContainSubstring("answered 400")))
			})
			Expect(whoPasses()).To(SatisfyAll(HaveField("Groups", userGroup), HaveField("Subject", Not(Equal(before.Subject)))))
			Eventually(env.Pods).WithArguments("keycloak", client.MatchingLabels{}).Should(BeEmpty())
		})

		It("comes back, with logins in every phase, and knows the same user", func() {
			swap("keycloak", nil)
			Expect(whoPasses()).To(SatisfyAll(
				HaveField("Subject", before.Subject), HaveField("Groups", ContainSubstring("editors")),
			))
			services.expectUnedited()
			env.Refresh(gated)
			Expect(gated.Generation).To(BeEquivalentTo(1))
		})
	})
})

// addUserToGroup makes a group in the realm, as its admin would, and puts the one user in it.
func addUserToGroup(name string) {
	GinkgoHelper()
	b, secret := newBrowser(), harness.Get[corev1.Secret](env, "keycloak/keycloak-admin").Data
	b.addresses["keycloak:80"] = reach("keycloak/keycloak-http", "80")
	cli := oauth2.Config{ClientID: "admin-cli", Endpoint: oauth2.Endpoint{
		TokenURL: "http://keycloak/realms/master/protocol/openid-connect/token", AuthStyle: oauth2.AuthStyleInParams,
	}}
	token, err := cli.PasswordCredentialsToken(b.context(), string(secret["username"]), string(secret["password"]))
	Expect(err).NotTo(HaveOccurred())
	admin := cli.Client(b.context(), token)
	const realm = "http://keycloak/admin/realms/capstan"
	write := func(method, resource, body string) (id string) {
		GinkgoHelper()
		request, err := http.NewRequest(method, realm+resource, strings.NewReader(body))
		Expect(err).NotTo(HaveOccurred())
		request.Header.Set("Content-Type", "application/json")
		response, err := admin.Do(request)
		Expect(err).NotTo(HaveOccurred())
		defer response.Body.Close()
		Expect(response).To(HaveHTTPStatus(http.StatusCreated, http.StatusNoContent))
		return path.Base(response.Header.Get("Location"))
	}

	page, err := read(admin.Get(realm + "/users"))
	Expect(err).NotTo(HaveOccurred())
	var users []struct{ ID string }
	Expect(json.Unmarshal([]byte(page), &users)).To(Succeed())
	Expect(users).To(HaveLen(1))
	group := write(http.MethodPost, "/groups", fmt.Sprintf(`{"name": %q}`, name))
	write(http.MethodPut, "/users/"+users[0].ID+"/groups/"+group, "")
}
