package health_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/e2e/internal/harness"
)

const (
	monitoring    = v1alpha1.KeyMonitoring
	prometheusAPI = "monitoring.coreos.com/v1"
	victoriaAPI   = "operator.victoriametrics.com/v1beta1"
)

// monitoringSpec has each provider deploy one server, named store, into a namespace of its own. Neither
// monitors the operator, so all scrapes and rules are those of a spec's Addons.
func monitoringSpec(provider string) string {
	GinkgoHelper()
	server := func(apiVersion, kind string) string {
		return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: store}, spec: {}}", apiVersion, kind)
	}
	return fmt.Sprintf(`provider: %s, swap: {batchSize: 1, retire: %[1]s}, providerSettings: {`+
		`prometheus: {config: {namespace: %[2]s, operator: {monitor: false}}, components: {stack: %[3]s}}, `+
		`victoria-metrics: {config: {namespace: %[2]s-vm, operator: {monitor: false}}, `+
		`components: {operator: %[4]s, stack: %[5]s}}}`,
		provider, env.Namespace, from("prometheus", server(prometheusAPI, "Prometheus")),
		from("empty"), from("victoria", server(victoriaAPI, "VMSingle")))
}

func deployScraped(name string, spec ...string) *v1alpha1.Addon {
	GinkgoHelper()
	request := "integrations: {monitoring: {metrics: {app: {service: " + name + ", port: http}}}}"
	return env.Deploy(name, harness.AppChart("1.0.0"), append(spec, request)...)
}

var _ = Describe("A swap of Monitoring", func() {
	BeforeEach(func() {
		serve(prometheusAPI, "Prometheus", "PodMonitor", "PrometheusRule")
		serve(victoriaAPI, "VMSingle", "VMPodScrape", "VMRule")
	})

	It("moves no Addon to a provider that installs and does not work", func() {
		env.StandInForControllers("VMSingle", "VMPodScrape")
		capability := declare(monitoring, monitoringSpec("victoria-metrics"))
		web, server := deployScraped("web"), env.Ref(prometheusAPI, "Prometheus", "store")
		awaitHealth(web, monitoring, v1alpha1.HealthHealthy)

		mark := env.AwaitIdle()
		set(capability, "provider: prometheus")
		awaitUnready(capability, "/store (no controller has reported on it)")
		env.SetStatus(server, "conditions: ["+harness.StatusCondition("Available", "False", "NoPodReady", "no volume")+"]")
		awaitUnready(capability, "Available=False, NoPodReady: no volume")
		Expect(capability.CommonStatus().Swap).To(HaveField("Phase", v1alpha1.SwapInstalling))
		Expect(env.OperatorWrites(mark).Resource("podmonitors", "vmpodscrapes")).To(BeEmpty())

		By("going on once it works, although its operator says nothing of a PodMonitor")
		env.Approve(server)
		env.AwaitReady(capability)
		Expect(env.Live(web)()).To(HaveField("Status.Integrations", HaveKeyWithValue(monitoring,
			And(HaveField("Provider", "prometheus"), HaveField("Health", v1alpha1.HealthUnconfirmed)))))
	})

	It("holds a batch until the controller confirms it, and halts at a failure or after the timeout", func() {
		env.StandInForControllers("Prometheus")
		capability := declare(monitoring, monitoringSpec("prometheus"))
		first, second, third := deployScraped("a"), deployScraped("b"), deployScraped("c")
		env.Patch(second, "spec: {lifecycle: {timeout: 2s}}")
		env.AwaitReady(second)
		server := env.Ref(victoriaAPI, "VMSingle", env.Namespace+"-vm/store")

		set(capability, "provider: victoria-metrics")
		env.SetStatus(server, "updateStatus: failed, reason: no disk")
		awaitUnready(capability, "/store (failed: no disk)")
		env.Approve(server)

		awaitUnready(capability, "/a (its integration is not confirmed yet)")
		env.AwaitReady(first)
		Expect(objectsOf(second, victoriaAPI, "VMPodScrape")).To(BeEmpty())

		env.SetStatus(objectOf(first, victoriaAPI, "VMPodScrape"), "updateStatus: failed, reason: bad relabeling")
		Expect(env.AwaitReason(capability, v1alpha1.ReasonSwapHalted)).To(ContainSubstring("failed: bad relabeling"))
		env.Approve(objectOf(first, victoriaAPI, "VMPodScrape"))

		awaitUnready(capability, "/b: no controller has confirmed its integration within 2s")
		Expect(harness.Condition(capability, v1alpha1.ConditionStalled)).To(
			HaveField("Reason", BeEquivalentTo(v1alpha1.ReasonSwapHalted)))
		env.AwaitReady(second)
		Expect(objectsOf(third, victoriaAPI, "VMPodScrape")).To(BeEmpty())

		By("holding across a restart, and going on by itself")
		env.Operator.Restart()
		env.Approve(objectOf(second, victoriaAPI, "VMPodScrape"))
		awaitUnready(capability, "/c (its integration is not confirmed yet)")
		env.Approve(objectOf(third, victoriaAPI, "VMPodScrape"))
		env.AwaitReady(capability)
		Expect(capability.CommonStatus().Provider).To(Equal("victoria-metrics"))
	})

	It("does not wait for a controller that is External", func() {
		capability := declare(monitoring, "provider: prometheus, management: External, swap: {retire: prometheus}")
		web := deployScraped("web")
		set(capability, "provider: victoria-metrics")
		env.AwaitReady(capability)
		Expect(env.Live(web)()).To(HaveField("Status.Integrations", HaveKeyWithValue(monitoring,
			And(HaveField("Provider", "victoria-metrics"), HaveField("Health", v1alpha1.HealthUnconfirmed)))))
	})

	It("judges by a provider's rule as the watch brings each object, and reads none, after a restart either", func() {
		declare(monitoring, "provider: victoria-metrics, management: External")
		web := deployScraped("web")
		scrape := objectOf(web, victoriaAPI, "VMPodScrape")

		mark := env.AwaitIdle()
		env.Operator.Restart()
		env.SetStatus(scrape, "updateStatus: failed, reason: bad relabeling")
		awaitHealth(web, monitoring, v1alpha1.HealthFailed)
		env.Approve(scrape)
		awaitHealth(web, monitoring, v1alpha1.HealthHealthy)
		Expect(env.OperatorRequests(mark).Resource("vmpodscrapes").Verb("get")).To(BeEmpty())
	})

	It("takes a definition that only adds rules, and deploys nothing for it", func() {
		definition := harness.Get[v1alpha1.CapabilityProvider](env, "monitoring.prometheus")
		rules := definition.Spec.Files["health.cue"]
		restore := func() { env.Edit(definition, func() { definition.Spec.Files["health.cue"] = rules }) }
		DeferCleanup(restore)
		env.Edit(definition, func() { delete(definition.Spec.Files, "health.cue") })
		env.AwaitReady(definition)
		capability := declare(monitoring, monitoringSpec("prometheus"))
		web, server := deployScraped("web"), env.Ref(prometheusAPI, "Prometheus", "store")
		env.SetStatus(server, "conditions: ["+harness.StatusCondition("Available", "False", "NoPodReady", "down")+"]")

		mark := env.AwaitIdle()
		env.AwaitReady(capability)
		restore()
		awaitUnready(capability, "NoPodReady: down")
		env.Approve(server)
		env.AwaitReady(capability, web)
		Expect(capability.CommonStatus().Swap).To(BeNil())
		Expect(deployWrites(mark)).To(BeEmpty())
	})
})

var _ = It("SingleSignOn is not Ready while Keycloak's realm is not available", func() {
	serve("v1.edp.epam.com/v1", "KeycloakClient", "KeycloakClientScope", "KeycloakRealmIdentityProvider")
	serve("v1.edp.epam.com/v1alpha1", "ClusterKeycloak", "ClusterKeycloakRealm")
	env.StandInForControllers("ClusterKeycloak", "ClusterKeycloakRealm", "KeycloakClientScope")
	capability := declare(v1alpha1.KeySSO, fmt.Sprintf("provider: keycloak, host: sso.example.com, providerSettings: "+
		"{keycloak: {config: {namespace: %s}, components: {server: %s, operator: %[2]s}}}", env.Namespace, from("empty")))
	env.AwaitReady(capability)

	realm := env.Ref("v1.edp.epam.com/v1alpha1", "ClusterKeycloakRealm", "capstan")
	env.SetStatus(realm, "available: false, value: the server answered 500")
	awaitUnready(capability, "ClusterKeycloakRealm capstan (the server answered 500)")
	env.Approve(realm)
	env.AwaitReady(capability)

	set(capability, "providerSettings: {keycloak: {config: {database: {host: db, secretName: lost}}}}")
	Expect(env.AwaitReason(capability, v1alpha1.ReasonSwapBlocked)).To(
		HavePrefix("spec.providerSettings.keycloak.config.database.secretName: Secret capstan-system/lost does not exist"))
})
