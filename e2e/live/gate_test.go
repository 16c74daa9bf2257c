package live_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/e2e/internal/harness"
)

// restrictedPod is what the restricted Pod Security level and a quota ask of a container.
const restrictedPod = `securityContext: {runAsNonRoot: true, runAsUser: 1000, allowPrivilegeEscalation: false,
	capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}},
	resources: {requests: {cpu: 10m, memory: 16Mi}, limits: {cpu: 500m, memory: 128Mi}}`

// escapes are spellings that begin like the public paths /open and /api/docs, and that some server takes for another.
var escapes = []string{
	"/secret", "/opened", "/open.json", "/OPEN", "/api", "/api/docs-internal", "/secret/open", "/secret?/open",
	"/open/../secret", "/open/./../secret", "/open//../secret", "/open/%2e%2e/secret", "/open/.%2E/secret",
	"/open%2f..%2fsecret", "/open/..%2fsecret", "/open/%2e%2e%2fsecret", "/open/%252e%252e/secret",
	"/open/..;/secret", "/open;/../secret", "/open;x", "/open/..%3b/secret", `/open/..\secret`, "/open/..%5csecret",
	"/open/..%00/secret", "/open/..%09/secret", "/open/.%20./secret", "/open/%c0%ae%c0%ae/secret",
	"/open/%ef%bc%8e%ef%bc%8e/secret", "/open%0a/secret", "/secret%0a/open", "/open#/../secret", "/open%23/../secret",
	"/open%3f/../secret", "/secret#/open", "/open%2fsecret", "/api%2fdocs", "/%61pi%2Fdocs", "/api/docs%2Fx",
	"/open/..", "/open/...", "/oauth2/../secret", "/oauth2/static/../../secret", "/oauth2/unknown",
}

var _ = Describe("A gate", Ordered, ContinueOnFailure, Label("gate"), func() {
	var (
		// podinfo is isolated and admits the user's group. plain asks for no isolation, and admits another group.
		podinfoAddon, plain  *v1alpha1.Addon
		podinfoURL, plainURL string
		tenant               string
	)

	// gateOf takes <addon>-<route>.
	gateOf := func(route string) string {
		services := env.List("v1", "Service", client.InNamespace(tenant))
		return services[slices.IndexFunc(services, func(s unstructured.Unstructured) bool {
			return strings.HasPrefix(s.GetName(), "gate-"+route+"-")
		})].GetName()
	}

	BeforeAll(func() {
		if !env.OnRealNode() {
			Skip("THIS HAS NOT RUN, because it would have to change the cluster's DNS for pods to find the issuer")
		}
		need(dex, oauth2Proxy)
		declareBase()
		resolveDomainToGateway()
		declareSSO("dex")
		tenant = env.NewNamespace()
		env.Patch(harness.Get[corev1.Namespace](env, tenant),
			"metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}")
		env.Apply(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: team, namespace: ` + tenant + `},
			spec: {hard: {requests.cpu: 500m, requests.memory: 512Mi, limits.cpu: "4", limits.memory: 1Gi}}}`)

		podinfoURL, plainURL = "https://podinfo."+domain, "https://plain."+domain
		podinfoAddon = deploy(tenant+"/podinfo", "podinfo", "values: {"+oneLine(restrictedPod)+"}", `
			integrations:
			  network: {}
			  routing:
			    routes:
			      web: {service: podinfo, port: http, auth: {groups: [authors], publicPaths: [/healthz, /headers]}}
			      www: {service: podinfo, port: http, subdomain: api, paths: [/api], auth: {}}
		`)
		plain = env.Deploy(tenant+"/plain", sampleChart("serve", "reached"),
			"integrations: {routing: {routes: {web: {service: plain, port: http}}}}")
		Eventually(newBrowser().get).WithArguments(podinfoURL + "/healthz").Should(ContainSubstring("OK"))
	})

	It("closes a route that was served, once it asks for auth", func() {
		Eventually(newBrowser().ask).WithArguments(plainURL, "/secret").Should(Equal(reached))
		env.Patch(plain, `spec: {integrations: {routing: {routes: {web: {auth: {
			groups: [sre, "$CLIENT_SECRET", "${X:-authors}", "x,authors", "x\",\"authors"],
			publicPaths: [/open, /api/docs, "/a!=b"]
		}}}}}}`)
		env.AwaitReady(plain)
		Eventually(newBrowser().ask).WithArguments(plainURL, "/secret").Should(Equal(sentToLogIn))
		Expect(append(plain.Status.Warnings, podinfoAddon.Status.Warnings...)).To(BeEmpty())
	})

	It("sends an anonymous caller to log in", func() {
		Expect(newBrowser().ask(podinfoURL, "/version")).To(Equal(sentToLogIn))
		Expect(read(newBrowser().Do(rawRequest(podinfoURL, "/version", "Accept", "application/json")))).Error().
			To(MatchError(ContainSubstring("401")))
	})

	It("lets a member of the group in, at the page that they asked for", func() {
		Eventually(newUser().get).WithArguments(podinfoURL + "/version?x=1").Should(ContainSubstring("6.14.1"))
	})

	It("lets any user in where it names no group, on a route that serves only some paths", func() {
		Eventually(newBrowser().ask).WithArguments("https://api."+domain, "/api/info").Should(Equal(sentToLogIn))
		Eventually(newUser().get).WithArguments("https://api." + domain + "/api/info").Should(ContainSubstring("6.14.1"))
	})

	It("answers 403 to a user who is no member, and takes no other gate's cookie", func() {
		user := newUser()
		Expect(user.get(plainURL + "/secret")).Error().To(MatchError(ContainSubstring("/oauth2/callback answered 403")))
		Expect(user.ask(plainURL, "/secret")).To(Equal(sentToLogIn))

		Expect(user.get(podinfoURL + "/version")).Error().NotTo(HaveOccurred())
		request, _ := http.NewRequest(http.MethodGet, podinfoURL, nil)
		other, _ := http.NewRequest(http.MethodGet, plainURL, nil)
		session := user.Jar.Cookies(request.URL)
		Expect(session).To(ConsistOf(HaveField("Name", HavePrefix("__Host-gate-"))))
		session[0].Name = strings.Split(user.Jar.Cookies(other.URL)[0].Name, "_")[0]
		user.Jar.SetCookies(other.URL, session)
		Expect(user.ask(plainURL, "/secret")).To(Equal(sentToLogIn))
	})

	It("opens the public paths, and no spelling of another", func() {
		b := newBrowser()
		// Straight to the gate too, since another gateway may clean up less of a path than this one.
		b.addresses["gate:80"] = reach(tenant+"/"+gateOf("plain-web"), "4180")
		for _, base := range []string{plainURL, "http://gate"} {
			for _, path := range []string{"/open", "/open/", "/open/app.min.js?v=../1", "/api/docs/.well-known", "/a!=b"} {
				Expect(b.ask(base, path)).To(Equal(reached), base+path)
			}
			for _, path := range escapes {
				Expect(b.ask(base, path)).To(BeElementOf(sentToLogIn, turnedAway, madePublic), base+path)
			}
			for _, header := range []string{"X-Forwarded-Uri", "X-Original-Url", "X-Auth-Request-Redirect"} {
				Expect(b.ask(base, "/secret", header, "/open")).To(Equal(sentToLogIn), header)
			}
		}
	})

	It("gives the app the user's identity, and none that a caller supplies", func() {
		var forged []string
		for _, header := range []string{
			"X-Forwarded-User", "X-Forwarded-Email", "X-Forwarded-Groups", "X-Forwarded-Preferred-Username",
			"X-Forwarded_User", "x_forwarded_groups", "X-Auth-Request-Email", "Remote-User", "X-Forwarded-Access-Token",
			"X-Forwarded-Host", "X-Original-Url",
		} {
			if !*onEnvoy || !strings.Contains(header, "_") { // It refuses the whole request for such a name.
				forged = append(forged, header, "forged")
			}
		}
		headersAtApp := func(b *browser) http.Header {
			GinkgoHelper()
			page, err := read(b.Do(rawRequest(podinfoURL, "/headers", forged...)))
			Expect(err).NotTo(HaveOccurred())
			Expect(page).NotTo(ContainSubstring("forged"))
			var headers http.Header
			Expect(json.Unmarshal([]byte(page), &headers)).To(Succeed())
			return headers
		}
		user := newUser()
		Expect(headersAtApp(user)).NotTo(SatisfyAny(HaveKey("X-Forwarded-User"), HaveKey("X-Forwarded-Groups")))
		Expect(user.ask(podinfoURL, "/version", forged...)).To(Equal(sentToLogIn))

		Expect(user.get(podinfoURL + "/version")).Error().NotTo(HaveOccurred())
		Expect(headersAtApp(user)).To(SatisfyAll(
			HaveKeyWithValue("X-Forwarded-User", ConsistOf(Not(BeEmpty()))),
			HaveKeyWithValue("X-Forwarded-Email", ConsistOf("kilgore@kilgore.trout")),
			HaveKeyWithValue("X-Forwarded-Groups", ConsistOf("authors")),
			HaveKeyWithValue("X-Forwarded-Host", ConsistOf("podinfo."+domain)),
		))
	})

	It("sends nobody to another site after a login", func() {
		// The browser can connect to nothing outside the cluster, so a page means that it stayed.
		response, err := newUser().Get(podinfoURL + "/oauth2/start?rd=https://plain." + domain + "/open")
		Expect(read(response, err)).Error().NotTo(HaveOccurred())
		Expect(response.Request.URL.String()).To(Equal(podinfoURL + "/"))
	})

	It("follows a rotation of its client's secret, and ends every session when its cookies' key is rotated", func() {
		rotate := func(name string) {
			GinkgoHelper()
			gate := client.MatchingLabels{v1alpha1.LabelGate: gateOf("podinfo-web")}
			before := env.Pods(tenant, gate)
			env.Patch(podinfoAddon, fmt.Sprintf("metadata: {annotations: {%s: %s=1}}", v1alpha1.AnnotationRotate, name))
			env.AwaitGone(&before[0])
			env.AwaitReady(podinfoAddon)
		}
		user := newUser()
		Expect(user.get(podinfoURL + "/version")).Error().NotTo(HaveOccurred())

		rotate("client.gate-web")
		Eventually(newUser().get).WithArguments(podinfoURL + "/version").Should(ContainSubstring("6.14.1"))
		Expect(user.ask(podinfoURL, "/version")).To(ContainSubstring("6.14.1"))

		rotate("client.gate-web.cookie")
		Eventually(user.ask).WithArguments(podinfoURL, "/version").Should(Equal(sentToLogIn))
		Expect(user.get(podinfoURL + "/version")).To(ContainSubstring("6.14.1"))
	})

	It("cannot be bypassed by a pod of the same namespace, or of another", func() {
		env.Deploy(tenant+"/neighbour", sampleChart("relay"))
		neighbour, stranger := relay{tenant, "neighbour"}, deployRelay(env.Namespace, "stranger", "{}")
		pod := env.Pods(tenant, client.MatchingLabels{"app.kubernetes.io/name": "podinfo"})[0].Status.PodIP
		Eventually(neighbour.call).WithArguments("http://" + pod + ":9797/metrics").Should(Equal(answered))
		Eventually(stranger.call).WithArguments(neighbour.url()).Should(Equal(answered))
		for _, caller := range []relay{neighbour, stranger} {
			caller.expectBlocked("http://podinfo." + tenant + ".svc:9898/version")
			caller.expectBlocked("http://plain." + tenant + ".svc")
		}
		neighbour.expectBlocked("http://" + pod + ":9898/version")
	})
})

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// sampleChart runs the sample app with some arguments, under the restricted Pod Security level.
func sampleChart(args ...string) *harness.Chart {
	return harness.NewChart("sample-"+args[0], "1.0.0").Template("sample", fmt.Sprintf(`
		apiVersion: apps/v1
		kind: Deployment
		metadata: {name: {{ .Release.Name }} }
		spec:
		  selector: {matchLabels: {app: {{ .Release.Name }} } }
		  template:
		    metadata: {labels: {app: {{ .Release.Name }} } }
		    spec:
		      containers: [{name: main, image: %q, args: [%s], ports: [{name: http, containerPort: 8080}], %s}]
		---
		apiVersion: v1
		kind: Service
		metadata: {name: {{ .Release.Name }} }
		spec:
		  selector: {app: {{ .Release.Name }} }
		  ports: [{name: http, port: 80, targetPort: http}]
	`, env.Images.Sample, strings.Join(args, ", "), oneLine(restrictedPod)))
}

// resolveDomainToGateway has the node's DNS answer for the platform's domain, as a real cluster's would.
func resolveDomainToGateway() {
	GinkgoHelper()
	config := harness.Get[corev1.ConfigMap](env, "kube-system/coredns")
	env.Edit(config, func() {
		// CoreDNS refuses a zone that is there twice, and an earlier part may have added this one.
		others, _, _ := strings.Cut(config.Data["Corefile"], domain)
		config.Data["Corefile"] = others + fmt.Sprintf(`
		%s {
			template IN A {
				answer "{{ .Name }} 60 IN A %s"
			}
			template ANY ANY {
				rcode NOERROR
			}
		}
		`, domain, gatewayAddress(baseGateway().provider))
	})
	for _, pod := range env.Pods("kube-system", client.MatchingLabels{"k8s-app": "kube-dns"}) {
		remove(&pod)
	}
}

// newUser returns a browser whose user the company's identity provider lets in unasked, as one of the group authors.
func newUser() *browser {
	GinkgoHelper()
	b := newBrowser()
	b.addresses[corporateServer] = reach(corporate+"/dex", "5556")
	b.CheckRedirect = func(_ *http.Request, via []*http.Request) error {
		if len(via) > 20 { // As in browsers. A brokered login takes more than Go's ten.
			return errors.New("too many redirects")
		}
		return nil
	}
	return b
}

// What comes of a request that does not log in.
const (
	reached     = "reached"
	sentToLogIn = "sent to log in"
	turnedAway  = "turned away"
	// Envoy takes /open//../secret for a public path, and sends that on.
	madePublic = "reached as /open/secret"
)

// rawRequest sends a path as it is written. headers has each name, and then its value.
func rawRequest(base, path string, headers ...string) *http.Request {
	GinkgoHelper()
	request, err := http.NewRequest(http.MethodGet, base, nil)
	Expect(err).NotTo(HaveOccurred())
	request.URL.Opaque = path
	for i := 0; i < len(headers); i += 2 {
		request.Header[headers[i]] = []string{headers[i+1]}
	}
	return request
}

// ask follows no redirect. The sample app answers every path alike, so any request that gets to it shows.
func (b *browser) ask(base, path string, headers ...string) (string, error) {
	once := *b.Client
	once.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	response, err := once.Do(rawRequest(base, path, headers...))
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	toIssuer := strings.HasPrefix(response.Header.Get("Location"), dexIssuer+"/auth?")
	switch code := response.StatusCode; {
	case code == http.StatusFound && toIssuer:
		return sentToLogIn, err
	case code == http.StatusMovedPermanently, code == http.StatusTemporaryRedirect, code == http.StatusBadRequest:
		return turnedAway, err
	case response.Header.Get("Sample-Target") == "/open/secret":
		return madePublic, err
	}
	return string(page), err
}
