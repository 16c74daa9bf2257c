package lifecycle_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/e2e/internal/harness"
	"capstan.dev/capstan/e2e/internal/sandbox"
)

const (
	// versioned shows what it was rendered from, and madeUp differs at each render.
	versioned = `{apiVersion: v1, kind: ConfigMap, metadata: {name: versioned},
		data: {text: "{{ .Chart.Version }} {{ .Values.message }}"} }`
	madeUp = `{apiVersion: v1, kind: Secret, metadata: {name: made-up}, stringData: {key: "{{ randAlphaNum 16 }}"} }`

	sealedKey = "capstan-bundle-v1"
)

func textOfVersioned() string { return harness.Get[corev1.ConfigMap](env, "versioned").Data["text"] }

func keyOfSecret(name string) string {
	return string(harness.Get[corev1.Secret](env, name).Data["key"])
}

// command runs a command of the CLI for an Addon, and refreshes that.
func command(name string, addon *v1alpha1.Addon, args ...string) harness.Result {
	GinkgoHelper()
	defer env.Refresh(addon)
	return env.Capstan(append([]string{name, addon.Name, "-n", addon.Namespace}, args...)...)
}

// asTenant returns the flag that acts as an admin of the spec's namespace and no more.
func asTenant() string {
	GinkgoHelper()
	env.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: team},
		subjects: [{kind: User, name: team}],
		roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: admin}}`)
	Eventually(func() int { return env.Capstan("history", "web", "-n", env.Namespace, "--as=team").Code }).Should(BeZero())
	return "--as=team"
}

func failsWith(text string) OmegaMatcher {
	return And(HaveField("Code", 1), WithTransform(func(r harness.Result) string { return r.Stdout + r.Stderr },
		ContainSubstring(text)))
}

func expectHeldAt(addon *v1alpha1.Addon, sequence int) {
	GinkgoHelper()
	env.AwaitReady(addon)
	held := fmt.Sprint("held at a rollback to sequence ", sequence)
	Expect(env.AwaitCondition(addon, v1alpha1.ConditionHeld, metav1.ConditionTrue).Message).To(HavePrefix(held))
	Expect(harness.Condition(addon, v1alpha1.ConditionReady).Message).To(HaveSuffix(held))
	Expect(harness.Condition(addon, v1alpha1.ConditionReleased).Status).To(Equal(metav1.ConditionFalse))
}

var _ = Describe("A rollback that someone asks for", func() {
	const claim = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
		spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi} } } }`
	const (
		dropped = `{apiVersion: v1, kind: ConfigMap, metadata: {name: dropped} }`
		added   = `{apiVersion: v1, kind: ConfigMap, metadata: {name: added} }`
	)
	first := harness.NewChart("app", "1.0.0").Template("versioned", versioned).Template("made-up", madeUp)

	It("restores a sequence whose chart is gone, for a tenant, and holds until the spec changes", func() {
		old := first.Template("dropped", dropped).HookJob("undo", "pre-rollback", "")
		addon := env.Deploy("web", old, "values: {message: one}", `secrets: {db: {data: {key: '{{ password "db" }}'}}}`)
		generated, password := keyOfSecret("made-up"), keyOfSecret("db")
		later := env.Registry.Push(first.At("2.0.0").Template("added", added).Template("claim", claim))
		applied := fmt.Sprintf(`{apiVersion: capstan.dev/v1alpha1, kind: Addon, metadata: {name: web}, spec: {
			source: {url: %q, version: 2.0.0}, values: {message: two}, secrets: {db: {data: {key: '{{ password "db" }}'}},
			new: {data: {key: '{{ password "new" }}'}}}}}`, later.URL)
		env.Apply(applied)
		env.AwaitReady(addon)
		kept, newPassword := survivor(claim), keyOfSecret("new")
		env.Registry.Intercept(func(w http.ResponseWriter, r *http.Request, _ http.Handler) { http.NotFound(w, r) })
		env.Operator.Restart()
		tenant, fetched := asTenant(), len(env.Registry.Requests())

		By("showing the same actions to the platform team and to the tenant, and writing nothing unasked")
		for _, plan := range []harness.Result{
			command("rollback", addon, "--dry-run"), command("rollback", addon, "--dry-run", tenant),
		} {
			Expect(plan.OK()).To(And(
				ContainSubstring("web: rollback"), MatchRegexp(`\+ +text: "?1.0.0 one`),
				MatchRegexp(`create +ConfigMap \S+/dropped`),
				MatchRegexp(`delete +ConfigMap \S+/added`), MatchRegexp(`orphan +PersistentVolumeClaim`),
				MatchRegexp(`run +Job \S+/undo`), ContainSubstring("*** (changed)"), Not(ContainSubstring(generated))))
		}
		Expect(command("rollback", addon, tenant).Code).To(Equal(1))
		Expect(addon.Annotations).NotTo(HaveKey(v1alpha1.AnnotationRollback))

		By("rolling back")
		Expect(command("rollback", addon, "--yes", tenant).OK()).To(ContainSubstring("rolled back to sequence 0"))
		expectHeldAt(addon, 0)
		Expect([]string{textOfVersioned(), keyOfSecret("made-up"), keyOfSecret("db"), keyOfSecret("new")}).
			To(Equal([]string{"1.0.0 one", generated, password, newPassword}))
		kept()
		expectGone(added)
		env.AwaitExists(ref(dropped), env.Ref("batch/v1", "Job", "undo"))
		Expect(addon.Status.ChartVersion).To(Equal("1.0.0"))
		Expect(command("history", addon, tenant).OK()).To(And(
			MatchRegexp(`(?m)^2 .* RolledBack +1.0.0 +3 +capstan-cli +rollback to 0`),
			MatchRegexp(`(?m)^1 .* Deployed +2.0.0 +2 .*test +spec.secrets, spec.source, spec.values.message `)))

		By("holding through the same spec, a suspension, a restart and a reconcile")
		mark := env.AwaitIdle()
		env.Apply(applied)
		env.Patch(addon, fmt.Sprintf("metadata: {annotations: {%s: null}}", v1alpha1.AnnotationRollback))
		command("suspend", addon).OK()
		env.Operator.Restart()
		command("resume", addon).OK()
		settle(addon)
		expectHeldAt(addon, 0)
		Expect(appWrites(mark)).To(BeEmpty())
		Expect(env.Registry.Requests()).To(HaveLen(fetched))

		By("repairing drift to what is held")
		env.Delete(env.Ref("v1", "ConfigMap", "versioned"))
		env.AwaitExists(env.Ref("v1", "ConfigMap", "versioned"))
		Expect(textOfVersioned()).To(Equal("1.0.0 one"))

		By("deploying the spec once that changes")
		env.Registry.Intercept(nil)
		env.Patch(addon, "spec: {values: {message: three}}")
		env.AwaitReady(addon)
		Expect(harness.Condition(addon, v1alpha1.ConditionHeld)).To(BeNil())
		Expect([]string{textOfVersioned(), keyOfSecret("new")}).To(Equal([]string{"2.0.0 three", newPassword}))
		kept()
	})

	It("stops following a range until a deploy is forced", func() {
		addon := env.Addon("web", first)
		addon.Spec.Source.Version = "1.x"
		env.Create(addon)
		env.AwaitReady(addon)
		env.Registry.Push(first.At("1.1.0"))
		command("reconcile", addon).OK()
		Expect(addon.Status.History[0]).To(And(HaveField("Changed", "the chart"), HaveField("ChangedBy", "")))

		command("rollback", addon, "--yes").OK()
		env.Registry.Push(first.At("1.2.0"))
		command("reconcile", addon).OK()
		Expect(addon.Status.ChartVersion).To(Equal("1.0.0"))
		Expect(command("reconcile", addon, "--render", "--yes")).To(failsWith("add --force"))

		command("reconcile", addon, "--force").OK()
		Expect(addon.Status.ChartVersion).To(Equal("1.2.0"))
		Expect(harness.Condition(addon, v1alpha1.ConditionHeld)).To(BeNil())
	})

	It("ends a stuck upgrade, and deploys nothing when the spec is then reverted", func() {
		addon := env.Deploy("web", first)
		good, generated := addon.Spec.Source.DeepCopy(), keyOfSecret("made-up")
		env.Upgrade(addon, first.At("2.0.0").HookJob("check", "post-upgrade", sandbox.PodFails))
		env.AwaitReason(addon, v1alpha1.ReasonHookFailed)
		Expect(command("rollback", addon, "--to=1", "--yes")).To(failsWith("never deployed in full"))
		command("rollback", addon, "--yes").OK()
		expectHeldAt(addon, 0)

		By("asking for no edit while one is refused")
		env.Create(ref(configMap("theirs", "")))
		env.Upgrade(addon, first.At("3.0.0").Template("theirs", configMap("theirs", "1")))
		env.AwaitReason(addon, v1alpha1.ReasonPreexistingObjects)
		Expect(harness.Condition(addon, v1alpha1.ConditionHeld).Message).To(HaveSuffix("that is not deployed yet"))

		mark := env.AwaitIdle()
		env.Edit(addon, func() { addon.Spec.Source = good })
		env.AwaitReady(addon)
		Expect(harness.Condition(addon, v1alpha1.ConditionHeld)).To(BeNil())
		Expect(appWrites(mark)).To(BeEmpty())
		Expect(keyOfSecret("made-up")).To(Equal(generated))
	})

	It("restores a render that is too large for its record, and deletes that with the Addon", func() {
		large := first.Template("large",
			`{apiVersion: v1, kind: ConfigMap, metadata: {name: large}, data: {a: "{{ randAlphaNum 40000 }}"} }`)
		addon := env.Deploy("web", large)
		before := harness.Get[corev1.ConfigMap](env, "large").Data
		upgrade(addon, large.At("2.0.0"))
		command("rollback", addon, "--yes", "--diff=false").OK()
		Expect(harness.Get[corev1.ConfigMap](env, "large").Data).To(Equal(before))
		uninstall(addon)
		for _, secret := range env.List("v1", "Secret", client.InNamespace(harness.OperatorNamespace)) {
			Expect(secret.GetName()).NotTo(ContainSubstring(env.Namespace))
		}
	})

	It("takes nothing from a Helm record that the target namespace's admin has edited", func() {
		addon := deployPlatform(first)
		upgrade(addon, first.At("2.0.0"))
		upgrade(addon, first.At("3.0.0"))
		record := func(revision int) *corev1.Secret {
			return harness.Get[corev1.Secret](env, fmt.Sprintf("sh.helm.release.v1.%s.v%d", addon.Name, revision))
		}
		oldest := record(1)
		sealed := oldest.Data[sealedKey]
		for _, forged := range [][]byte{record(2).Data[sealedKey], nil} {
			env.Edit(oldest, func() { oldest.Data[sealedKey] = forged })
			Expect(command("rollback", addon, "--to=0", "--yes")).To(failsWith("someone has changed or removed it"))
		}
		env.Edit(oldest, func() { oldest.Data = record(2).Data; oldest.Data[sealedKey] = sealed })
		command("rollback", addon, "--to=0", "--yes").OK()
		Expect(textOfVersioned()).To(HavePrefix("1.0.0"))
	})

	It("is refused for a chart that a later SourcePolicy would not let in, and is withdrawn", func() {
		addon := env.Deploy("web", harness.NewChart("unsigned", "1.0.0").Template("versioned", versioned))
		unsigned := addon.Spec.Source.URL
		upgrade(addon, first.At("2.0.0"))
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		Expect(err).NotTo(HaveOccurred())
		public, err := x509.MarshalPKIXPublicKey(key.Public())
		Expect(err).NotTo(HaveOccurred())
		env.Apply(fmt.Sprintf(`{apiVersion: capstan.dev/v1alpha1, kind: SourcePolicy, metadata: {name: signed},
			spec: {match: [%q], verify: {keys: [%q]}}}`,
			unsigned, pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public})))

		Expect(command("rollback", addon, "--yes", asTenant())).
			To(failsWith("VerificationFailed: not rolled back to sequence 0"))
		Expect(addon.Annotations).NotTo(HaveKey(v1alpha1.AnnotationRollback))
		env.AwaitReady(addon)
		Expect(outcomes(addon)).To(HaveLen(2))
		Expect(strings.Fields(textOfVersioned())).To(Equal([]string{"2.0.0"}))
	})
})
