package upstream_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/e2e/internal/harness"
	"capstan.dev/capstan/e2e/internal/podsecurity"
	"capstan.dev/capstan/internal/cli/planner"
	"capstan.dev/capstan/internal/object"
)

const restricted = "level: Restricted, mode: Enforce"

// definedKinds has the providers that run pods, and that the example platform lacks.
const definedKinds = `
	apiVersion: capstan.dev/v1alpha1
	kind: DatabaseService
	metadata: {name: default}
	spec: {provider: cloudnative-pg}
	---
	apiVersion: capstan.dev/v1alpha1
	kind: BackupService
	metadata: {name: default}
	spec: {provider: velero, location: {s3: {bucket: backups, secretName: bucket}}}
`

var _ = Describe("The built-in providers under Restricted and Enforce", Label("admission"), func() {
	Describe("as they are rendered", Ordered, ContinueOnFailure, Label("rendered"), func() {
		BeforeAll(func() { startCluster(harness.Options{Bare: true}) })

		DescribeTable("are exempt from just the rules that they break", exemptsJustWhatIsBroken,
			Entry("the first providers", firstProviders, true, "provider: kyverno"),
			Entry("the other providers", otherProviders, true, "provider: kubernetes"),
			Entry("Linkerd without its node agent", otherProviders, false, "provider: kubernetes"),
		)
	})

	Describe("declared all at once", Ordered, Label("at-once"), func() {
		It("come up", func() {
			startCluster(harness.Options{})
			standInForPods()
			podsecurity.Declare(env, "provider: kubernetes, "+restricted)
			Eventually(podsecurity.As(env, "someone").Try).WithArguments(podsecurity.Pod("default", "RunAsRoot")).
				ShouldNot(BeEmpty())
			bringUp(withNodeAgent(examplePlatform(firstProviders)))
			expectExemptPods("falco", "istio-system", "loki", "monitoring")
		})
	})

	Describe("with Istio in ambient mode", Ordered, Label("ambient"), func() {
		It("are exempt from just the rules that they break, and come up", func() {
			startCluster(harness.Options{})
			standInForPods()
			mesh := examplePlatform(firstProviders)[v1alpha1.KeyMesh]
			mesh.CommonSpec().ProviderSettings = map[string]v1alpha1.ProviderSettings{
				"istio": {Config: harness.JSON("mode: Ambient")},
			}
			file := manifest(podsecurity.Capability("provider: kubernetes, "+restricted), mesh)
			broken, exempt := rulesOf(env.Capstan(append([]string{"render", "-f", file}, mirrorFlags()...)...).OK())
			Expect(exempt).To(And(Equal(broken), HaveKey("istio-system/DaemonSet/ztunnel")))

			podsecurity.Declare(env, "provider: kubernetes, "+restricted)
			Eventually(podsecurity.As(env, "someone").Try).WithArguments(podsecurity.Pod("default", "RunAsRoot")).
				ShouldNot(BeEmpty())
			env.Create(mesh)
			env.AwaitReady(mesh)
			expectExemptPods("istio-system")
		})
	})

	Describe("that run already", Ordered, Label("later"), func() {
		It("follow as the plan says, and can then replace every pod", func() {
			startCluster(harness.Options{})
			standInForPods()
			platform := withNodeAgent(examplePlatform(otherProviders))
			bringUp(platform)
			for _, addon := range allAddons() {
				Expect(addon.Status.Integrations).NotTo(HaveKey("admission"), "of %s", addon.Name)
			}

			capability := podsecurity.Capability("provider: kubernetes, " + restricted)
			result := env.Capstan(append([]string{"plan", "-o", "json", "-f", manifest(capability)}, mirrorFlags()...)...)
			var report planner.Report
			Expect(json.Unmarshal([]byte(result.Stdout), &report)).To(Succeed(), result.GomegaString())
			Expect(report.Capabilities).To(HaveLen(1))
			Expect(report.Capabilities[0].Objections).To(BeEmpty())
			Expect(report.Capabilities[0].Warnings).To(BeEmpty())
			Expect(report.Capabilities[0].Components).To(ContainElement(And(
				HaveField("Name", "logging-victoria-logs-store"), HaveField("Restarts()", Not(BeEmpty())))))

			podsecurity.Declare(env, "provider: kubernetes, "+restricted)
			for _, planned := range report.Capabilities[0].Components {
				addon := harness.Get[v1alpha1.Addon](env, planned.Namespace+"/"+planned.Name)
				env.Await(addon, "follow", func() bool { return addon.Generation > 1 || planned.Operation == "install" })
			}
			awaitPlatform(platform)
			awaitIntegrated(allAddons()...)
			Eventually(podsecurity.As(env, "someone").Try).WithArguments(podsecurity.Pod("default", "RunAsRoot")).
				ShouldNot(BeEmpty())

			running := func() []unstructured.Unstructured {
				return env.List("v1", "Pod", client.InNamespace(""), client.MatchingFields{"status.phase": "Running"})
			}
			old := running()
			for _, pod := range old {
				env.Delete(&pod)
			}
			isOld := func(pod unstructured.Unstructured) bool {
				return slices.ContainsFunc(old, func(o unstructured.Unstructured) bool { return o.GetUID() == pod.GetUID() })
			}
			Eventually(func() int { return len(slices.DeleteFunc(running(), isOld)) }).Should(Equal(len(old)))
			expectExemptPods("linkerd", "neuvector", "victoria-logs", "victoria-metrics")
		})
	})
})

// withNodeAgent has a platform's mesh do without a privileged init container in each pod.
func withNodeAgent(platform map[string]v1alpha1.Capability) map[string]v1alpha1.Capability {
	mesh := platform[v1alpha1.KeyMesh].CommonSpec()
	if _, err := os.Stat(filepath.Join(mirror(), "linkerd2-cni-2026.8.3.tgz")); err != nil && mirror() != "" &&
		mesh.Provider == "linkerd" {
		Skip("the mirror lacks the chart linkerd2-cni")
	}
	mesh.ProviderSettings = map[string]v1alpha1.ProviderSettings{mesh.Provider: {Config: harness.JSON("cni: true")}}
	return platform
}

func bringUp(platform map[string]v1alpha1.Capability) {
	GinkgoHelper()
	env.Create(platformSecrets()...)
	for _, c := range platform {
		env.Create(c)
	}
	awaitPlatform(platform)
	awaitIntegrated(allAddons()...)
}

// expectExemptPods expects pods that break a rule in just these namespaces.
func expectExemptPods(namespaces ...string) {
	GinkgoHelper()
	var pods corev1.PodList
	Expect(env.Client.List(env.Ctx, &pods)).To(Succeed())
	found := map[string]bool{}
	for _, pod := range pods.Items {
		if len(podsecurity.Broken("Restricted", &pod)) > 0 {
			found[pod.Namespace] = true
		}
	}
	AddReportEntry("Pods", len(pods.Items))
	Expect(slices.Sorted(maps.Keys(found))).To(Equal(namespaces))
}

func exemptsJustWhatIsBroken(chosen providers, nodeAgent bool, admission string) {
	platform := examplePlatform(chosen)
	if nodeAgent {
		withNodeAgent(platform)
	}
	objects := []client.Object{podsecurity.Capability(admission + ", " + restricted)}
	for _, u := range harness.Objects(definedKinds) {
		objects = append(objects, u)
	}
	for _, c := range platform {
		objects = append(objects, c)
	}
	rendered := env.Capstan(append([]string{"render", "-f", manifest(objects...)}, mirrorFlags()...)...)
	warned := strings.Contains(rendered.Stderr, "an init container that AdmissionControl does not allow")
	Expect(warned).To(Equal(!nodeAgent), rendered.Stderr)

	broken, exempt := rulesOf(rendered.OK())
	// No template holds the pods that Velero's agent starts. e2e/live runs them.
	const agent = "velero/DaemonSet/node-agent"
	broken[agent] = slices.Sorted(slices.Values(append(broken[agent], "Capabilities", "Privileged")))

	Expect(broken).NotTo(BeEmpty())
	Expect(exempt).To(Equal(broken))
}

// rulesOf returns, by workload, the rules that some rendered objects break and those that they are exempt from.
func rulesOf(rendered string) (broken, exempt map[string][]string) {
	GinkgoHelper()
	broken, exempt, workloads := map[string][]string{}, map[string][]string{}, 0
	for _, u := range harness.Objects(rendered) {
		if pod := podOf(u); pod != nil {
			workloads++
			if rules := podsecurity.Broken("Restricted", pod); len(rules) > 0 {
				broken[u.GetNamespace()+"/"+u.GetKind()+"/"+u.GetName()] = rules
			}
		}
		if u.GetKind() == "ClusterRole" && strings.HasPrefix(u.GetName(), "capstan-exemptions.") {
			var role rbacv1.ClusterRole
			Expect(runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, &role)).To(Succeed())
			for _, rule := range role.Rules {
				exempt[rule.ResourceNames[0]] = slices.Sorted(slices.Values(rule.Verbs))
			}
		}
	}
	AddReportEntry("Workloads", fmt.Sprintf("%d, of which %d are exempt", workloads, len(exempt)))
	return broken, exempt
}

// podOf returns a pod as the API server would have it from a workload's template, or nil if u is no workload.
func podOf(u *unstructured.Unstructured) *corev1.Pod {
	GinkgoHelper()
	path, isWorkload := object.FindPodTemplate(u)
	if !isWorkload {
		return nil
	}
	template, _, err := unstructured.NestedMap(u.Object, path...)
	Expect(err).NotTo(HaveOccurred())
	pod := &corev1.Pod{}
	Expect(runtime.DefaultUnstructuredConverter.FromUnstructured(template, pod)).To(Succeed())
	for _, c := range pod.Spec.Containers {
		for i := range c.Ports {
			if pod.Spec.HostNetwork {
				c.Ports[i].HostPort = c.Ports[i].ContainerPort
			}
		}
	}
	return pod
}
