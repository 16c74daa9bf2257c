package health_test

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/e2e/internal/harness"
	"capstan.dev/capstan/e2e/internal/sandbox"
	"capstan.dev/capstan/internal/cluster/kube"
	"capstan.dev/capstan/internal/cluster/record"
	"capstan.dev/capstan/internal/model"
)

const (
	gatewayAPI = "gateway.networking.k8s.io/v1"
	routing    = v1alpha1.KeyRouting
)

var (
	accepted   = harness.StatusCondition("Accepted", "True", "Accepted", "")
	programmed = harness.StatusCondition("Programmed", "True", "Programmed", "")
)

func routed(name, more string) string {
	return fmt.Sprintf("integrations: {routing: {routes: {web: {service: %s, port: http}}, %s}}", name, more)
}

// routingSpec chooses Traefik, and has each provider run in a namespace that is named after it and the spec's.
func routingSpec(gateway string) string {
	GinkgoHelper()
	crds := from("crds", `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding,
  metadata: {name: safe-upgrades}, spec: {policyName: safe-upgrades, validationActions: [Deny]}}`)
	return fmt.Sprintf(`provider: traefik, domain: apps.example.com, gateways: {public: {%s}}, providerSettings: {`+
		`traefik: {config: {namespace: traefik-%[2]s}, components: {gateway-api: %[3]s, gateway-public: %[4]s}}, `+
		`envoy-gateway: {config: {namespace: envoy-gateway-%[2]s}, `+
		`components: {gateway-api: %[3]s, crds: %[4]s, controller: %[4]s}}}`, gateway, env.Namespace, crds, from("empty"))
}

func gatewayOf(provider string) *unstructured.Unstructured {
	return env.Ref(gatewayAPI, "Gateway", provider+"-"+env.Namespace+"/public")
}

func tlsSecret(name, data string) {
	GinkgoHelper()
	env.Apply(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: %s}, stringData: {%s}}",
		name, platform, data))
}

var _ = Describe("Routing", func() {
	BeforeEach(func() {
		env.LoadCRDs("gateway-api")
		serve("gateway.envoyproxy.io/v1alpha1", "EnvoyProxy")
	})

	It("blocks a misspelt Secret before any write, and goes on once there is one with its keys", func() {
		env.StandInForControllers("GatewayClass", "Gateway", "HTTPRoute")
		tlsSecret("wildcard", "tls.crt: a, tls.key: b")
		capability := declare(routing, routingSpec("tls: {secretName: wildcard}"))
		web := env.Deploy("web", harness.AppChart("1.0.0"), routed("web", ""))
		awaitHealth(web, routing, v1alpha1.HealthHealthy)
		env.AwaitReady(capability)

		const missing = "spec.gateways.public.tls.secretName: Secret capstan-system/wildcart does not exist"
		mark := env.AwaitIdle()
		file := env.File("routing.yaml", manifestOf(routing, routingSpec("tls: {secretName: wildcart}")))
		Expect(env.Capstan("plan", "-f", file)).To(And(
			HaveField("Code", 2), HaveField("Stdout", And(ContainSubstring("routing.yaml:1:"), ContainSubstring(missing)))))
		Expect(env.Capstan("install", "--yes", "-f", file)).To(And(
			HaveField("Code", 1), HaveField("Stderr", ContainSubstring(missing))))
		Expect(env.Live(capability)()).To(HaveField("Generation", int64(1)))

		set(capability, "gateways: {public: {tls: {secretName: wildcart}}}")
		Expect(env.AwaitReason(capability, v1alpha1.ReasonSwapBlocked)).To(ContainSubstring(missing))
		tlsSecret("wildcart", "tls.crt: a")
		awaitUnready(capability, "Secret capstan-system/wildcart has no value for tls.key")
		Expect(deployWrites(mark)).To(BeEmpty())
		env.AwaitReady(web)

		tlsSecret("wildcart", "tls.crt: a, tls.key: b")
		env.AwaitReady(capability)
		Expect(env.Live(gatewayOf("traefik"))()).To(HaveField("Object", WithTransform(
			func(content map[string]any) string { return fmt.Sprint(content["spec"]) }, ContainSubstring("wildcart"))))
	})

	It("installs nothing at first while a Secret is missing", func() {
		env.StandInForControllers("GatewayClass", "Gateway", "HTTPRoute")
		mark := time.Now()
		capability := declare(routing, routingSpec("tls: {secretName: late}"))
		Expect(env.AwaitReason(capability, v1alpha1.ReasonValuesFailed)).To(ContainSubstring("late does not exist"))
		Expect(deployWrites(mark).Except("routings")).To(BeEmpty())
		tlsSecret("late", "tls.crt: a, tls.key: b")
		env.AwaitReady(capability)
	})

	It("is Ready when its Gateway is, and only warns of one that lacks an address", func() {
		env.StandInForControllers("GatewayClass")
		capability, gateway := declare(routing, routingSpec("")), gatewayOf("traefik")
		awaitUnready(capability, "/public (no controller has reported on it)")

		unassigned := harness.StatusCondition("Programmed", "False", "AddressNotAssigned", "no address")
		env.SetStatus(gateway, "conditions: ["+accepted+", "+unassigned+"]")
		env.AwaitReady(capability)
		Eventually(env.Live(capability)).Should(HaveField("Status.Warnings",
			ContainElement(ContainSubstring("gateway public of traefik has no address"))))

		env.SetStatus(gateway, "addresses: [{value: 192.0.2.7}], conditions: ["+accepted+", "+programmed+"]")
		Eventually(env.Live(capability)).Should(And(HaveField("Status.Warnings", BeEmpty()), HaveField("Status.Addresses",
			ConsistOf(v1alpha1.GatewayAddress{Provider: "traefik", Gateway: "public", Address: "192.0.2.7"}))))
		Expect(env.Capstan("status").OK()).To(MatchRegexp(`public +traefik +192.0.2.7`))

		By("expecting no address of a ClusterIP Service")
		env.Patch(capability, "spec: {gateways: {public: {service: {type: ClusterIP}}}}")
		env.SetStatus(gateway, "addresses: [], conditions: ["+accepted+", "+unassigned+"]")
		Eventually(env.Live(capability)).
			Should(And(HaveField("Status.Addresses", BeEmpty()), HaveField("Status.Warnings", BeEmpty())))

		mark := env.AwaitIdle()
		invalid := harness.StatusCondition("Programmed", "False", "Invalid", "the port is taken")
		env.SetStatus(gateway, "conditions: ["+accepted+", "+invalid+"]")
		awaitUnready(capability, "Programmed=False, Invalid: the port is taken")
		env.Approve(gateway)
		env.AwaitReady(capability)
		Expect(deployWrites(mark)).To(BeEmpty())
	})

	Describe("of an Addon", func() {
		refusal := harness.RouteStatus(harness.StatusCondition("Accepted", "False", "NotAllowed", "no hunter2-hunter2"))
		BeforeEach(func() {
			env.AwaitReady(declare(routing, "provider: traefik, management: External, domain: apps.example.com"))
			env.Apply("{apiVersion: v1, kind: Secret, metadata: {name: v}, stringData: {values.yaml: 'a: hunter2-hunter2'}}")
		})
		deploy := func(request string) (*v1alpha1.Addon, *unstructured.Unstructured) {
			GinkgoHelper()
			addon := env.Deploy("web", harness.AppChart("1.0.0"), routed("web", request),
				"lifecycle: {onFailure: Rollback}", "valuesFrom: [{kind: Secret, name: v}]")
			Expect(addon.Status.Integrations).To(HaveKeyWithValue(routing, v1alpha1.IntegrationStatus{
				Provider: "traefik", State: v1alpha1.IntegrationApplied, Health: v1alpha1.HealthUnconfirmed,
			}))
			return addon, objectOf(addon, gatewayAPI, "HTTPRoute")
		}

		It("fails in the gateway's words, masked, and is never rolled back or deployed again for that", func() {
			addon, route := deploy("")
			mark := env.AwaitIdle()
			env.SetStatus(route, refusal)
			Expect(env.AwaitReason(addon, v1alpha1.ReasonIntegrationFailed)).To(
				HaveSuffix(route.GetName() + " (Accepted=False, NotAllowed: no ***)"))
			Expect(addon.Status.Integrations[routing]).To(And(HaveField("State", v1alpha1.IntegrationApplied),
				HaveField("Health", v1alpha1.HealthFailed), HaveField("Message", ContainSubstring("no ***"))))
			Expect(env.Capstan("status", "web", "-n", env.Namespace).OK()).To(MatchRegexp(`routing +traefik +Applied +Failed `))
			Expect(deployWrites(mark)).To(BeEmpty())

			env.Upgrade(addon, harness.AppChart("1.1.0"))
			env.AwaitReason(addon, v1alpha1.ReasonIntegrationFailed)
			Expect(addon.Status.History).To(And(HaveLen(2), HaveEach(HaveField("Outcome", v1alpha1.OutcomeDeployed))))

			env.Approve(route)
			env.AwaitReady(addon)
			Expect(addon.Status.Integrations[routing]).To(And(
				HaveField("Health", v1alpha1.HealthHealthy), HaveField("Message", "")))
		})

		It("waits while the gateway's verdict is for an older generation, and reads nothing at rest", func() {
			addon, route := deploy("")
			env.Approve(route)
			awaitHealth(addon, routing, v1alpha1.HealthHealthy)
			env.Patch(addon, "spec: {integrations: {routing: {routes: {web: {paths: [/api]}}}}}")
			awaitUnready(addon, "its controller has not seen its latest change")
			Expect(addon.Status.Integrations[routing].Health).To(Equal(v1alpha1.HealthProgressing))
			env.Approve(route)
			env.AwaitReady(addon)

			mark := env.AwaitIdle()
			env.Patch(addon, "metadata: {annotations: {"+v1alpha1.AnnotationReconcileRequestedAt+": now}}")
			env.Await(addon, "be reconciled", func() bool { return addon.Status.LastHandledReconcileAt == "now" })
			Expect(env.OperatorRequests(mark).Resource("httproutes")).To(BeEmpty())

			mark = env.AwaitIdle()
			env.Operator.Restart()
			Consistently(env.OperatorWrites).WithArguments(mark).Should(BeEmpty())
			Expect(env.OperatorRequests(mark).Resource("httproutes").Verb("get")).To(BeEmpty())
		})

		It("is judged for an Addon whose record does not say who made it, as that of 0.1 does not", func() {
			addon, route := deploy("")
			env.AwaitIdle()
			env.Operator.Stop()
			cluster, err := kube.Connect(env.Sandbox.Config)
			Expect(err).NotTo(HaveOccurred())
			records := record.NewStore(cluster, platform)
			stored, err := records.Get(env.Ctx, model.KeyOf(addon))
			Expect(err).NotTo(HaveOccurred())
			Expect(stored.Deployed.Origins).NotTo(BeEmpty())
			stored.Deployed.Origins = nil
			Expect(records.Save(env.Ctx, stored)).To(Succeed())

			env.Operator.Start()
			env.SetStatus(route, refusal)
			awaitHealth(addon, routing, v1alpha1.HealthFailed)
		})

		It("is only a warning if it is optional", func() {
			addon, route := deploy("optional: true")
			env.SetStatus(route, refusal)
			awaitHealth(addon, routing, v1alpha1.HealthFailed)
			Expect(harness.Condition(addon, v1alpha1.ConditionReady).Reason).To(BeEquivalentTo(v1alpha1.ReasonReady))
			Expect(addon.Status.Warnings).To(ConsistOf(MatchRegexp(`^routing: the integration has failed: .*no \*\*\*`)))
		})
	})

	It("names who has no route on the new gateway before it advises moving DNS, and gives the addresses", func() {
		env.StandInForControllers("GatewayClass", "HTTPRoute")
		capability := declare(routing, routingSpec(""))
		env.Approve(gatewayOf("traefik"))
		web := env.Deploy("web", harness.AppChart("1.0.0"), routed("web", ""))
		oldRoute := objectOf(web, gatewayAPI, "HTTPRoute")
		asleep := env.Deploy("asleep", harness.AppChart("1.0.0"), routed("asleep", ""))
		undone := env.Deploy("undone", harness.AppChart("1.0.0"), routed("undone", ""))
		env.Patch(asleep, "spec: {suspend: true}")
		env.Patch(undone, fmt.Sprintf(
			"spec: {lifecycle: {onFailure: Rollback, timeout: 2s}, values: {podAnnotations: {%s: %s}}}",
			sandbox.PodBehaviour, sandbox.PodHangs))
		env.AwaitReason(undone, v1alpha1.ReasonRolledBack)

		set(capability, "provider: envoy-gateway")
		env.SetStatus(gatewayOf("envoy-gateway"),
			"addresses: [{type: Hostname, value: lb.example.com}], conditions: ["+accepted+", "+programmed+"]")
		advice := func() string { return env.AwaitReason(capability, v1alpha1.ReasonAwaitingRetirement) }
		Eventually(advice).Should(And(
			HavePrefix("leave DNS as it is"), Not(ContainSubstring("/web")),
			ContainSubstring("/asleep (suspended) has no route on envoy-gateway"),
			ContainSubstring("/undone (not Ready) has no route on envoy-gateway")))
		Eventually(env.Live(capability)).Should(HaveField("Status.Addresses", ConsistOf(
			v1alpha1.GatewayAddress{Provider: "traefik", Gateway: "public", Address: "192.0.2.1"},
			v1alpha1.GatewayAddress{Provider: "envoy-gateway", Gateway: "public", Address: "lb.example.com"})))

		env.Patch(asleep, "spec: {suspend: false}")
		env.Patch(undone, "spec: {lifecycle: null, values: null}")
		Eventually(advice).Should(Equal("both traefik and envoy-gateway serve every route; " +
			"point DNS at envoy-gateway (public is at lb.example.com), then set spec.swap.retire to traefik"))

		By("leaving the old gateway although it has begun to fail")
		env.SetStatus(oldRoute, harness.RouteStatus(harness.StatusCondition("Accepted", "False", "NoMatchingParent", "")))
		env.AwaitReason(web, v1alpha1.ReasonIntegrationFailed)
		Eventually(advice).Should(HavePrefix("only envoy-gateway serves every route; point DNS at"))
		set(capability, "swap: {retire: traefik}")
		env.AwaitReady(capability, web)
		Expect(capability.CommonStatus().Addresses).To(ConsistOf(HaveField("Provider", "envoy-gateway")))
	})
})
