package reachability

import (
	"strings"
	"testing"
)

func TestGates(t *testing.T) {
	const (
		isolated, isolatedGate = "tools/dashboard", "tools/gate-dashboard"
		fenced, fencedGate     = "tools/plain", "tools/gate-plain"
		meshed                 = "tools/neighbour"
		gatePort               = 4180
	)
	for _, p := range platforms("Strict") {
		t.Run(p.String(), func(t *testing.T) {
			w := renderStandIn(t, p, "-f", "../../examples/gate.yaml", "-f", "testdata/gated.yaml")
			for name, pod := range w.pods {
				if gate, _, isGate := strings.Cut(name, "-web-"); isGate {
					w.pods[gate+"-podinfo"] = pod // The name by which endpoint finds it.
				}
			}
			w.expect(t, w.decide, true,
				path{from: "gateway", to: isolatedGate, port: gatePort},
				path{from: isolatedGate, to: isolated, port: httpPort},
				path{from: isolatedGate, to: "gateway"},
				path{from: isolatedGate, to: "balancer", port: 443},
				path{from: isolatedGate, to: "dns"},
				path{from: meshed, to: isolated, port: grpcPort},
				path{from: "gateway", to: fencedGate, port: gatePort},
				path{from: fencedGate, to: fenced, port: httpPort},
				path{from: "unmeshed", to: fenced, port: grpcPort},
			)
			w.expectControlPlane(t, isolatedGate)
			for _, from := range append([]string{meshed}, callers...) {
				w.expect(t, w.decide, false,
					path{from: from, to: isolated, port: httpPort}, path{from: from, to: fenced, port: httpPort})
			}
			w.expect(t, w.decide, false,
				path{from: fencedGate, to: isolated, port: httpPort},
				path{from: isolatedGate, to: fenced, port: httpPort},
				path{from: "other gateway", to: isolatedGate, port: gatePort},
				path{from: isolated, to: "gateway"},
			)
			w.expect(t, w.decideInProxy, false,
				path{from: meshed, to: isolated, port: httpPort},
				path{from: "gateway", to: isolated, port: httpPort},
			)
		})
	}
}
