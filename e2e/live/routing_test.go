package live_test

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/e2e/internal/harness"
)

var _ = Describe("The gateway and cert-manager", Ordered, ContinueOnFailure, Label("routing"), func() {
	var url string

	BeforeAll(func() {
		declareBase()
		_, url = deployPodinfo()
	})

	It("bring an HTTPS request to podinfo, with a certificate of the platform's authority", func() {
		pod := env.Pods(env.Namespace, nil)[0]
		Expect(newBrowser().get(url + "/api/info")).To(ContainSubstring(`"hostname": %q`, pod.Name))
	})

	It("redirect plain HTTP, and serve no other host", func() { expectOnlyHTTPS(url) })

	It("keep serving when a gateway's Secret is misspelt, which is blocked before any write", func() {
		b := newBrowser()
		setTLS := func(tls string) { env.Patch(routing, "spec: {gateways: {public: {tls: "+tls+"}}}") }
		env.Apply(fmt.Sprintf(`
			apiVersion: cert-manager.io/v1
			kind: Certificate
			metadata: {name: apps-wildcard, namespace: %s}
			spec:
			  secretName: apps-wildcard
			  commonName: from-a-secret
			  dnsNames: ["*.%s"]
			  issuerRef: {kind: ClusterIssuer, name: internal}
		`, harness.OperatorNamespace, domain))
		DeferCleanup(func() {
			setTLS("{fromPKI: true, secretName: null}")
			env.AwaitReady(routing)
			Eventually(b.certificateAt).WithArguments(url).Should(BeEmpty())
		})
		setTLS("{fromPKI: null, secretName: apps-wildcard}")
		env.AwaitReady(routing)
		Eventually(b.certificateAt).WithArguments(url).Should(Equal("from-a-secret"))

		gateway := env.Ref("gateway.networking.k8s.io/v1", "Gateway", baseGateway().namespace+"/public")
		env.Refresh(gateway)
		generation, requests := gateway.GetGeneration(), startLoad(url+"/version", 20)
		var mark time.Time
		if env.OnRealNode() {
			mark = env.AwaitIdle()
		}
		setTLS("{secretName: apps-wildcart}")
		Expect(env.AwaitReason(routing, v1alpha1.ReasonSwapBlocked)).
			To(SatisfyAll(ContainSubstring("gateways.public.tls.secretName"), ContainSubstring("apps-wildcart")))

		Eventually(requests.count).Should(BeNumerically(">", requests.count()+200))
		Expect(requests.end()).To(BeEmpty())
		Expect(b.certificateAt(url)).To(Equal("from-a-secret"))
		env.Refresh(gateway)
		Expect(gateway.GetGeneration()).To(Equal(generation))
		if env.OnRealNode() { // No other cluster shows its audit log.
			Expect(env.OperatorWrites(mark).Except("events", "routings")).To(BeEmpty())
		}
	})
})

// expectOnlyHTTPS checks that plain HTTP is redirected to a route's URL, and that a host with no route is not served.
func expectOnlyHTTPS(url string) {
	GinkgoHelper()
	b := newBrowser()
	b.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	response, err := b.Get(strings.Replace(url, "https", "http", 1) + "/version")
	Expect(err).NotTo(HaveOccurred())
	defer response.Body.Close()
	Expect(response).To(HaveHTTPStatus(http.StatusMovedPermanently))
	Expect(response.Header.Get("Location")).To(BeElementOf(url+"/version", url+":443/version"))

	Expect(b.get("https://nobody." + domain)).Error().To(MatchError(ContainSubstring("answered 404")))
}

// certificateAt returns the common name of the certificate that a new connection is shown.
func (b *browser) certificateAt(url string) (string, error) {
	b.CloseIdleConnections()
	response, err := b.Head(url + "/version")
	if err != nil {
		return "", err
	}
	return response.TLS.PeerCertificates[0].Subject.CommonName, response.Body.Close()
}
