package reachability

import (
	"bytes"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"text/template"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"capstan.dev/capstan/internal/cli"
	"capstan.dev/capstan/internal/helm"
	"capstan.dev/capstan/internal/worker"
)

func TestMain(m *testing.M) {
	worker.Main()
	os.Exit(m.Run())
}

// platform is a choice of providers. It fills testdata/platform.yaml.tmpl. The mesh "ambient" is istio in that mode.
type platform struct {
	Mesh, MTLS, Routing, Monitoring, Logging, SSO string
}

func (p platform) String() string {
	return strings.Join([]string{p.Mesh, p.Routing, p.Monitoring, p.SSO}, "+")
}

// role is a pod that the paths name without naming its provider.
type role struct {
	// workload is namespace/name. The pod of a rendered workload is used in place of the labels.
	workload string
	labels   string
	// port is the one that others call.
	port int32
}

// roles has each provider's pods as its chart or its operator makes them. They are written from the upstream
// projects and not read from the providers' peers, which they check.
var roles = map[string]map[string]role{
	"istio":   istiod,
	"ambient": istiod,
	"linkerd": {
		"identity":  {"linkerd/linkerd-identity", "linkerd.io/control-plane-component=identity", 8080},
		"discovery": {"linkerd/linkerd-destination", "linkerd.io/control-plane-component=destination", 8086},
		"policy":    {"linkerd/linkerd-destination", "linkerd.io/control-plane-component=destination", 8090},
	},
	"envoy-gateway": {
		"gateway":       {"envoy-gateway-system/envoy-public", envoyProxy + "public", 10443},
		"other gateway": {"envoy-gateway-system/envoy-admin", envoyProxy + "admin", 10443},
	},
	"traefik": {
		"gateway":       {"traefik/traefik-public", traefikProxy + "public", 8443},
		"other gateway": {"traefik/traefik-admin", traefikProxy + "admin", 8443},
	},
	"prometheus": {
		"scraper": {"monitoring/prometheus", prometheusServer, 9090},
		"store":   {"monitoring/prometheus", prometheusServer, 9090},
		"query":   {"monitoring/prometheus", prometheusServer, 9090},
		"grafana": {"monitoring/prometheus-grafana", "app.kubernetes.io/name=grafana", 3000},
	},
	"victoria-metrics": {
		"scraper": {"victoria-metrics/vmagent", "managed-by=vm-operator,app.kubernetes.io/name=vmagent", 8429},
		"store":   {"victoria-metrics/vmsingle", "managed-by=vm-operator,app.kubernetes.io/name=vmsingle", 8428},
		"query":   {"victoria-metrics/vmauth", "managed-by=vm-operator,app.kubernetes.io/name=vmauth", 8427},
		"grafana": {"victoria-metrics/victoria-metrics-grafana", "app.kubernetes.io/name=grafana", 3000},
	},
	"keycloak": {"sso": {"keycloak/keycloak", "app.kubernetes.io/name=keycloakx", 8080}},
	"dex":      {"sso": {"dex/dex", "app.kubernetes.io/name=dex", 5556}},
	"any": {
		"dns":      {"kube-system/coredns", "k8s-app=kube-dns", 53},
		"unmeshed": {"other/unmeshed", "app=unmeshed", 8080},
	},
}

var istiod = map[string]role{
	"identity":  {"istio-system/istiod", "app=istiod,istio=pilot", 15012},
	"discovery": {"istio-system/istiod", "app=istiod,istio=pilot", 15012},
	"policy":    {"istio-system/istiod", "app=istiod,istio=pilot", 15012},
}

const (
	envoyProxy = "app.kubernetes.io/name=envoy,app.kubernetes.io/component=proxy," +
		"gateway.envoyproxy.io/owning-gateway-namespace=envoy-gateway-system,gateway.envoyproxy.io/owning-gateway-name="
	traefikProxy     = "app.kubernetes.io/name=traefik,app.kubernetes.io/instance=traefik-"
	prometheusServer = "app.kubernetes.io/managed-by=prometheus-operator,app.kubernetes.io/name=prometheus"
)

// addresses lie outside the cluster.
var addresses = map[string]string{
	"api server": "172.16.0.1",
	"postgres":   "192.0.2.5",
	"balancer":   "10.9.0.1",
	"internet":   "203.0.113.9",
	"intranet":   "192.168.1.1",
}

// world is a rendered platform with its apps.
type world struct {
	*cluster
	platform platform
}

// endpoint finds an address, a role, or the Addon namespace/name. The port is zero unless it is a role's.
func (w world) endpoint(t *testing.T, name string) (endpoint, int32) {
	t.Helper()
	if address, ok := addresses[name]; ok {
		return endpoint{address: netip.MustParseAddr(address)}, 0
	}
	if pod, ok := w.pods[name+"-podinfo"]; ok {
		return pod, 0
	}
	for _, provider := range []string{w.platform.Mesh, w.platform.Routing, w.platform.Monitoring, w.platform.SSO, "any"} {
		r, ok := roles[provider][name]
		if !ok {
			continue
		}
		if pod, ok := w.pods[r.workload]; ok {
			return pod, r.port
		}
		set, err := labels.ConvertSelectorToLabelsMap(r.labels)
		if err != nil {
			t.Fatal(err)
		}
		namespace, _, _ := strings.Cut(r.workload, "/")
		return endpoint{namespace: namespace, labels: set, address: podAddress}, r.port
	}
	t.Fatalf("nothing is called %q", name)
	return endpoint{}, 0
}

// run gives the platform and the apps to a command, and returns its JSON.
func run(t *testing.T, command string, p platform, flags ...string) []byte {
	t.Helper()
	var manifest, stdout, stderr bytes.Buffer
	if err := template.Must(template.ParseFiles("testdata/platform.yaml.tmpl")).Execute(&manifest, p); err != nil {
		t.Fatal(err)
	}
	argv := append([]string{
		"capstan", command, "-o", "json", "-f", "-", "-f", "../../examples/two-services.yaml", "-f", "testdata/apps.yaml",
	}, flags...)
	if code := cli.Run(t.Context(), argv, cli.Streams{In: &manifest, Out: &stdout, ErrOut: &stderr}); code != 0 {
		t.Fatalf("capstan %s exited with %d:\n%s", command, code, &stderr)
	}
	return stdout.Bytes()
}

func render(t *testing.T, p platform, flags ...string) world {
	t.Helper()
	var list unstructured.UnstructuredList
	if err := list.UnmarshalJSON(run(t, "render", p, flags...)); err != nil {
		t.Fatal(err)
	}
	c, err := newCluster(list.Items)
	if err != nil {
		t.Fatal(err)
	}
	return world{cluster: c, platform: p}
}

// renderStandIn renders the apps from testdata/podinfo, and none of the providers' components.
func renderStandIn(t *testing.T, p platform, flags ...string) world {
	t.Helper()
	return render(t, p, append(flags, "--mirror", standInMirror(t), "--skip-components")...)
}

func standInMirror(t *testing.T) string {
	t.Helper()
	var files []helm.File
	for _, name := range []string{"Chart.yaml", "templates/app.yaml"} {
		data, err := os.ReadFile(filepath.Join("testdata/podinfo", name))
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, helm.File{Name: name, Data: data})
	}
	archive, err := helm.Pack("podinfo", files)
	if err != nil {
		t.Fatal(err)
	}
	mirror := t.TempDir()
	if err := os.WriteFile(filepath.Join(mirror, "podinfo-6.14.1.tgz"), archive.Data, 0o600); err != nil {
		t.Fatal(err)
	}
	return mirror
}
