package live_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/e2e/internal/capture"
	"capstan.dev/capstan/e2e/internal/harness"
)

// tlsData begins each record of a TLS connection once that is set up.
const tlsData = "\x17\x03\x03"

// expectEncrypted needs a load under way. Its control is the gateway's call, which carries the same text to the
// frontend outside the mesh.
func (s *meshedServices) expectEncrypted(m mesh) {
	GinkgoHelper()
	segments, err := capture.Record(5 * time.Second)
	Expect(err).NotTo(HaveOccurred())
	gateway := onlyPod(baseGateway().namespace)
	frontend, backend := onlyPod(s.frontend.Namespace), onlyPod(s.backend.Namespace)
	outside := between(segments, gateway.Status.PodIP, frontend.Status.PodIP)
	inside := between(segments, frontend.Status.PodIP, backend.Status.PodIP)
	AddReportEntry("Capture", fmt.Sprintf("%d of %d segments between the apps show the order, and %d of the gateway's %d",
		len(readable(inside)), len(inside), len(readable(outside)), len(outside)))

	Expect(readable(outside)).NotTo(BeEmpty())
	Expect(readable(inside)).To(BeEmpty())
	Expect(inside).To(ContainElement(HaveField("Payload", HavePrefix(tlsData))))
	Expect(inside).To(HaveEach(Or(HaveField("To.Port()", m.tunnel), HaveField("From.Port()", m.tunnel))))
}

// between returns the segments that go from either address to the other.
func between(segments []capture.Segment, a, b string) []capture.Segment {
	return slices.DeleteFunc(slices.Clone(segments), func(s capture.Segment) bool {
		from, to := s.From.Addr().String(), s.To.Addr().String()
		return [2]string{from, to} != [2]string{a, b} && [2]string{from, to} != [2]string{b, a}
	})
}

func readable(segments []capture.Segment) []capture.Segment {
	return slices.DeleteFunc(slices.Clone(segments), func(s capture.Segment) bool {
		return !strings.Contains(s.Payload, orderText)
	})
}

// expectStrangersRefused tries the NetworkPolicies first. It then opens them, so that the mesh has to refuse alone.
func (s *meshedServices) expectStrangersRefused(m mesh) {
	GinkgoHelper()
	namespace := env.NewNamespace()
	strangers := []relay{
		deployRelay(namespace, "inside", "{mesh: {plaintextPorts: {test: {service: inside, port: http}}}}"),
		deployRelay(namespace, "outside", "{}"),
	}
	DeferCleanup(func() {
		remove(harness.Get[v1alpha1.Addon](env, namespace+"/inside"), harness.Get[v1alpha1.Addon](env, namespace+"/outside"))
	})
	const app = "http://backend-podinfo.orders.svc:9898/version"
	metrics := "http://" + onlyPod(s.backend.Namespace).Status.PodIP + ":9797/healthz"
	expectAnswer := func(stranger relay, target, answer string) {
		GinkgoHelper()
		Eventually(stranger.call, time.Minute).WithArguments(target).Should(MatchRegexp(answer), stranger.name)
		Consistently(stranger.call, 3*time.Second).WithArguments(target).Should(MatchRegexp(answer), stranger.name)
	}

	// A caller's own proxy may answer for a callee that it cannot reach.
	const blocked = "^(" + unreachable + "|50[234] .*)$"
	for _, stranger := range strangers {
		expectAnswer(stranger, app, blocked)
		expectAnswer(stranger, metrics, blocked)
	}

	open := env.Apply(`
		apiVersion: networking.k8s.io/v1
		kind: NetworkPolicy
		metadata: {name: allow-all, namespace: orders}
		spec: {podSelector: {}, ingress: [{}]}
	`)[0]
	DeferCleanup(remove, open)
	expectAnswer(strangers[1], metrics, answered) // The scraper's port takes callers from outside, so the way is open.
	for _, stranger := range strangers {
		expectAnswer(stranger, app, m.refusal)
	}
}
