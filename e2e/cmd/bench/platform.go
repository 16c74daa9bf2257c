package main

import (
	"fmt"
	"path"
	"strings"
	"sync"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/e2e/internal/harness"
)

// addonsPerNamespace is the same at every size of the platform scenario, so that each Addon bears the same share of
// what its namespace costs.
const addonsPerNamespace = 10

// inNamespaces returns the subject of a step of the platform scenario.
func inNamespaces(step step, system string, size int) subject {
	return subject{step, system, size, max(size/addonsPerNamespace, 1)}
}

var (
	httpRoute     = schema.GroupVersionKind{Group: "gateway.networking.k8s.io", Version: "v1", Kind: "HTTPRoute"}
	networkPolicy = schema.GroupVersionKind{Group: "networking.k8s.io", Version: "v1", Kind: "NetworkPolicy"}
	podMonitor    = schema.GroupVersionKind{Group: "monitoring.coreos.com", Version: "v1", Kind: "PodMonitor"}
	vmPodScrape   = schema.FromAPIVersionAndKind("operator.victoriametrics.com/v1beta1", "VMPodScrape")
)

const integrated = `
integrations:
  routing: {routes: {web: {service: "*", port: http}}}
  monitoring: {metrics: {app: {service: "*", port: http}}}
  network: {}
`

func monitoringBy(provider string) string {
	return capability("Monitoring", "provider: "+provider+", management: External")
}

func capability(kind, spec string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: default}, spec: {%s}}\n",
		v1alpha1.GroupVersion, kind, spec)
}

// runPlatform gives every Addon a route, metrics and isolation, and then swaps the monitoring. The providers are
// External, so that it times the Addons and not a stack's installation.
func runPlatform(s *stand) {
	s.startCapstan()
	s.serveAPIsOf("routing.traefik", "monitoring.prometheus", "monitoring.victoria-metrics")
	monitoring := s.Apply(monitoringBy("prometheus"))[0]
	s.AwaitReady(monitoring,
		s.Apply(capability("Routing", "provider: traefik, management: External, domain: apps.example.com"))[0],
		s.Apply(capability("NetworkIsolation", "provider: kubernetes"))[0])

	releases := s.releases()
	s.addonsOf(fleetChart().File("capstan.yaml", integrated)).install(stepInstallIntegrated, releases)
	s.verifyIntegrated(releases)
	s.idle(stepIntegratedIdle, len(releases))
	s.restart(stepIntegratedRestart, len(releases))

	var out string
	s.measure(stepStatus, func() { out = s.Capstan("status", "-A").OK() })
	Expect(strings.Count(out, "\ntenant-")).To(Equal(len(releases)), "Addons that the status lists")
	swap := s.File("swap.yaml", monitoringBy("victoria-metrics"))
	var plan harness.Result
	s.measure(stepPlanSwap, func() { plan = s.Capstan("plan", "-f", swap) })
	Expect(plan.Code).To(Equal(1), "the exit code of a plan that would change something: %s", plan.Stderr)
	Expect(plan.Stdout).To(ContainSubstring("Addons that use it: %d\n", len(releases)))

	swapped := s.track(v1alpha1.GroupVersion.WithResource("monitorings"), func(u *unstructured.Unstructured) bool {
		provider, _, _ := unstructured.NestedString(u.Object, "status", "provider")
		return provider == "victoria-metrics" && readyAt(2)(u)
	})
	defer swapped.stop()
	s.measure(stepSwap, func() {
		s.Patch(monitoring, "spec: {provider: victoria-metrics}")
		swapped.await(1)
	})
	Expect([]int{s.count(podMonitor), s.count(vmPodScrape)}).To(Equal([]int{0, len(releases)}),
		"scrape objects of the old provider and the new")
}

// createIntegrated is the floor of runPlatform's install.
func createIntegrated(s *stand) {
	s.PlaceholderCRDs(httpRoute, podMonitor)
	releases := s.releases()
	bareCreates{stand: s, more: integrationsOf}.install(stepInstallIntegrated, releases)
	s.verifyIntegrated(releases)
}

// serveAPIsOf makes placeholder CRDs for what some providers integrate through.
func (s *stand) serveAPIsOf(providers ...string) {
	for _, name := range providers {
		for _, api := range harness.Get[v1alpha1.CapabilityProvider](s.Env, name).Status.APIs {
			s.PlaceholderCRDs(schema.FromAPIVersionAndKind(path.Dir(api), path.Base(api)))
		}
	}
}

func (s *stand) verifyIntegrated(releases []release) {
	s.verify(releases, firstMessage)
	n := len(releases)
	Expect([]int{s.count(httpRoute), s.count(podMonitor), s.count(networkPolicy)}).To(Equal([]int{n, n, 2 * n}),
		"routes, scrape objects and policies")
}

func (s *stand) count(kind schema.GroupVersionKind) int {
	return len(s.List(kind.GroupVersion().String(), kind.Kind, client.InNamespace("")))
}

// integrationObjects are those that the providers make of integrated, but for their names and marks.
var integrationObjects = `
	apiVersion: gateway.networking.k8s.io/v1
	kind: HTTPRoute
	metadata: {name: route}
	spec:
	  hostnames: [app.apps.example.com]
	  parentRefs: [{name: public, namespace: traefik}]
	  rules: [{backendRefs: [{name: app, port: 80}], matches: [{path: {type: PathPrefix, value: /}}]}]
	---
	apiVersion: monitoring.coreos.com/v1
	kind: PodMonitor
	metadata: {name: metrics}
	spec:
	  selector: {matchLabels: {app: app}}
	  podMetricsEndpoints:
	  - {path: /metrics, port: http, scheme: http, relabelings: [{action: replace, replacement: app, targetLabel: job}]}
	---
	apiVersion: networking.k8s.io/v1
	kind: NetworkPolicy
	metadata: {name: derived}
	spec:
	  podSelector: {matchLabels: {app: app}}
	  ingress:
	  - {from: [` + peer("traefik") + `], ports: [{port: 8080}]}
	  - {from: [` + peer("monitoring") + `], ports: [{port: 8080}]}
	---
	apiVersion: networking.k8s.io/v1
	kind: NetworkPolicy
	metadata: {name: baseline}
	spec:
	  podSelector: {matchLabels: {app: app}}
	  ingress: [{from: [` + peer("tenant") + `]}]
	  egress:
	  - {to: [` + peer("tenant") + `]}
	  - {to: [` + peer("kube-system") + `], ports: [{port: 53, protocol: UDP}, {port: 53}]}
`

func peer(namespace string) string {
	return "{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: " + namespace + "}}, " +
		"podSelector: {matchLabels: {app: peer}}}"
}

// integrationsOf returns a release's copies of integrationObjects.
func integrationsOf(r release) (objects []client.Object) {
	for _, template := range integrationTemplates() {
		u := template.DeepCopy()
		u.SetNamespace(r.Namespace)
		u.SetName(r.Name + "-" + u.GetName())
		objects = append(objects, u)
	}
	return objects
}

var integrationTemplates = sync.OnceValue(func() []*unstructured.Unstructured {
	return harness.Objects(integrationObjects)
})
