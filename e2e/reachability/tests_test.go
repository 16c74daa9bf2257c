package reachability

import (
	"testing"
)

func TestAChartsTestPodReachesItsAppAndCanEnd(t *testing.T) {
	for mesh, nativeSidecar := range map[string]string{
		"istio": "sidecar.istio.io/nativeSidecar", "linkerd": "config.alpha.linkerd.io/proxy-enable-native-sidecar",
		"ambient": "",
	} {
		t.Run(mesh, func(t *testing.T) {
			const test = backend + "-test"
			w := renderStandIn(t, platform{mesh, "Strict", "traefik", "prometheus", "loki", "dex"})
			w.expect(t, w.decide, true,
				path{from: test, to: backend, port: httpPort},
				path{from: test, to: "dns"},
			)
			w.expectControlPlane(t, test)
			w.expect(t, w.decide, false,
				path{from: test, to: frontend, port: httpPort},
				path{from: neighbour + "-test", to: backend, port: httpPort},
			)
			// Any other sidecar would keep the pod running after its test has ended.
			if pod, _ := w.endpoint(t, test); !inAmbient(pod) && pod.annotations[nativeSidecar] != "true" {
				t.Errorf("the test's pod does not ask for a native sidecar: %v", pod.annotations)
			}
		})
	}
}
