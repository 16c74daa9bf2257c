package core_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/e2e/internal/harness"
	"capstan.dev/capstan/e2e/internal/sandbox"
)

// helmStatuses lists the statuses of the namespace's Helm records, oldest first.
func helmStatuses() []string {
	var statuses []string
	records := env.List("v1", "Secret", client.InNamespace(env.Namespace), client.MatchingLabels{"owner": "helm"})
	for _, secret := range records {
		statuses = append(statuses, secret.GetLabels()["status"])
	}
	return statuses
}

var _ = Describe("An Addon", func() {
	chart := harness.AppChart("1.0.0")

	It("is installed, upgraded, pruned and uninstalled", func() {
		addon := env.Deploy("web", chart, "values: {message: one}")
		Expect(harness.Get[corev1.ConfigMap](env, "web").Data).To(HaveKeyWithValue("message", "one"))
		Expect(addon.Status.History).To(ConsistOf(And(
			HaveField("Sequence", BeZero()), HaveField("DeployedBy", v1alpha1.DeployerOperator),
			HaveField("Outcome", v1alpha1.OutcomeDeployed), HaveField("ChartVersion", "1.0.0"), HaveField("HelmRevision", 1),
		)))
		Expect(addon.Status.Conditions).To(ConsistOf(
			HaveField("Type", v1alpha1.ConditionReady), HaveField("Type", v1alpha1.ConditionReleased),
			HaveField("Type", v1alpha1.ConditionIntegrated),
		))

		env.Upgrade(addon, chart.At("1.1.0").Without("service"))
		env.AwaitReady(addon)
		Expect(env.Exists(env.Ref("v1", "Service", "web"))).To(BeFalse())
		Expect(helmStatuses()).To(Equal([]string{"superseded", "deployed"}))

		env.Delete(addon)
		env.AwaitGone(addon)
		Expect(env.Exists(env.Ref("apps/v1", "Deployment", "web"))).To(BeFalse())
		Expect(helmStatuses()).To(BeEmpty())
		Expect(env.Exists(env.Ref("v1", "Secret", "capstan-system/capstan.addon."+env.Namespace+".web"))).To(BeFalse())
	})

	It("comes from a chart repository, with credentials", func() {
		private := env.NewRegistry(harness.RegistryOptions{Username: "reader", Password: "let-me-in"})
		addon := env.Addon("web", nil)
		addon.Spec.Source = private.Publish(chart)
		addon.Spec.Source.SecretRef = &v1alpha1.LocalReference{Name: "login"}
		env.Create(addon)
		env.AwaitCondition(addon, v1alpha1.ConditionReady, metav1.ConditionFalse)

		env.Create(private.Secret("login"))
		env.AwaitReady(addon)
	})

	It("takes at most 17 requests to install a chart of four objects, and writes only what an upgrade changes", func() {
		env.Deploy("first", chart) // Starts the watches and binds the tenant, which every later Addon shares.
		mark := env.AwaitIdle()
		addon := env.Deploy("web", chart)
		env.AwaitIdle()
		requests := env.OperatorRequests(mark)
		AddReportEntry("requests for an install", len(requests))
		Expect(len(requests)).To(BeNumerically("<=", 17), "%v", requests)

		mark = env.AwaitIdle()
		env.Patch(addon, "spec: {values: {message: two}}")
		env.AwaitReady(addon)
		env.AwaitIdle()
		AddReportEntry("requests for an upgrade", len(env.OperatorRequests(mark)))
		Expect(env.OperatorWrites(mark).Except("addons", "events", "secrets")).
			To(ConsistOf(HaveField("Resource", "configmaps")))
	})

	It("locks other deployers out while its first install waits", func() {
		addon := env.Addon("web", chart, "values: {podAnnotations: {"+sandbox.PodBehaviour+": "+sandbox.PodHangs+"}}")
		env.Create(addon)
		Eventually(helmStatuses).Should(Equal([]string{"pending-install"}))
		env.SetPods("")
		env.AwaitReady(addon)
		Expect(helmStatuses()).To(Equal([]string{"deployed"}))
	})

	It("causes no write and no download once it is Ready, across a restart too", func() {
		env.Deploy("web", chart.HookJob("migrate", "pre-install", ""))
		mark, downloads := env.AwaitIdle(), len(env.Registry.Requests())
		env.Operator.Restart()
		Consistently(env.OperatorWrites, 2*time.Second).WithArguments(mark).Should(BeEmpty())
		Expect(env.OperatorRequests(mark).DryRuns()).To(BeEmpty())
		Expect(env.Registry.Requests()).To(HaveLen(downloads))
	})

	It("runs hooks in order around the objects, holding no worker while one runs", func() {
		env.Operator.Options.Args = []string{"--concurrency=1"}
		env.Operator.Restart()
		addon := env.Addon("web",
			chart.HookJob("before", "pre-install", sandbox.PodHangs).HookJob("after", "post-install", ""))
		env.Create(addon)
		Expect(env.AwaitReason(addon, v1alpha1.ReasonProgressing)).To(ContainSubstring("pre-install hook Job"))
		Expect(env.Exists(env.Ref("apps/v1", "Deployment", "web"))).To(BeFalse())
		env.Deploy("other", chart.At("2.0.0"))

		env.SetPods("", client.InNamespace(env.Namespace))
		env.AwaitReady(addon)
		var jobs batchv1.JobList
		Expect(env.Client.List(env.Ctx, &jobs, client.InNamespace(env.Namespace))).To(Succeed())
		Expect(jobs.Items).To(And(HaveLen(2), HaveEach(HaveField("Status.Succeeded", BeEquivalentTo(1)))))
	})

	It("is refused, with nothing written, while an object of its chart exists", func() {
		theirs := env.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: web}, data: {mine: yes please}}")[0]
		mark := env.AwaitIdle()
		addon := env.Addon("web", chart)
		env.Create(addon)
		Expect(env.AwaitReason(addon, v1alpha1.ReasonPreexistingObjects)).
			To(ContainSubstring("ConfigMap " + env.Namespace + "/web"))
		Expect(env.OperatorWrites(mark).Except("addons", "events", "rolebindings")).To(BeEmpty())

		env.Delete(theirs)
		env.AwaitReady(addon)
	})

	DescribeTable("names the cause of a mistake, and writes nothing",
		func(broken *harness.Chart, change func(*v1alpha1.Addon), reason v1alpha1.Reason, cause string) {
			mark := env.AwaitIdle()
			addon := env.Addon("web", broken)
			change(addon)
			env.Create(addon)
			Expect(env.AwaitReason(addon, reason)).To(ContainSubstring(cause))
			Expect(harness.Condition(addon, v1alpha1.ConditionStalled)).NotTo(BeNil())
			Expect(env.OperatorWrites(mark).Except("addons", "events", "rolebindings")).To(BeEmpty())
		},
		Entry("a missing chart version",
			chart, func(a *v1alpha1.Addon) { a.Spec.Source.Version = "9.9.9" },
			v1alpha1.ReasonSourceFailed, "9.9.9"),
		Entry("a template error",
			chart.At("2.0.0").Template("bad", "{{ .Values.no.such }}"), func(*v1alpha1.Addon) {},
			v1alpha1.ReasonRenderFailed, "templates/bad.yaml:1"),
		Entry("a misspelt field in the package",
			chart.At("2.0.1").File("capstan.yaml", "lifecycle: {delet: Orphan}"), func(*v1alpha1.Addon) {},
			v1alpha1.ReasonInvalidSpec, "delet"),
		Entry("an object that the API server rejects",
			chart, func(a *v1alpha1.Addon) { a.Spec.Values = harness.JSON("replicas: -1") },
			v1alpha1.ReasonPlanFailed, "spec.replicas"),
	)

	It("is deployed after its dependency, and removed before it", func() {
		web := env.Addon("web", chart, "dependsOn: [{name: db}]")
		env.Create(web)
		Expect(env.AwaitReason(web, v1alpha1.ReasonWaitingForDependency)).To(ContainSubstring("db, which does not exist"))
		db := env.Deploy("db", chart)
		env.AwaitReady(web)

		By("which a dependent in another namespace does not delay")
		env.Deploy(env.NewNamespace()+"/stranger", chart, "dependsOn: [{name: db, namespace: "+env.Namespace+"}]")
		env.Delete(db)
		Expect(env.AwaitReason(db, v1alpha1.ReasonWaitingForDependents)).
			To(And(ContainSubstring("web"), Not(ContainSubstring("stranger"))))
		env.Delete(web)
		env.AwaitGone(web, db)
	})

	It("names a cycle of dependencies, and goes on once it is broken", func() {
		a, b := env.Addon("a", chart, "dependsOn: [{name: b}]"), env.Addon("b", chart, "dependsOn: [{name: a}]")
		env.Create(a, b)
		ns := env.Namespace
		Expect(env.AwaitReason(a, v1alpha1.ReasonDependencyCycle)).
			To(ContainSubstring(ns + "/a -> " + ns + "/b -> " + ns + "/a"))
		env.Patch(b, "spec: {dependsOn: null}")
		env.AwaitReady(a, b)
	})

	It("has a deleted object put back", func() {
		env.Deploy("web", chart)
		env.Delete(env.Ref("v1", "ConfigMap", "web"))
		env.AwaitExists(env.Ref("v1", "ConfigMap", "web"))
	})
})
