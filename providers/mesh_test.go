package providers_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/google/cel-go/cel"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/cli/offline"
	"capstan.dev/capstan/internal/compile/secrets"
	"capstan.dev/capstan/internal/cue"
	"capstan.dev/capstan/internal/worker"
)

func TestIstioKeepsAPortStrictThatIsPlaintextOnAnotherWorkload(t *testing.T) {
	out := call(t, "mesh/istio", cue.Integrate, arguments{request: `{
		"mtls": "Strict", "selector": {"addon": "web"}, "restricted": false, "excluded": [], "workloads": [
			{"id": "open", "objectName": "open", "selector": {"app": "open"}, "ports": [{"number": 80, "plaintext": true}]},
			{"id": "closed", "objectName": "closed", "selector": {"app": "closed"},
				"ports": [{"number": 80, "plaintext": false}]}]}`})
	policy := specOf[struct {
		Action   string
		Selector struct{ MatchLabels map[string]string }
	}](t, out, "closed")
	if policy.Action != "DENY" || policy.Selector.MatchLabels["app"] != "closed" || out.Objects["open"] != nil {
		t.Errorf("want a DENY policy for the closed workload alone, got %v", out.Objects)
	}
}

const (
	strict       = `{"mtls": "Strict"}`
	linkerdPeers = `{"identity": {"namespace": "linkerd"}}`
)

// meshed integrates the one workload Job/db, which serves 7000 as peer, under a Strict mesh.
func meshed(t *testing.T, folder, annotations string) result {
	t.Helper()
	return call(t, folder, cue.Integrate,
		arguments{settings: strict, peers: linkerdPeers, request: fmt.Sprintf(`{
		"mtls": "Strict", "selector": {"addon": "web"}, "restricted": false, "sameNamespace": true, "excluded": [],
		"workloads": [{"id": "Job/db", "objectName": "db", "selector": {"app": "db"}, "annotations": %s, "ports": [
			{"objectName": "db", "number": 7000, "name": "peer", "plaintext": false, "namespaces": []}]}]}`, annotations)})
}

func TestEveryMeshAsksForASidecarThatEndsWithAJob(t *testing.T) {
	for folder, annotation := range map[string]string{
		"mesh/istio":   "sidecar.istio.io/nativeSidecar",
		"mesh/linkerd": "config.alpha.linkerd.io/proxy-enable-native-sidecar",
	} {
		if got := meshed(t, folder, "{}").Workloads["Job/db"].Annotations; got[annotation] != "true" {
			t.Errorf("%s: want %s among %v", folder, annotation, got)
		}
	}
}

func TestLinkerdKeepsOpaqueThePortsThatAChartMarksSo(t *testing.T) {
	for marked, want := range map[string]bool{
		"7000": true, "80, 7000": true, "6990-7010": true, "7000-7000": true, "http,peer": true, "x,,-,7000": true,
		"": false, "700,70000": false, "7001-8000": false, "8000-6000": false, "peers": false,
		"99999999999999999999999": false, "1-2-9000": false, `"\(x)`: false,
	} {
		out := meshed(t, "mesh/linkerd", `{"config.linkerd.io/opaque-ports": `+quote(marked)+`}`)
		if got := specOf[struct{ ProxyProtocol string }](t, out, "server/db").ProxyProtocol; (got == "opaque") != want {
			t.Errorf("with %q marked, the protocol of port 7000 is %q", marked, got)
		}
	}
}

func TestIstiosAgentIsToldItsDistribution(t *testing.T) {
	out := call(t, "mesh/istio", cue.Install, arguments{config: `{"cni": true, "platform": "k3s"}`})
	if got := valuesOf[struct{ Global struct{ Platform string } }](t, out, "cni").Global.Platform; got != "k3s" {
		t.Errorf("the chart's platform is %q", got)
	}
}

func TestAmbientRefusesWhatZtunnelCannotServe(t *testing.T) {
	for want, a := range map[string]struct {
		config string
		port   int
	}{
		"port 15008":    {`{"mode": "Ambient"}`, 15008},
		"own namespace": {`{"mode": "Ambient", "namespace": "shop"}`, 80},
	} {
		out := call(t, "mesh/istio", cue.Integrate, arguments{config: a.config, request: fmt.Sprintf(`{
			"mtls": "Strict", "selector": {"addon": "web"}, "restricted": false, "sameNamespace": true, "excluded": [],
			"workloads": [{"id": "Job/db", "ports": [{"number": %d, "plaintext": false}]}]}`, a.port)})
		if got := out.Unsupported["enabled"]; !strings.Contains(got, want) {
			t.Errorf("want a refusal about %s, got %q", want, got)
		}
	}
	out := call(t, "mesh/istio", cue.Install, arguments{config: `{"mode": "Ambient", "platform": "openshift"}`})
	if out.Unsupported["providerSettings.istio.config.mode"] == "" {
		t.Errorf("on OpenShift, got %v", out.Unsupported)
	}
}

// buildSecrets returns a component's Secrets by name.
func buildSecrets(t *testing.T, component v1alpha1.AddonSpec) map[string]secrets.Data {
	t.Helper()
	built, err := secrets.Build(t.Context(), worker.InProcess(), secrets.Request{
		Addon: &v1alpha1.Addon{Spec: component}, Templates: component.Secrets,
		Cluster: offline.NewCluster(offline.ClusterOptions{}),
	})
	if err != nil {
		t.Fatal(err)
	}
	byName := map[string]secrets.Data{}
	for _, o := range built.Objects {
		byName[o.Content.GetName()] = secrets.DataOf(o.Content)
	}
	return byName
}

func TestLinkerdsCertificatesChainToWhatTheChartIsToldToTrust(t *testing.T) {
	installed := call(t, "mesh/linkerd", cue.Install, arguments{config: `{"namespace": "mesh"}`})
	component := installed.Components["control-plane"]
	built := buildSecrets(t, component)

	hosts := map[string]string{
		"identityTrustAnchorsPEM":   "",
		"proxyInjector.caBundle":    "linkerd-proxy-injector.mesh.svc",
		"profileValidator.caBundle": "linkerd-sp-validator.mesh.svc",
		"policyValidator.caBundle":  "linkerd-policy-validator.mesh.svc",
	}
	if len(component.ValuesFrom) != len(hosts) {
		t.Fatalf("valuesFrom is %v", component.ValuesFrom)
	}
	for _, from := range component.ValuesFrom {
		secret := built[from.Name]
		pair, err := tls.X509KeyPair(secret["tls.crt"], secret["tls.key"])
		if err != nil {
			t.Fatalf("%s: %v", from.Name, err)
		}
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(secret[from.Key])
		host, known := hosts[from.TargetPath]
		if _, err := pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: host}); err != nil || !known {
			t.Errorf("%s for %s: %v", from.Name, from.TargetPath, err)
		}
		if issuer := host == ""; pair.Leaf.IsCA != issuer {
			t.Errorf("%s is an authority: %t, want %t", from.Name, pair.Leaf.IsCA, issuer)
		}
	}
}

// Linkerd watches each kind apart, so a Server that began to deny could be heard of before the policy that admits.
func TestLinkerdAdmitsTheCallersOfARelaxedAddonBeforeItIsTightened(t *testing.T) {
	objects := func(platform, addon string) map[string]*unstructured.Unstructured {
		return call(t, "mesh/linkerd", cue.Integrate, arguments{
			settings: fmt.Sprintf(`{"mtls": %q}`, platform), peers: linkerdPeers, request: fmt.Sprintf(`{
			"mtls": %q, "restricted": %t, "sameNamespace": true, "excluded": [], "workloads": [
				{"id": "Deployment/db", "selector": {"app": "db"}, "ports": [
					{"objectName": "db", "number": 7000, "plaintext": false, "namespaces": ["shop"]}]}]}`,
				addon, addon == "Strict"),
		}).Objects
	}
	tight, relaxed := objects("Strict", "Strict"), objects("Strict", "Permissive")
	permissive := objects("Permissive", "Permissive")
	for _, key := range []string{"callers/db", "policy/db"} {
		if tight[key] == nil || !reflect.DeepEqual(relaxed[key], tight[key]) || permissive[key] != nil {
			t.Errorf("%s: Strict has %v, relaxed %v, and Permissive %v", key, tight[key], relaxed[key], permissive[key])
		}
	}
}

// The validator fails closed, so whatever it is asked about cannot be written while Linkerd is down.
func TestLinkerdsValidatorIsNotAskedAboutAGatewaysRoutes(t *testing.T) {
	var patch admissionv1.ValidatingWebhookConfiguration
	component := call(t, "mesh/linkerd", cue.Install, arguments{}).Components["control-plane"]
	if err := yaml.UnmarshalStrict([]byte(component.Patches[0].Patch), &patch); err != nil {
		t.Fatal(err)
	}
	language, err := cel.NewEnv(cel.Variable("request", cel.DynType), cel.Variable("object", cel.DynType))
	if err != nil {
		t.Fatal(err)
	}
	checked, issues := language.Compile(patch.Webhooks[0].MatchConditions[0].Expression)
	if issues.Err() != nil {
		t.Fatal(issues.Err())
	}
	condition, err := language.Program(checked)
	if err != nil {
		t.Fatal(err)
	}
	const gatewayAPI = "gateway.networking.k8s.io"
	for _, c := range []struct {
		group, spec string
		asked       bool
	}{
		{gatewayAPI, `{}`, false},
		{gatewayAPI, `{parentRefs: [{name: public}]}`, false},
		{gatewayAPI, `{parentRefs: [{group: ` + gatewayAPI + `, kind: Gateway}]}`, false},
		{gatewayAPI, `{parentRefs: [{name: public}, {group: "", kind: Service}]}`, true},
		{gatewayAPI, `{parentRefs: [{group: policy.linkerd.io, kind: Server}]}`, true},
		{"policy.linkerd.io", `{}`, true},
	} {
		var review map[string]any
		text := fmt.Appendf(nil, `{request: {resource: {group: %s}}, object: {spec: %s}}`, c.group, c.spec)
		if err := yaml.Unmarshal(text, &review); err != nil {
			t.Fatal(err)
		}
		if got, _, err := condition.Eval(review); err != nil || got.Value() != c.asked {
			t.Errorf("%+v gives %v, %v", c, got, err)
		}
	}
}
