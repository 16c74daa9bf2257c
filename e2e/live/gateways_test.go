package live_test

import (
	"flag"
	"fmt"
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/e2e/internal/harness"
)

// gateway is a routing provider.
type gateway struct {
	provider, namespace string
	program             program
}

var (
	viaTraefik = gateway{"traefik", "traefik", traefik}
	viaEnvoy   = gateway{"envoy-gateway", "envoy-gateway-system", envoyGateway}

	onEnvoy = flag.Bool("envoy-gateway", false, "put the platform on Envoy Gateway, in place of Traefik")
)

// baseGateway returns the one that declareBase brings up.
func baseGateway() gateway {
	if *onEnvoy {
		return viaEnvoy
	}
	return viaTraefik
}

var _ = Describe("A swap of gateways", Ordered, ContinueOnFailure, Label("gateways"), func() {
	var services twoServices

	BeforeAll(func() {
		if !env.OnRealNode() || *onEnvoy {
			Skip("THIS HAS NOT RUN, because it starts from Traefik and connects to the load balancers of the sandbox's node")
		}
		need(envoyGateway)
		services = deployTwoServices()
	})

	swap := func(from, to gateway) {
		GinkgoHelper()
		requests, began := services.startLoad(), time.Now()
		keepSending := func() { Eventually(requests.count).Should(BeNumerically(">", requests.count()+500)) }
		env.Patch(routing, "spec: {provider: "+to.provider+"}")

		By("moving the client as soon as status says to")
		advice := fmt.Sprintf("both %s and %s serve every route; point DNS at %[2]s (public is at ",
			from.provider, to.provider)
		Eventually(readyMessage).WithArguments(routing).WithPolling(100 * time.Millisecond).Should(HavePrefix(advice))
		requests.moveTo(newBrowserAt(to.provider))
		advised := time.Now()
		Expect(readyMessage(routing)).To(HavePrefix(advice + gatewayAddress(to.provider) + ")"))
		keepSending()
		Expect(order(newBrowserAt(from.provider))).To(Succeed(), "for a client that still has the old address")

		By("retiring " + from.provider)
		retired := time.Now()
		env.Patch(routing, "spec: {swap: {retire: "+from.provider+"}}")
		env.AwaitReady(routing)
		AddReportEntry("Swap", fmt.Sprintf("to %s: %s until status said to move at %s, and %s to retire %s", to.provider,
			advised.Sub(began).Round(time.Second), advised.Format(time.TimeOnly),
			time.Since(retired).Round(time.Second), from.provider))
		Expect(routing.Status.Addresses).To(ConsistOf(HaveField("Provider", to.provider)))
		Eventually(env.Pods).WithArguments(from.namespace, client.MatchingLabels{}).Should(BeEmpty())
		Expect(env.List("v1", "Service", client.InNamespace(from.namespace))).To(BeEmpty())
		Expect(env.List("gateway.networking.k8s.io/v1", "GatewayClass")).To(HaveLen(1))
		keepSending()
		Expect(requests.end()).To(BeEmpty())
		services.expectUnedited()
	}

	It("from Traefik, which passes odd requests on", func() {
		Expect(oddRequests()).To(Equal(oddAnswers{http.StatusOK, http.StatusOK, http.StatusOK}))
	})

	It("to Envoy Gateway loses no request", func() { swap(viaTraefik, viaEnvoy) })

	It("leaves plain HTTP redirected, and no other host served", func() { expectOnlyHTTPS(shopURL) })

	It("leaves the frontend closed to all but the gateway", func() {
		stranger := deployRelay(env.Namespace, "stranger", "{}")
		Eventually(stranger.call).WithArguments(stranger.url()).Should(Equal(answered))
		stranger.expectBlocked("http://frontend-podinfo.shop.svc:9898/version")
	})

	It("to Envoy Gateway changes what becomes of odd requests", func() {
		Expect(oddRequests()).
			To(Equal(oddAnswers{http.StatusBadRequest, http.StatusTemporaryRedirect, http.StatusGatewayTimeout}))
	})

	It("back to Traefik loses no request", func() { swap(viaEnvoy, viaTraefik) })
})

func readyMessage(capability v1alpha1.Capability) string {
	GinkgoHelper()
	env.Refresh(capability)
	return harness.Condition(capability, v1alpha1.ConditionReady).Message
}

// oddAnswers has the status of each request that the gateways treat differently, as the page on routing lists them.
type oddAnswers struct{ Underscore, EscapedSlash, Slow int }

func oddRequests() oddAnswers {
	GinkgoHelper()
	b := newBrowser()
	b.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	status := func(path string, headers ...string) int {
		GinkgoHelper()
		response, err := b.Do(rawRequest(shopURL, path, headers...))
		Expect(err).NotTo(HaveOccurred())
		Expect(response.Body.Close()).To(Succeed())
		return response.StatusCode
	}
	return oddAnswers{status("/version", "Api_Key", "1"), status("/echo/a%2Fb"), status("/delay/17")}
}
