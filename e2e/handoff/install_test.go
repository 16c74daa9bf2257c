package handoff_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/capabilities"
	"capstan.dev/capstan/e2e/internal/audit"
	"capstan.dev/capstan/e2e/internal/harness"
	"capstan.dev/capstan/e2e/internal/sandbox"
	"capstan.dev/capstan/internal/platform/rollout"
	"capstan.dev/capstan/internal/provider"
)

// smallProvider runs one server, which is told the names of all Addons and itself asks for every other capability
// that these specs have. It gives each Addon a ConfigMap.
func smallProvider(e *harness.Env, key, namespace string) *v1alpha1.CapabilityProvider {
	GinkgoHelper()
	server := harness.AppChart("1.0.0")
	server.Name = "server"
	source, err := json.Marshal(e.Registry.Push(server))
	Expect(err).NotTo(HaveOccurred())
	kind, _ := capabilities.ByKey(key)
	return provider.NewDefinition(kind, "small", map[string]string{"provider.cue": fmt.Sprintf(`
		package provider

		import "strings"

		contract:   "v1"
		capability: %q
		#Install: out: {
			components: server: {
				source:          %s
				targetNamespace: %q
				releaseName:     strings.ToLower(capability)
				if capability != "logging" {integrations: logging: optional: true}
			}
			if capability == "logging" {
				facts: query: {url: "http://logging.example", api: "LogQL"}
				peers: query: {namespace: %[3]q, podLabels: app: "logging"}
			}
		}
		#Integrate: {
			in: _
			out: objects: link: {
				apiVersion: "v1"
				kind:       "ConfigMap"
				metadata: {name: in.addon.objectName + "-" + strings.ToLower(capability), namespace: in.addon.namespace}
			}
			out: share: in.addon.name
		}
		#Aggregate: {
			in: _
			out: values: server: message: strings.Join([for s in in.shares {s.share}], " ")
		}
	`, key, source, namespace)})
}

func capability(kind string) string {
	return "{apiVersion: capstan.dev/v1alpha1, kind: " + kind + ", metadata: {name: default}, spec: {provider: small}}"
}

var _ = Describe("capstan install, from an empty cluster,", Ordered, func() {
	const deployment = harness.OperatorNamespace + "/capstan"
	var (
		bare *harness.Env
		dir  string
	)
	install := func(args ...string) []string {
		return append([]string{"install", "-f", filepath.Join(dir, "files")}, args...)
	}
	addon := func(name string) *v1alpha1.Addon { return harness.Get[v1alpha1.Addon](bare, name) }
	writes := func(mark time.Time) audit.Requests {
		return bare.Requests(mark).Writes().Where(func(r audit.Request) bool {
			return strings.HasPrefix(r.UserAgent, "capstan")
		})
	}
	answering := func(answer string, args ...string) harness.Result {
		cmd := bare.Command(harness.Binary(), args...)
		cmd.Stdin = strings.NewReader(answer)
		return harness.Exec(cmd)
	}

	BeforeAll(func() {
		bare = harness.Start(context.Background(), harness.Options{Bare: true})
		DeferCleanup(bare.Stop)
		dir = bare.TempDir()
		local := bare.Addon("shop/local", nil, "source: {path: ../plain}",
			"integrations: {runtimeSecurity: {optional: true}}")
		plainChart().Unpack(dir)
		harness.WriteFile(dir, "files/platform.yaml", manifests(
			smallProvider(bare, "logging", "platform"), capability("Logging"),
			smallProvider(bare, "runtimeSecurity", "platform"), capability("RuntimeSecurity"),
		))
		harness.WriteFile(dir, "files/apps.yaml", manifests(
			bare.Addon("shop/web", firstChart(),
				"{dependsOn: [{name: db}], valuesFrom: [{kind: Secret, name: web-values}], integrations: {logging: {}}}"),
			bare.Addon("shop/db", plainChart().At("2.0.0").HookJob("migrate", "post-install", sandbox.PodHangs), byInstaller),
			local,
			"{apiVersion: v1, kind: Secret, metadata: {name: web-values, namespace: shop}, "+
				"stringData: {values.yaml: 'message: canary'}}",
		))
	})

	It("writes nothing if a file is wrong, an object is in the way, or it has no yes", func() {
		bare.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: taken}}")
		mark := time.Now()
		wrong := bare.File("wrong.yaml", manifests(bare.Addon("wrong", plainChart(), "integrations: {pki: {}}")))
		Expect(bare.Capstan(install("-f", wrong, "--yes")...)).To(And(
			HaveField("Code", 1),
			HaveField("Stderr", MatchRegexp(`wrong.yaml:\d+:\d+: spec.integrations.pki: the platform has no PKI`))))
		colliding := manifests(
			bare.Addon("taken", plainChart()), bare.Addon("one", firstChart()), bare.Addon("two", firstChart()))
		Expect(bare.Capstan("install", "--yes", "-f", bare.File("taken.yaml", colliding))).To(And(
			HaveField("Code", 1),
			HaveField("Stderr", And(ContainSubstring("PreexistingObjects"), ContainSubstring("ConfigMap default/taken"),
				ContainSubstring("Addons default/one and default/two both create Secret default/password")))))

		Expect(answering("", install()...)).To(And(HaveField("Code", 1), HaveField("Stderr", ContainSubstring("pass --yes"))))
		declined := answering("n\n", install()...)
		GinkgoWriter.Print(declined.GomegaString())
		Expect(declined).To(And(HaveField("Code", 1), HaveField("Stderr", And(
			ContainSubstring("cancelled"), MatchRegexp(`apps.yaml:\d+:\d+: the operator cannot read a path`)))))
		Expect(declined.Stdout).To(And(
			MatchRegexp(`create +CustomResourceDefinition addons.capstan.dev`), MatchRegexp(`create +Namespace shop`),
			MatchRegexp(`create +Deployment platform/logging`), MatchRegexp(`create +Deployment shop/web`),
			MatchRegexp(`create +Deployment `+deployment+`\n\nAddons that change: 5. Objects: \d+ to create.\n\n$`),
			Not(ContainSubstring("canary")), Not(ContainSubstring("refuse")),
		))
		Expect(writes(mark)).To(BeEmpty())
	})

	It("stops at once on a missing Secret that nothing in it can bring", func() {
		const needs = "valuesFrom: [{kind: Secret, name: password}]"
		mark, needy := time.Now(), bare.Addon("needy", plainChart(), needs)
		Expect(bare.Capstan(install("-f", bare.File("needy.yaml", manifests(needy)), "--yes")...)).To(And(
			HaveField("Code", 1),
			HaveField("Stderr",
				MatchRegexp(`nothing was written: .*needy.yaml:\d+:\d+: .*Secret default/password does not exist`))))

		// An Addon in the operator's namespace could bring a capability's Secret, but this one does not.
		routing := manifests(bare.Addon(harness.OperatorNamespace+"/tool", plainChart()), `{
			apiVersion: capstan.dev/v1alpha1, kind: Routing, metadata: {name: default}, spec: {provider: traefik,
			domain: example.com, gateways: {public: {tls: {secretName: wildcard}}}}}`)
		Expect(bare.Capstan("install", "-f", bare.File("routing.yaml", routing), "--yes")).To(And(
			HaveField("Code", 1),
			HaveField("Stderr", MatchRegexp(`error: .*routing.yaml:\d+:\d+: .*capstan-system/wildcard does not exist`))))

		brought := bare.File("brought.yaml", manifests(needy, bare.Addon("maker", firstChart())))
		Expect(answering("n\n", "install", "-f", brought).Stderr).To(ContainSubstring("cancelled"))
		Expect(writes(mark)).To(BeEmpty())
	})

	It("deploys what is independent while another Addon waits, and can be interrupted", func() {
		cmd := bare.Command(harness.Binary(), install("--yes")...)
		output := gbytes.NewBuffer()
		cmd.Stderr = output
		Expect(cmd.Start()).To(Succeed())
		DeferCleanup(func() { _ = cmd.Process.Kill() })
		Eventually(func() string { return string(output.Contents()) }).Should(And(
			ContainSubstring("Addon shop/local: Ready"), ContainSubstring("Logging: Ready"),
			MatchRegexp("Addon shop/db: Progressing: .*migrate"), ContainSubstring("Addon shop/web: WaitingForDependency"),
		))
		bare.AwaitExists(provider.Builtin()[0])
		Eventually(bare.Live(harness.Get[corev1.ConfigMap](bare, "platform/runtimesecurity"))).
			Should(HaveField("Data", HaveKeyWithValue("message", "local")))
		Expect(cmd.Process.Signal(os.Interrupt)).To(Succeed())
		Expect(cmd.Wait()).To(MatchError("exit status 1"))
		Expect(string(output.Contents())).To(And(ContainSubstring("again carries on"), Not(ContainSubstring("\x1b"))))
		Expect(bare.Exists(bare.Ref("apps/v1", "Deployment", deployment))).To(BeFalse())
		Expect(bare.Exists(bare.Ref("apps/v1", "Deployment", "shop/web"))).To(BeFalse())
	})

	It("carries on, takes this release's providers, and deploys the operator last", func() {
		bare.SetPods("", client.InNamespace("shop"), client.MatchingLabels{"job-name": "migrate"})
		older := provider.Builtin()[0]
		bare.Edit(older, func() {
			older.Spec.Files["older.cue"] = "package provider\n"
			older.Annotations = rollout.Stamp(older).Annotations
		})
		mark := time.Now()
		result := answering("y\n", install("--image=registry.example.com/capstan:test", "--initial-deploy=Installer")...)
		GinkgoWriter.Print(result.GomegaString())
		Expect(result.OK()).To(MatchRegexp(`update +CapabilityProvider ` + older.Name))
		Expect(result.Stdout).NotTo(MatchRegexp(`update +ConfigMap platform/runtimesecurity `),
			"the plan counts what is aggregated")
		Expect(harness.Get[v1alpha1.CapabilityProvider](bare, older.Name).Spec).To(Equal(provider.Builtin()[0].Spec))

		Expect(history(addon("shop/db"))).To(Equal([]string{"0 Installer Deployed 2.0.0"}))
		Expect(history(addon("shop/web"))).To(Equal([]string{sequence0}))
		Expect(history(addon("shop/local"))).To(Equal([]string{sequence0}))
		Expect(harness.Get[corev1.ConfigMap](bare, "shop/web").Data).To(HaveKeyWithValue("message", "canary"))
		Expect(strings.Fields(harness.Get[corev1.ConfigMap](bare, "platform/logging").Data["message"])).
			To(ConsistOf("web", ContainSubstring("server")))
		all := writes(mark)
		Expect(all[len(all)-1]).To(And(HaveField("Resource", "deployments"), HaveField("Name", "capstan")))
		Expect(harness.Get[appsv1.Deployment](bare, deployment).Spec.Template.Spec.Containers[0]).To(And(
			HaveField("Image", "registry.example.com/capstan:test"),
			HaveField("Env", ContainElement(HaveField("Value", "Installer")))))
	})

	It("leaves the operator nothing to write", func() {
		mark := time.Now()
		bare.Operator.Options = harness.OperatorOptions{LeaderElect: true, Env: []string{"CAPSTAN_INITIAL_DEPLOY=Installer"}}
		bare.Operator.Start()
		Eventually(func() int { return strings.Count(bare.Operator.Metrics(), "\ncapstan_addon_ready{") }).Should(Equal(5))
		bare.AwaitIdle()
		Expect(bare.OperatorWrites(mark).Except("events")).To(BeEmpty())
	})

	It("then leaves the deploying to the operator, but for a chart that only it can read", func() {
		mark := time.Now()
		plainChart().Values("message: edited").Unpack(dir)
		result := bare.Capstan(install("--yes", "-f", bare.File("more.yaml", manifests(
			bare.Addon("shop/more", plainChart(), "{lifecycle: {initialDeploy: Operator}, integrations: {logging: {}}}"),
			bare.Addon("shop/silent", plainChart(), "dependsOn: [{name: more}]"),
		)))...)
		GinkgoWriter.Print(result.GomegaString())
		Expect(result.OK()).To(ContainSubstring("The operator, last: no changes"), "its settings are kept")
		Expect(history(addon("shop/more"))).To(Equal([]string{"0 Operator Deployed 1.0.0"}))
		Expect(history(addon("shop/silent"))).To(Equal([]string{sequence0}))
		Expect(history(addon("shop/local"))).To(Equal([]string{"1 Installer Deployed 1.0.0", sequence0}))
		Expect(harness.Get[corev1.ConfigMap](bare, "shop/local").Data).To(HaveKeyWithValue("message", "edited"))
		Expect(bare.OperatorWrites(mark).In("shop").Named("local").Resource("configmaps")).To(BeEmpty())

		By("which the operator still looks after")
		bare.Delete(bare.Ref("v1", "ConfigMap", "shop/local"))
		bare.AwaitExists(bare.Ref("v1", "ConfigMap", "shop/local"))
		bare.Capstan("reconcile", "local", "-n", "shop").OK()
	})
})

var _ = Describe("capstan install, in a cluster that has Capstan,", func() {
	It("finds an operator that holds no Lease, and ends when its --timeout does", func() {
		env.Operator.Stop()
		env.Operator.Options.LeaderElect = false
		env.Operator.Start()
		addon, stuck := env.Addon("web", plainChart()), env.Addon("stuck", plainChart(), "dependsOn: [{name: absent}]")
		Expect(capstan("install", "--yes", "--timeout=4s", "-f", env.File("apps.yaml", manifests(addon, stuck)))).To(And(
			HaveField("Code", 1), HaveField("Stderr", And(ContainSubstring("The operator is running"),
				ContainSubstring("error: Addon "+env.Namespace+"/stuck: WaitingForDependency"),
				ContainSubstring("timed out after 4s")))))
		awaitHistory(addon, "0 Operator Deployed 1.0.0")
	})

	It("leaves an Addon from which kubectl apply can remove a field", func() {
		chart := plainChart()
		with := func(spec ...string) string { return env.File("app.yaml", manifests(env.Addon("web", chart, spec...))) }
		for _, message := range []string{"as it is created", "as it is updated"} {
			capstan("install", "--yes", "-f", with("values: {message: "+message+"}")).OK()
			env.Kubectl("apply", "-f", with()).OK()
			Expect(harness.Get[v1alpha1.Addon](env, "web").Spec.Values).To(BeNil(), message)
		}

		By("which the CLI finds by the name that it prints")
		Expect(env.Capstan("history", env.Namespace+"/web", "-n", "default").OK()).To(ContainSubstring("Deployed"))
	})

	It("ends when an Addon stalls, and leaves alone one that waits for another installer", func() {
		theirs := env.Addon("theirs", plainChart(), byInstaller)
		env.Create(theirs)
		env.AwaitReason(theirs, v1alpha1.ReasonAwaitingInstaller)
		env.Operator.Stop()
		failing := env.Addon("web", harness.AppChart("1.0.0"),
			"{values: {podAnnotations: {sandbox.capstan.dev/pod: hang}}, lifecycle: {timeout: 1s}}")
		Expect(capstan("install", "--yes", "-f", env.File("web.yaml", manifests(failing)))).To(And(
			HaveField("Code", 1), HaveField("Stderr", And(
				ContainSubstring("error: Addon "+env.Namespace+"/web: TimedOut"), ContainSubstring("has stalled")))))
		Expect(env.Exists(env.Ref("v1", "ConfigMap", "theirs"))).To(BeFalse())
	})
})
