package swap_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/e2e/internal/harness"
)

var _ = Describe("A change of a mesh's mode", func() {
	It("rolls out as a swap, and serves the old mode until the last Addon has left it", func() {
		env.PlaceholderCRDs(apisOf(v1alpha1.KeyMesh, "istio")...)
		// A chart with no pods takes the place of each of Istio's.
		mesh := declare(v1alpha1.KeyMesh, fmt.Sprintf(`provider: istio, swap: {batchSize: 1}, providerSettings: {istio: {
			config: {mode: Ambient, namespace: %s-mesh}, components: {base: %[2]s, istiod: %[2]s, cni: %[2]s, ztunnel: %[2]s}}}`,
			env.Namespace, "{source: "+sourceOf(plainChart())+"}"))
		awaitProvider(mesh, "istio")
		addons := deployAll(2, harness.AppChart("1.0.0"), "integrations: {mesh: {}}")
		labels := func(app string) map[string]string {
			return harness.Get[appsv1.Deployment](env, app).Spec.Template.Labels
		}
		istiodValues := func() string {
			return string(harness.Get[v1alpha1.Addon](env, platform+"/mesh-istio-istiod").Spec.Values.Raw)
		}
		Expect(labels("app-00")).To(HaveKeyWithValue("istio.io/dataplane-mode", "ambient"))

		By("waiting for consent")
		env.Patch(addons[1], "spec: {suspend: true}")
		mark := env.AwaitIdle()
		set(mesh, "providerSettings: {istio: {config: {mode: Sidecar}, components: {cni: null, ztunnel: null}}}")
		Expect(env.AwaitReason(mesh, v1alpha1.ReasonSwapBlocked)).To(ContainSubstring("spec.swap.allowPlaintext"))
		Expect(deployWrites(mark)).To(BeEmpty())

		By("leaving a suspended Addon behind")
		set(mesh, "swap: {allowPlaintext: true}")
		awaitProvider(mesh, "istio")
		Expect(labels("app-00")).To(SatisfyAll(
			HaveKeyWithValue("sidecar.istio.io/inject", "true"), Not(HaveKey("istio.io/dataplane-mode"))))
		Expect(env.OperatorWrites(mark).Succeeded().Resource("peerauthentications")).
			To(ContainElement(HaveField("Response", ContainSubstring("PERMISSIVE"))))
		Expect(mesh.CommonStatus().Warnings).To(ContainElement(
			SatisfyAll(ContainSubstring("an earlier mode of istio"), ContainSubstring("app-01"))))
		Expect(components()).To(ContainElements("mesh-istio-cni", "mesh-istio-ztunnel"))
		Expect(istiodValues()).To(ContainSubstring("PILOT_ENABLE_AMBIENT"))

		By("retiring the mode once that has moved")
		env.Patch(addons[1], "spec: {suspend: false}")
		Eventually(components).Should(ConsistOf("mesh-istio-base", "mesh-istio-istiod"))
		Eventually(istiodValues).ShouldNot(ContainSubstring("PILOT_ENABLE_AMBIENT"))
		Expect(labels("app-01")).To(HaveKeyWithValue("sidecar.istio.io/inject", "true"))
	})
})
