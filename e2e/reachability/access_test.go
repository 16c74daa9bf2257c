package reachability

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"capstan.dev/capstan/e2e/internal/predict"
	"capstan.dev/capstan/internal/cli/access"
)

// TestAccessAgreesWithThePolicies holds capstan access against the providers' objects, for Addons with random rules.
// Linkerd is left out: its tunnel also admits a caller to some of the ports that take plaintext.
func TestAccessAgreesWithThePolicies(t *testing.T) {
	for seed, mesh := range []struct{ name, mtls string }{
		{"istio", "Strict"}, {"istio", "Permissive"}, {"istio", "Strict"}, {"istio", "Strict"},
		{"ambient", "Strict"}, {"ambient", "Permissive"}, {"ambient", "Strict"},
	} {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			names, manifests := randomAddons(rand.New(rand.NewPCG(uint64(seed), 0)))
			file := filepath.Join(t.TempDir(), "apps.yaml")
			if err := os.WriteFile(file, []byte(manifests), 0o600); err != nil {
				t.Fatal(err)
			}
			p := platform{mesh.name, mesh.mtls, "traefik", "prometheus", "loki", "dex"}
			flags := []string{"-f", file, "--mirror", standInMirror(t), "--skip-components"}
			w := render(t, p, flags...)
			var report access.Report
			if err := json.Unmarshal(run(t, "access", p, flags...), &report); err != nil {
				t.Fatal(err)
			}

			names = append(names, backend, frontend, portal, neighbour, sibling, namesake)
			outcomes := map[bool]int{}
			for _, from := range append(names, "gateway", "scraper", "unmeshed") {
				for _, to := range names {
					for _, port := range []int32{httpPort, metricsPort, grpcPort, unlistedPort} {
						caller, _ := w.endpoint(t, from)
						callee, _ := w.endpoint(t, to)
						got := w.decide(connection{from: caller, to: callee, port: port, protocol: corev1.ProtocolTCP})
						said := predict.Reaches(report, asPod(from, caller), asPod(to, callee), port)
						if outcomes[said]++; said != (got == allowed) {
							t.Errorf("%s to %s on %d is %s, and access says %t", from, to, port, got, said)
						}
					}
				}
			}
			if t.Failed() || outcomes[true] < 50 || outcomes[false] < 50 {
				t.Errorf("%d calls are open and %d closed, with these Addons:\n%s", outcomes[true], outcomes[false], manifests)
			}
		})
	}
}

func asPod(name string, e endpoint) predict.Pod {
	_, addon, _ := strings.Cut(name, "/")
	return predict.Pod{Addon: name, Workload: "Deployment/" + addon + "-podinfo", Namespace: e.namespace, Labels: e.labels}
}

// randomAddons returns nine, in three namespaces, that name each other in their rules.
func randomAddons(random *rand.Rand) (names []string, manifests string) {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	namespaces, apps := []string{"east", "north", "west"}, []string{"a", "b", "c"}
	peer := func() string {
		return pick(
			fmt.Sprintf("{addon: {namespace: %s, name: %s}}", pick(namespaces...), pick(apps...)),
			fmt.Sprintf("{namespace: {name: %s}}", pick(namespaces...)),
			fmt.Sprintf("{namespace: {name: %s, selector: {app.kubernetes.io/name: %s-podinfo}}}",
				pick(namespaces...), pick(apps...)),
		)
	}
	var text bytes.Buffer
	for _, namespace := range namespaces {
		for _, name := range apps {
			target := func() string {
				return fmt.Sprintf("{workload: %s-podinfo, port: %s}", name, pick("http", "http-metrics", "9999"))
			}
			var ingress, egress []string
			for i := range 3 {
				ingress = append(ingress, fmt.Sprintf("r%d: {from: %s, to: %s}", i, peer(), target()))
				egress = append(egress, fmt.Sprintf("r%d: {to: %s%s}", i, peer(), pick("", "", ", ports: [9898, 9999]")))
			}
			network := fmt.Sprintf("network: {sameNamespace: %s, ingress: {%s}, egress: {%s}}",
				pick("Allow", "Deny"), strings.Join(ingress, ", "), strings.Join(egress, ", "))
			other := pick("", "mesh: {}", "mesh: {plaintextPorts: {old: "+target()+"}}")
			if other == "" && random.IntN(2) == 0 { // In the mesh, a gate also closes the ports that no container lists.
				other = fmt.Sprintf("routing: {routes: {web: {service: %s-podinfo, port: http, subdomain: %s, auth: {}}}}",
					name, namespace+name)
			}
			names = append(names, namespace+"/"+name)
			fmt.Fprintf(&text, `---
apiVersion: capstan.dev/v1alpha1
kind: Addon
metadata: {name: %s, namespace: %s}
spec:
  source: {url: "oci://ghcr.io/stefanprodan/charts/podinfo", version: 6.14.1}
  integrations:
    logging: {}
    %s
    %s
`, name, namespace, pick(network, network, ""), other)
		}
	}
	return names, text.String()
}
