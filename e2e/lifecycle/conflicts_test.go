package lifecycle_test

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/e2e/internal/harness"
)

// podSpecOf is a Deployment with no replicas, whose pods have this spec.
func podSpecOf(metadata, spec string) string {
	return document("apps/v1", "Deployment", metadata,
		"spec: {replicas: 0, selector: {matchLabels: {app: web}}, "+
			"template: {metadata: {labels: {app: web}}, spec: {"+spec+"}}}")
}

// editAs changes the object that a document names as kubectl patch does, merging lists by their keys.
func editAs(manager, document, patch string) {
	GinkgoHelper()
	merge := client.RawPatch(types.StrategicMergePatchType, harness.JSON(patch).Raw)
	Expect(env.Client.Patch(env.Ctx, ref(document), merge, client.FieldOwner(manager))).To(Succeed())
}

var _ = Describe("A field that the new spec forbids", func() {
	It("is cleared in place, whether it is a default or an edit", func() {
		db := func(name, spec string) string {
			return workload{"StatefulSet", name, name, "1", "replicas: 0, " + spec}.String()
		}
		web := func(spec string) string {
			return workload{"Deployment", "web", "web", "1", "replicas: 0, " + spec}.String()
		}
		addon := env.Deploy("web", chartOf(db("nulled", ""), db("plain", "updateStrategy: {}"), web(""),
			service("web", "type: LoadBalancer, externalTrafficPolicy: Local, ports: [{port: 80}]")))
		patchAs("user", service("web", ""),
			"spec: {loadBalancerSourceRanges: [127.0.0.0/8], publishNotReadyAddresses: true}")
		patchAs("user", web(""), "spec: {minReadySeconds: 1, strategy: {rollingUpdate: {maxSurge: 5}}}")
		intact := survivor(db("nulled", ""), db("plain", ""), web(""), service("web", ""))

		next := chartOf(db("nulled", "updateStrategy: {type: OnDelete, rollingUpdate: null}"),
			db("plain", "updateStrategy: {type: OnDelete}"),
			web("strategy: {type: Recreate}"), service("web", "type: ClusterIP, ports: [{port: 80}]"))
		Expect(plan(env.Addon("web", next), 1)).To(
			And(MatchRegexp(`- +rollingUpdate:`), Not(ContainSubstring("unverified"))))

		upgrade(addon, next)
		for _, name := range []string{"nulled", "plain"} {
			Expect(valueAt(db(name, ""), "/spec/updateStrategy")).To(Equal(map[string]any{"type": "OnDelete"}))
		}
		Expect(valueAt(web(""), "/spec")).To(And(
			HaveKeyWithValue("strategy", map[string]any{"type": "Recreate"}), HaveKey("minReadySeconds")))
		Expect(valueAt(service("web", ""), "/spec")).To(And(HaveKeyWithValue("type", "ClusterIP"),
			HaveKey("publishNotReadyAddresses"), Not(HaveKey("loadBalancerSourceRanges")), Not(
				HaveKey("healthCheckNodePort"))))
		intact()
	})

	It("is cleared from a custom object, which keeps all else that others set", func() {
		env.Apply(widgetsWith(`properties: {size: {type: string}, a: {type: string}, id: {type: string},
			min: {type: integer}, max: {type: integer}, z: {type: string}},
			x-kubernetes-validations: [{rule: "self.size == 'auto' || !has(self.min) && !has(self.max)"},
			{rule: "!has(oldSelf.id) || has(self.id)"}]`))
		addon := deployPlatform(chartOf(widget("v1", "w", "size: auto")))
		patchAs("controller", widget("v1", "w", ""), "spec: {a: kept, id: kept, min: 1, max: 2, z: kept}")
		upgrade(addon, chartOf(widget("v1", "w", "size: fixed")))
		Expect(valueAt(widget("v1", "w", ""), "/spec")).To(
			Equal(map[string]any{"size": "fixed", "a": "kept", "id": "kept", "z": "kept"}))
	})

	It("is not made up by the server, as a null in place of a map or a list that the chart empties", func() {
		env.Apply(widgetsWith(`required: [limits],
			properties: {limits: {type: object, additionalProperties: {type: string}},
			zones: {type: array, x-kubernetes-list-type: set, items: {type: string}}}`))
		full := widget("v1", "w", "limits: {cpu: one}, zones: [a]")
		addon := deployPlatform(chartOf(full))
		intact := survivor(full)
		upgrade(addon, chartOf(widget("v1", "w", "limits: {}, zones: []")))
		Expect(valueAt(full, "/spec")).To(Equal(map[string]any{"limits": map[string]any{}, "zones": []any{}}))
		Expect(live(full).GetManagedFields()).To(ConsistOf(HaveField("Operation", BeEquivalentTo("Apply"))))
		intact()
	})

	It("is cleared from an object that Helm installed", func() {
		db := func(spec string) string {
			return workload{"StatefulSet", "db", "db", "1", "replicas: 0, " + spec}.String()
		}
		first := chartOf(db(""))
		env.Helm(3, "install", "web", first.Save(env.TempDir())).OK()
		addon := env.Deploy("web", first, "lifecycle: {initialDeploy: Installer}")
		upgrade(addon, chartOf(db("updateStrategy: {type: OnDelete}")))
		Expect(valueAt(db(""), "/spec/updateStrategy")).To(Equal(map[string]any{"type": "OnDelete"}))
	})

	It("stays if someone set it and it is under ignoreFields, and the upgrade is refused", func() {
		web := func(spec string) string {
			return workload{"Deployment", "web", "web", "1", "replicas: 0, " + spec}.String()
		}
		addon := env.Deploy("web", chartOf(web("")),
			"lifecycle: {rules: [{match: {}, ignoreFields: [/spec/strategy/rollingUpdate]}]}")
		upgrade(addon, chartOf(web("strategy: {type: Recreate}")))
		upgrade(addon, chartOf(web("")))
		patchAs("user", web(""), "spec: {strategy: {rollingUpdate: {maxSurge: 5}}}")
		mark := time.Now()
		env.Upgrade(addon, chartOf(web("strategy: {type: Recreate}")))
		Expect(env.AwaitReason(addon, v1alpha1.ReasonPlanFailed)).To(ContainSubstring("spec.strategy.rollingUpdate"))
		Expect(appWrites(mark)).To(BeEmpty())
	})
})

var _ = Describe("A ServiceAccount that a chart no longer names", func() {
	runningAs := func(name, account string) string {
		return podSpecOf(name, account+" containers: [{name: app, image: app}]")
	}
	accountsOf := func(name string) (accounts [2]string) {
		pod := harness.Get[appsv1.Deployment](env, name).Spec.Template.Spec
		return [2]string{pod.ServiceAccountName, pod.DeprecatedServiceAccount}
	}

	It("is not brought back by the field's other name, unless someone else has named it", func() {
		const accounts = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: %s}}"
		env.Apply(fmt.Sprintf(accounts+"\n---\n"+accounts, "a", "b"))
		addon := env.Deploy("web", chartOf(runningAs("named", "serviceAccountName: a,"),
			runningAs("older", "serviceAccount: a,"), runningAs("changed", "serviceAccount: a,"), runningAs("edited", "")))
		patchAs("user", runningAs("edited", ""), "spec: {template: {spec: {serviceAccountName: a}}}")

		upgrade(addon, chartOf(runningAs("named", ""), runningAs("older", ""),
			runningAs("changed", "serviceAccount: b,"), runningAs("edited", "hostname: other,")))
		Expect(accountsOf("named")).To(BeZero())
		Expect(accountsOf("older")).To(BeZero())
		Expect(accountsOf("changed")).To(HaveEach("b"))
		Expect(accountsOf("edited")).To(HaveEach("a"))
	})
})

var _ = Describe("An edit that cannot stand beside the chart's", func() {
	web := func(image string) string {
		return podSpecOf("web", fmt.Sprintf(`volumes: [{name: files, configMap: {name: files}}],
			containers: [{name: app, image: %s,
			env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}, {name: MODE, value: plain}],
			ports: [{name: http, containerPort: 80}], livenessProbe: {httpGet: {port: 80}},
			volumeMounts: [{name: files, mountPath: /files}]}]`, image))
	}
	const pod = "/spec/template/spec"
	inContainer := func(fields string) string {
		return "spec: {template: {spec: {containers: [{name: app, " + fields + "}]}}}"
	}
	const setEnv = "env: [{name: NODE, value: fixed, valueFrom: null}]"

	It("is undone as drift, and what else was added stays", func() {
		addon := env.Deploy("web",
			chartOf(web("one"), service("web", "type: NodePort, ports: [{name: http, port: 80}]")))
		editAs("user", web(""), inContainer("workingDir: /theirs, livenessProbe: {initialDelaySeconds: 7}"))
		wanted, ports := valueAt(web(""), pod), valueAt(service("web", ""), "/spec/ports")

		for _, edit := range []string{
			inContainer(setEnv),
			inContainer("env: [{name: MODE, value: null, valueFrom: {secretKeyRef: {name: a, key: b}}}]"),
			inContainer("livenessProbe: {httpGet: null, exec: {command: [ok]}}"),
			"spec: {template: {spec: {volumes: [{name: files, configMap: null, emptyDir: {}}]}}}",
			inContainer("ports: [{containerPort: 80, $patch: delete}, {name: http, containerPort: 8080}]"),
			inContainer(setEnv + ", livenessProbe: {httpGet: null, tcpSocket: {port: 80}}"),
		} {
			editAs("user", web(""), edit)
			Eventually(valueAt).WithArguments(web(""), pod).Should(Equal(wanted), edit)
		}
		patchAs("user", service("web", ""), "spec: {ports: [{name: http, port: 8080}]}")
		Eventually(valueAt).WithArguments(service("web", ""), "/spec/ports").Should(Equal(ports))
		Eventually(eventsOf).WithArguments(addon,
			v1alpha1.ReasonDriftRepaired).Should(ContainSubstring("was changed at"))

		mark := env.AwaitIdle()
		settle(addon)
		Expect(appWrites(mark)).To(BeEmpty())
		Expect(addon.Status.History).To(HaveLen(1))
	})

	It("is only reported under Report, and then gives way to an upgrade that replaces nothing", func() {
		addon := env.Deploy("web", chartOf(web("one")), "lifecycle: {drift: Report, update: ReplaceIfImmutable}")
		intact, variables := survivor(web("")), valueAt(web(""), pod+"/containers/0/env")
		mark := time.Now()
		editAs("user", web(""), inContainer(setEnv))
		Expect(awaitDrifted(addon, "env[0].value")).To(ContainSubstring("its drift strategy is Report"))
		Expect(appWrites(mark)).To(BeEmpty())

		upgrade(addon, chartOf(web("two")))
		Expect(valueAt(web(""), pod+"/containers/0/env")).To(Equal(variables))
		intact()
	})
})

var _ = It("An upgrade whose hook would delete what cannot be changed is refused, and told the way out", func() {
	objects := func(size string) *harness.Chart {
		claims := fmt.Sprintf("replicas: 0, volumeClaimTemplates: [{metadata: {name: data}, "+
			"spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: %s}}}}]", size)
		return chartOf(workload{"StatefulSet", "db", "db", "1", claims}.String(),
			pod(hook("make-way", "pre-upgrade"), "hang"))
	}
	addon := env.Deploy("web", objects("1Gi"))
	mark := time.Now()
	env.Upgrade(addon, objects("2Gi"))
	Expect(env.AwaitReason(addon, v1alpha1.ReasonPlanFailed)).To(
		And(ContainSubstring("pre-upgrade hook"), ContainSubstring("ReplaceIfImmutable")))
	Expect(appWrites(mark)).To(BeEmpty())

	env.Patch(addon, "spec: {lifecycle: {rules: [{match: {kind: StatefulSet}, update: ReplaceIfImmutable}]}}")
	db := workload{"StatefulSet", "db", "db", "1", ""}.String()
	env.AwaitExists(env.Ref("v1", "Pod", "make-way"))
	env.Delete(ref(db)) // As the hook would.
	env.SetPods("")
	env.AwaitReady(addon)
	Expect(valueAt(db, "/spec/volumeClaimTemplates/0/spec/resources/requests/storage")).To(Equal("2Gi"))
})
