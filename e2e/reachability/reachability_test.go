package reachability

import (
	"cmp"
	"fmt"
	"os"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// The apps, and podinfo's ports.
const (
	backend   = "orders/backend"
	frontend  = "shop/frontend"
	portal    = "portal/portal"
	neighbour = "orders/neighbour"
	sibling   = "shop/sibling"
	namesake  = "other/frontend"

	httpPort    = 9898
	metricsPort = 9797
	grpcPort    = 9999
	// unlistedPort is one that no container lists.
	unlistedPort = 7000
)

// path is a connection by name. Without a port it goes to that of the callee's role, and without a protocol it is TCP.
type path struct {
	from, to string
	port     int32
	protocol corev1.Protocol
}

func (w world) connection(t *testing.T, p path) connection {
	t.Helper()
	from, _ := w.endpoint(t, p.from)
	to, port := w.endpoint(t, p.to)
	return connection{from: from, to: to, port: cmp.Or(p.port, port), protocol: cmp.Or(p.protocol, corev1.ProtocolTCP)}
}

func (w world) expect(t *testing.T, decide func(connection) verdict, open bool, paths ...path) {
	t.Helper()
	for _, p := range paths {
		conn := w.connection(t, p)
		if got := decide(conn); got == ambiguous || (got == allowed) != open {
			t.Errorf("%s to %s on %s %d is %s", p.from, p.to, conn.protocol, conn.port, got)
		}
	}
}

// needed is every path that the manifests ask for, or that follows from them.
var needed = []path{
	// A declared call.
	{from: frontend, to: backend, port: httpPort},
	// Routes.
	{from: "gateway", to: frontend, port: httpPort},
	{from: "gateway", to: portal, port: httpPort},
	// Scrapes, and a query.
	{from: "scraper", to: frontend, port: metricsPort},
	{from: "scraper", to: backend, port: metricsPort},
	{from: portal, to: "query"},
	// A login: the app redeems its code at the issuer's public address, which the gateway serves.
	{from: portal, to: "gateway"},
	{from: portal, to: "balancer", port: 443},
	{from: "gateway", to: "sso"},
	// Peers outside the cluster.
	{from: portal, to: "postgres", port: 5432},
	{from: portal, to: "internet", port: 587},
	{from: "api server", to: portal, port: grpcPort},
	// An app's own pods, and its namespace unless it says Deny.
	{from: backend, to: backend, port: grpcPort},
	{from: backend, to: backend, port: metricsPort},
	{from: sibling, to: frontend, port: grpcPort},
	{from: frontend, to: sibling, port: httpPort},
	// What every pod in the mesh needs to start.
	{from: backend, to: "dns", protocol: corev1.ProtocolUDP},
	{from: backend, to: "dns"},
}

// expectControlPlane checks that a pod reaches the control plane if its proxy runs in it, and not otherwise.
func (w world) expectControlPlane(t *testing.T, pod string) {
	t.Helper()
	w.expect(t, w.decide, w.platform.Mesh != "ambient",
		path{from: pod, to: "identity"}, path{from: pod, to: "discovery"}, path{from: pod, to: "policy"})
}

// forbidden is the paths out of the isolated apps that lie closest to a needed one.
var forbidden = []path{
	{from: backend, to: neighbour, port: httpPort},
	{from: backend, to: "dns", port: 9153},
	{from: backend, to: "identity", port: 9990},
	{from: backend, to: "api server", port: 6443},
	{from: frontend, to: neighbour, port: httpPort},
	{from: frontend, to: "sso"},
	{from: frontend, to: "gateway"},
	{from: frontend, to: "query"},
	{from: frontend, to: "postgres", port: 5432},
	{from: frontend, to: "internet", port: 587},
	{from: frontend, to: "balancer", port: 443},
	{from: portal, to: "balancer", port: 80},
	{from: portal, to: "other gateway"},
	{from: portal, to: "sso", port: 9000},
	{from: portal, to: "postgres", port: 22},
	{from: portal, to: "postgres", port: 5432, protocol: corev1.ProtocolUDP},
	{from: portal, to: "internet", port: 443},
	{from: portal, to: "intranet", port: 587},
}

// The paths into the isolated apps are tried in full: from every caller, on every port.
var (
	callers = []string{
		backend, frontend, portal, neighbour, sibling, namesake,
		"gateway", "other gateway", "scraper", "grafana", "sso", "unmeshed", "api server", "internet",
	}
	isolated = []string{backend, frontend, portal}
)

// undeclared lists every path into an isolated app that is neither needed nor from its own pods or an allowed
// namespace.
func undeclared() []path {
	declared := map[path]bool{}
	for _, p := range needed {
		declared[p] = true
	}
	var paths []path
	for _, from := range callers {
		for _, to := range isolated {
			if from == to || (from == sibling && to == frontend) {
				continue
			}
			for _, port := range []int32{httpPort, metricsPort, grpcPort, unlistedPort} {
				if p := (path{from: from, to: to, port: port}); !declared[p] {
					paths = append(paths, p)
				}
			}
		}
	}
	return paths
}

func platforms(mtls string) []platform {
	var all []platform
	for _, mesh := range []string{"istio", "linkerd"} {
		all = append(all,
			platform{mesh, mtls, "envoy-gateway", "prometheus", "loki", "keycloak"},
			platform{mesh, mtls, "traefik", "victoria-metrics", "victoria-logs", "dex"},
		)
	}
	return append(all, platform{"ambient", mtls, "traefik", "prometheus", "loki", "dex"})
}

func checkStrict(t *testing.T, w world) {
	t.Helper()
	t.Run("what was asked for gets through", func(t *testing.T) {
		w.expect(t, w.decide, true, needed...)
		w.expectControlPlane(t, backend)
	})
	t.Run("nothing else does", func(t *testing.T) {
		w.expect(t, w.decide, false, forbidden...)
		w.expect(t, w.decide, false, undeclared()...)
	})
	t.Run("the proxy refuses by identity even if no NetworkPolicy is enforced", func(t *testing.T) {
		w.expect(t, w.decideInProxy, false,
			path{from: namesake, to: backend, port: httpPort},
			path{from: neighbour, to: backend, port: httpPort},
			path{from: "unmeshed", to: backend, port: httpPort},
			path{from: frontend, to: backend, port: grpcPort},
			path{from: frontend, to: backend, port: unlistedPort},
			path{from: "scraper", to: backend, port: httpPort},
			path{from: backend, to: frontend, port: grpcPort},
		)
	})
	t.Run("an app that is not isolated takes the mesh, and others on its plaintext port", func(t *testing.T) {
		w.expect(t, w.decide, true,
			path{from: sibling, to: neighbour, port: httpPort},
			path{from: sibling, to: neighbour, port: unlistedPort},
			path{from: "unmeshed", to: neighbour, port: grpcPort},
		)
		w.expect(t, w.decide, false,
			path{from: "unmeshed", to: neighbour, port: httpPort},
			path{from: "unmeshed", to: neighbour, port: unlistedPort},
		)
	})
}

func TestStrict(t *testing.T) {
	for _, p := range platforms("Strict") {
		t.Run(p.String(), func(t *testing.T) { checkStrict(t, renderStandIn(t, p)) })
	}
}

func TestPermissive(t *testing.T) {
	for _, mesh := range []string{"istio", "ambient", "linkerd"} {
		t.Run(mesh, func(t *testing.T) {
			w := renderStandIn(t, platform{mesh, "Permissive", "traefik", "prometheus", "loki", "dex"})
			w.expect(t, w.decide, true, needed...)
			w.expectControlPlane(t, backend)
			w.expect(t, w.decide, true, path{from: "unmeshed", to: neighbour, port: httpPort})
			w.expect(t, w.decideInProxy, true, path{from: "unmeshed", to: backend, port: httpPort})

			w.expect(t, w.decide, false, forbidden...)
			w.expect(t, w.decide, false,
				path{from: "unmeshed", to: backend, port: httpPort},
				path{from: namesake, to: backend, port: httpPort},
			)
		})
	}
}

// With the real charts the providers' own pods and policies are there too.
func TestUpstreamCharts(t *testing.T) {
	mirror := os.Getenv("CAPSTAN_TEST_MIRROR")
	if mirror == "" {
		fmt.Fprintln(os.Stderr, "SKIPPED: reachability with the upstream charts; set CAPSTAN_TEST_MIRROR to a folder of them")
		t.SkipNow()
	}
	for _, p := range platforms("Strict") {
		t.Run(p.String(), func(t *testing.T) {
			w := render(t, p, "--mirror", mirror)
			checkStrict(t, w)
			t.Run("the platform's own pods", func(t *testing.T) {
				w.expect(t, w.decide, true,
					path{from: "gateway", to: "grafana"},
					path{from: "scraper", to: "grafana"},
					path{from: "grafana", to: "store"},
					path{from: "grafana", to: "gateway"},
					path{from: "grafana", to: "balancer", port: 443},
					path{from: "grafana", to: "api server", port: 6443},
				)
				w.expect(t, w.decide, false,
					path{from: "unmeshed", to: "grafana"},
					path{from: "unmeshed", to: "query"},
					path{from: "unmeshed", to: "store"},
					path{from: "grafana", to: "internet", port: 443},
				)
			})
		})
	}
}
