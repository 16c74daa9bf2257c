package swap_test

import (
	"encoding/json"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/capabilities"
	"capstan.dev/capstan/e2e/internal/harness"
	"capstan.dev/capstan/internal/cli/preview"
	"capstan.dev/capstan/internal/provider"
)

// plan runs capstan plan on one capability.
func plan(kind, spec string, flags ...string) harness.Result {
	GinkgoHelper()
	manifest := fmt.Sprintf("apiVersion: capstan.dev/v1alpha1\nkind: %s\nmetadata: {name: default}\nspec: {%s}\n",
		kind, spec)
	result := env.Capstan(append([]string{"plan", "-f", env.File("capability.yaml", manifest)}, flags...)...)
	GinkgoWriter.Print(result.Stdout, result.Stderr)
	return result
}

var _ = Describe("capstan plan for a capability", Ordered, func() {
	var (
		alpha *v1alpha1.CapabilityProvider
		mark  time.Time
	)
	BeforeAll(func() {
		alpha = define(logging, "alpha", `honours: ["format"]`)
		define(logging, "beta")
		capability := declare(logging, "provider: alpha")
		env.Deploy("web", harness.AppChart("1.0.0"), wantsLogging)
		env.Deploy("batch", plainChart(), "integrations: {logging: {optional: true, format: JSON}}")
		Eventually(aggregated).WithArguments("alpha").Should(HaveLen(2))
		env.AwaitReady(capability)
		mark = env.AwaitIdle()
	})

	It("shows a swap's components, each Addon's changes, restarts, and what is lost", func() {
		result := plan("Logging", "provider: beta, providerSettings: {beta: {config: {appPods: ok}}}")
		Expect(result.Code).To(Equal(1))
		for _, line := range []string{
			`^Logging default: swap from alpha to beta\n`,
			`logging-beta-server: install \(objects to create: 5\)`,
			`logging-alpha-server: delete \(objects to delete: 4\)\n += orphan +PersistentVolumeClaim \S+/alpha`,
			`restart: 1\n +Deployment \S+/web\n`,
			`optional, and taken off: Addon \S+/batch: spec.integrations.logging: format`,
			`note: stored logs do not move`,
			`(?s)Addon \S+/web: upgrade\n.*\+ create +ConfigMap.*restarts its pods.*- delete +ConfigMap`,
		} {
			Expect(result.Stdout).To(MatchRegexp(line))
		}
	})

	It("shows what a new definition of the provider in use would change", func() {
		kind, _ := capabilities.ByKey(logging)
		definition := provider.NewDefinition(kind, "alpha", alpha.DeepCopy().Spec.Files)
		definition.Spec.Files["new.cue"] = "package provider\n" + `#Integrate: out: objects: link: data: added: "yes"`
		text, err := yaml.Marshal(definition)
		Expect(err).NotTo(HaveOccurred())
		result := env.Capstan("plan", "-f", env.File("definition.yaml", string(text)), "-o", "json")
		Expect(result.Code).To(Equal(1), result.Stderr)

		var report struct {
			Capabilities []preview.Capability
			Addons       []preview.Addon
		}
		Expect(json.Unmarshal([]byte(result.Stdout), &report)).To(Succeed())
		Expect(report.Capabilities).To(Equal([]preview.Capability{{
			Kind: "Logging", Operation: preview.OperationRollout, From: "alpha", To: "alpha",
			Addons: []string{env.Namespace + "/batch", env.Namespace + "/web"},
		}}))
		Expect(report.Addons).To(
			SatisfyAll(HaveLen(2), HaveEach(HaveField("Objects", ContainElement(HaveField("Diff", ContainSubstring("added")))))))
	})

	DescribeTable("exits by what it finds", func(spec string, code int, want string, flags ...string) {
		result := plan("Logging", spec, flags...)
		Expect(result.Code).To(Equal(code))
		Expect(result.Stdout).To(MatchRegexp(want))
	},
		Entry("nothing", "provider: alpha", 0, `^Logging default: no changes\n$`),
		Entry("what only steers", "provider: alpha, swap: {batchSize: 3}", 1, `^Logging default: update\n$`),
		Entry("a component's override",
			"provider: alpha, providerSettings: {alpha: {components: {server: {values: {replicas: 3}}}}}", 1, `\+ +replicas: 3`),
		Entry("an unknown provider", "provider: bet", 2, `capability.yaml:4:\d+: spec.provider: .*did you mean "beta"`),
		Entry("a bad setting", "provider: beta, providerSettings: {beta: {config: {greting: hi}}}",
			2, `capability.yaml:4:\d+: .*greting`),
		Entry("a deletion that would wait", "provider: alpha", 2, `Addon \S+/web: spec.integrations.logging: it is required`,
			"--delete"),
	)

	It("takes the name of a kind for the capability as it is in the cluster", func() {
		Expect(env.Capstan("plan", "logging").OK()).To(Equal("Logging default: no changes\n"))
		Expect(env.Capstan("plan", "--delete", "Logging")).To(And(HaveField("Code", 2), HaveField("Stdout", And(
			HavePrefix("Logging default: delete, refused"), ContainSubstring("still required by Addon "+env.Namespace)))))
		Expect(env.Capstan("plan", "--delete", "RuntimeSecurity").Stderr).To(
			ContainSubstring("the cluster declares no RuntimeSecurity"))
	})

	It("has written nothing", func() {
		Expect(env.Requests(mark).Writes().
			Resource("addons", "loggings", "capabilityproviders", "secrets", "configmaps", "deployments", "namespaces")).
			To(BeEmpty())
	})
})
