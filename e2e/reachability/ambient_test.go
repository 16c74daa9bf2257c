package reachability

import (
	"net/netip"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// hbonePort is where a call from the mesh arrives at a pod in ambient mode, whichever port it is for.
const hbonePort = 15008

// ambientProbes are the addresses that Istio's node agent gives to the kubelet's probes. These pass ztunnel by.
var ambientProbes = []netip.Addr{
	netip.MustParseAddr("169.254.7.127"), netip.MustParseAddr("fd16:9254:7127:1337:ffff:ffff:ffff:ffff"),
}

func inAmbient(pod endpoint) bool {
	return pod.labels["istio.io/dataplane-mode"] == "ambient" && !hasSidecar(pod)
}

func TestAmbient(t *testing.T) {
	w := renderStandIn(t, platform{"ambient", "Strict", "traefik", "prometheus", "loki", "dex"},
		"-f", "../../examples/gate.yaml", "-f", "testdata/gated.yaml")

	t.Run("the kubelet's probes reach every pod", func(t *testing.T) {
		for name, pod := range w.pods {
			for _, address := range ambientProbes {
				probe := connection{from: endpoint{address: address}, to: pod, port: httpPort, protocol: corev1.ProtocolTCP}
				if got := w.decide(probe); inAmbient(pod) && got != allowed {
					t.Errorf("a probe of %s from %s is %s", name, address, got)
				}
			}
		}
	})
	t.Run("a gate leaves a plaintext port open to the meshed pods of the namespace", func(t *testing.T) {
		w.expect(t, w.decide, true, path{from: "tools/neighbour", to: "tools/scraped", port: metricsPort})
	})
	t.Run("no call fails while the policies arrive one by one", func(t *testing.T) {
		for _, first := range w.istio.authorizations {
			partial := *w.cluster
			partial.istio.authorizations = []scoped[istioAuthorization]{first}
			w.expect(t, partial.decide, true, needed...)
		}
	})
}
