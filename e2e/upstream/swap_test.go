package upstream_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/e2e/internal/harness"
	"capstan.dev/capstan/internal/cluster/kube"
	"capstan.dev/capstan/internal/cluster/record"
	"capstan.dev/capstan/internal/object"
)

const fleetSize = 20

const wiredPodinfo = `
	integrations:
	  mesh: {}
	  network: {}
	  logging: {format: JSON}
	  runtimeSecurity: {}
	  routing: {routes: {web: {service: "*-podinfo", port: http}}}
	  monitoring: {metrics: {app: {workload: "*-podinfo", port: http-metrics}}}
	  sso: {clients: {web: {route: web, redirectPaths: [/callback]}}}
	translate: |
	  values: ui: message: platform.sso.issuer
`

var _ = Describe("The example platform under 20 Addons", Ordered, ContinueOnFailure, Label("swap"), func() {
	var (
		platform map[string]v1alpha1.Capability
		fleet    []*v1alpha1.Addon
	)

	BeforeAll(func() {
		startCluster(harness.Options{})
		standInForPods()
		env.Create(platformSecrets()...)
		platform = examplePlatform(firstProviders)
		for _, c := range platform {
			env.Create(c)
		}
		awaitPlatform(platform)
		awaitIntegrated(allAddons()...)

		env.Namespace = env.NewNamespace()
		source := upstreamChart("podinfo").Source
		for i := range fleetSize {
			addon := env.Addon(fmt.Sprintf("app-%02d", i), nil, wiredPodinfo)
			addon.Spec.Source = &source
			env.Create(addon)
			fleet = append(fleet, addon)
		}
		for _, addon := range fleet {
			env.AwaitReady(addon)
		}
	})

	// swap changes the provider line, and gives the consents that a mesh and a gateway need.
	swap := func(key, from, to string) {
		GinkgoHelper()
		By("swapping to " + to)
		c := platform[key]
		env.Patch(c, fmt.Sprintf("spec: {provider: %s, swap: {allowPlaintext: %t}}", to, key == v1alpha1.KeyMesh))
		if key == v1alpha1.KeyRouting {
			env.AwaitReason(c, v1alpha1.ReasonAwaitingRetirement)
			env.Patch(c, "spec: {swap: {retire: "+from+"}}")
		}
		if key == v1alpha1.KeyMonitoring {
			Eventually(env.AwaitReason).WithArguments(c, v1alpha1.ReasonSwapping).Should(ContainSubstring("warms up"))
			env.Patch(c, "spec: {swap: {retire: "+from+"}}")
		}
		awaitAtRest(c)
		awaitIntegrated(allAddons()...)
		awaitPlatform(platform)
		for _, addon := range fleet {
			env.Refresh(addon)
			Expect(addon.Status.Integrations[key].Provider).To(Equal(to), "the provider of %s", addon.Name)
			Expect(addon.Generation).To(BeEquivalentTo(1), "the generation of %s", addon.Name)
			if key == v1alpha1.KeyMesh {
				Expect(meshesOf(harness.Get[appsv1.Deployment](env, addon.Name+"-podinfo").Spec.Template.Labels)).To(ConsistOf(to))
			}
		}
	}

	DescribeTable("swaps there and back, and keeps only what is protected", func(key string) {
		first, other := firstProviders[key], otherProviders[key]
		components := func(provider string) string {
			return fmt.Sprintf("%s/%s-%s-", harness.OperatorNamespace, strings.ToLower(key), provider)
		}
		before := takeSnapshot()
		Expect(before.ownedBy(components(first))).NotTo(BeEmpty())

		swap(key, first, other)
		between := takeSnapshot()
		Expect(between.ownedBy(components(other))).NotTo(BeEmpty())
		Expect(between.ownedBy(components(first)).names()).To(BeEmpty())
		Expect(between.where(isOrphan).leftovers().names()).To(BeEmpty())

		swap(key, other, first)
		after := takeSnapshot()
		Expect(after.ownedBy(components(other)).names()).To(BeEmpty())
		Expect(after.ownedBy("").names()).To(ConsistOf(before.ownedBy("").names()))
		notRevision := func(r liveObject) bool { return !isRevision(r) }
		Expect(after.without(before).without(storedRenders()).leftovers().where(notRevision).names()).To(BeEmpty())
	},
		Entry("SingleSignOn", v1alpha1.KeySSO),
		Entry("Routing", v1alpha1.KeyRouting),
		Entry("Monitoring", v1alpha1.KeyMonitoring),
		Entry("ServiceMesh", v1alpha1.KeyMesh),
		Entry("Logging", v1alpha1.KeyLogging),
		Entry("RuntimeSecurity", v1alpha1.KeyRuntimeSecurity),
	)
})

func isOrphan(r liveObject) bool { return r.annotations[v1alpha1.AnnotationOrphanedBy] != "" }

// isRevision reports whether an object is a Helm release record of an Addon that still exists.
func isRevision(r liveObject) bool {
	name := r.labels[v1alpha1.LabelAddonNamespace] + "/" + r.labels[v1alpha1.LabelAddon]
	return r.labels["owner"] == "helm" && env.Exists(env.Ref(v1alpha1.GroupVersion.String(), "Addon", name))
}

// storedRenders returns the Secrets in which Records keep large renders, those for a rollback included.
func storedRenders() (parts snapshot) {
	GinkgoHelper()
	cluster, err := kube.Connect(env.Sandbox.Config)
	Expect(err).NotTo(HaveOccurred())
	records := record.NewStore(cluster, harness.OperatorNamespace)
	Expect(records.Load(env.Ctx)).To(Succeed())
	for _, r := range records.List() {
		for _, name := range r.Stored.Parts {
			ref := object.Ref{Kind: object.Secret.Kind, Namespace: harness.OperatorNamespace, Name: name}
			parts = append(parts, liveObject{Ref: ref})
		}
	}
	return parts
}
