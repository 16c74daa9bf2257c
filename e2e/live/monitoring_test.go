package live_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/e2e/internal/harness"
)

// leanStack leaves a stack its operator, scraper, store, rule evaluator and Alertmanager.
const leanStack = `{config: {grafana: {expose: false}}, components: {stack: {values: {
	grafana: {enabled: false}, kubeStateMetrics: {enabled: false}, kube-state-metrics: {enabled: false},
	nodeExporter: {enabled: false}, prometheus-node-exporter: {enabled: false}, defaultRules: {create: false},
	kubelet: {enabled: false}, kubeApiServer: {enabled: false}, coreDns: {enabled: false}}}}}`

// scraperVersion is the Prometheus that conda-forge has, so that specs which only need scrapes need no build of it.
const scraperVersion = "v2.34.0"

// declareMonitoring brings up prometheusStack with only its operator and Prometheus, until the container ends.
func declareMonitoring() {
	GinkgoHelper()
	need(scraper)
	declareBase()
	settings := strings.Replace(leanStack, "values: {", `values: {
		alertmanager: {enabled: false}, prometheus: {prometheusSpec: {image: {tag: `+scraperVersion+`}}},
		prometheusOperator: {admissionWebhooks: {certManager: {enabled: true}, patch: {enabled: false}}},`, 1)
	monitoring := &v1alpha1.Monitoring{}
	env.Keep(func() {
		declare(monitoring,
			"{provider: prometheus, scrapeInterval: 10s, providerSettings: {prometheus: "+oneLine(settings)+"}}")
	})
	DeferCleanup(remove, monitoring)
	env.AwaitReady(monitoring)
}

var _ = Describe("Monitoring", Ordered, Label("monitoring"), func() {
	var (
		monitoring       = &v1alpha1.Monitoring{}
		app              *v1alpha1.Addon
		url, ofApp       string
		reader, stranger relay
	)

	BeforeAll(func() {
		need(prometheus, victoriaMetrics)
		declareBase()
		readers := env.NewNamespace()
		declare(monitoring, fmt.Sprintf(`{provider: prometheus, scrapeInterval: 10s, storage: {size: 1Gi},
			allowQuery: {namespaces: [%s]}, providerSettings: {prometheus: %[2]s, victoria-metrics: %[2]s}}`,
			readers, leanStack))

		ofApp = fmt.Sprintf(`{namespace=%q, job="podinfo/app"}`, env.Namespace)
		app, url = deployPodinfo(fmt.Sprintf(`
			integrations:
			  monitoring:
			    metrics: {app: {service: podinfo, port: http}}
			    alerts:
			      teapot:
			        expr: 'http_requests_total%s and on (status) http_requests_total{status="418"}'
			        severity: Critical
			        summary: "100%% {{ tea }}"
		`, ofApp))
		Expect(newBrowser().get(url + "/status/418")).Error().To(MatchError(ContainSubstring("answered 418")))
		reader = deployRelay(readers, "reader",
			"{monitoring: {query: true}, network: {ingress: {test: "+fromTheTest("reader")+"}}}")
		stranger = deployRelay(env.NewNamespace(), "stranger", "{}")
		env.AwaitReady(monitoring)
	})

	AfterAll(func() {
		if monitoring.UID != "" {
			remove(env.Ref(v1alpha1.GroupVersion.String(), "Addon", "podinfo"))
			remove(env.Ref(v1alpha1.GroupVersion.String(), "Addon", reader.namespace+"/reader"), monitoring)
		}
	})

	expectWorking := func(s stack) {
		GinkgoHelper()
		By("querying podinfo's series")
		Eventually(s.labelSets).WithArguments("http_requests_total" + ofApp).
			Should(ContainElement(ContainSubstring("status:418")))

		By("awaiting its alert")
		Eventually(s.alerts).Should(ContainElement(SatisfyAll(
			HaveField("Labels", HaveKeyWithValue("alertname", "teapot")),
			HaveField("Labels", HaveKeyWithValue("severity", "critical")),
			HaveField("Labels", HaveKeyWithValue("addon", env.Namespace+"/podinfo")),
			HaveField("Annotations", HaveKeyWithValue("summary", "100% {{ tea }}")),
		)))

		By("finding the other providers' components scraped, and no target down")
		Eventually(s.labelSets).WithArguments(`count by (job) (up{namespace=~"traefik|cert-manager"} == 1)`).
			Should(HaveLen(4))
		Eventually(s.labelSets).WithArguments("up == 0").Should(BeEmpty())
	}

	expectGuarded := func(s stack) {
		GinkgoHelper()
		needEnforcement()
		Eventually(reader.call).WithArguments(s.queryURL() + "/api/v1/query?query=up").Should(Equal(answered))
		stranger.expectBlocked(s.queryURL() + "/api/v1/query?query=up")
	}

	swap := func(from, to stack) {
		GinkgoHelper()
		before, err := from.labelSets(ofApp)
		Expect(err).NotTo(HaveOccurred())
		Expect(before).To(ContainElement(ContainSubstring("le:")))
		requests, samples, began := startLoad(url+"/version", 20), watch("go_goroutines"+ofApp), time.Now()

		env.Patch(monitoring, "spec: {provider: "+to.provider+"}")
		env.AwaitReady(monitoring)
		ended := time.Now()
		Expect(monitoring.Status.Provider).To(Equal(to.provider))
		Eventually(samples.newest).Should(BeTemporally(">", ended))

		gap, labelSets := samples.end()
		AddReportEntry("Swap", fmt.Sprintf("to %s in %s, with at most %s between two samples",
			to.provider, ended.Sub(began).Round(time.Second), gap.Round(100*time.Millisecond)))
		Expect(requests.end()).To(BeEmpty())
		Expect(gap).To(BeNumerically("<=", 30*time.Second))
		Expect(labelSets).To(HaveLen(1))
		after, err := to.labelSets(ofApp)
		Expect(err).NotTo(HaveOccurred())
		Expect(lost(before, after)).To(BeEmpty())

		env.Refresh(app)
		Expect(app.Generation).To(BeEquivalentTo(1))
		Eventually(env.Pods).WithArguments(from.namespace, client.MatchingLabels{}).Should(BeEmpty())
	}

	It("under Prometheus has podinfo's series, and fires its alert", func() { expectWorking(prometheusStack) })
	It("under Prometheus answers only those who may query", func() { expectGuarded(prometheusStack) })

	It("swaps to VictoriaMetrics under load, and loses no request and no series", func() {
		swap(prometheusStack, victoriaStack)
	})
	It("under VictoriaMetrics has podinfo's series, and fires its alert", func() { expectWorking(victoriaStack) })
	It("under VictoriaMetrics answers only those who may query", func() { expectGuarded(victoriaStack) })

	It("moves no Addon to a Prometheus that has no volume", func() {
		setPrometheus := func(provider, values string) {
			env.Patch(monitoring, fmt.Sprintf(
				"spec: {provider: %s, providerSettings: {prometheus: {components: {stack: {values: {prometheus: %s}}}}}}",
				provider, values))
		}
		env.Apply(`
			apiVersion: storage.k8s.io/v1
			kind: StorageClass
			metadata: {name: barren}
			provisioner: example.com/nobody
		`)
		setPrometheus("prometheus", `{prometheusSpec: {storageSpec: {volumeClaimTemplate: {
			metadata: {name: barren}, spec: {storageClassName: barren}}}}}`)

		// All else of the stack works, so only what Prometheus's operator says can hold the swap.
		Eventually(prometheusStack.alerts).Should(BeEmpty())
		Eventually(env.Pods).WithArguments("monitoring", client.MatchingLabels{"app.kubernetes.io/name": "prometheus"}).
			Should(ConsistOf(HaveField("Status.Phase", corev1.PodPending)))
		env.Await(monitoring, "say what it waits for", func() bool {
			ready := harness.Condition(monitoring, v1alpha1.ConditionReady)
			return strings.Contains(ready.Message, "Prometheus monitoring/prometheus-prometheus")
		})
		AddReportEntry("Status", harness.Condition(monitoring, v1alpha1.ConditionReady).Message)
		Consistently(env.Live(monitoring), 30*time.Second, time.Second).Should(SatisfyAll(
			HaveField("Status.Swap.Phase", v1alpha1.SwapInstalling), HaveField("Status.Swap.Moved", BeZero())))
		Expect(env.List("monitoring.coreos.com/v1", "PodMonitor")).To(BeEmpty())
		Expect(victoriaStack.query("go_goroutines" + ofApp + "[30s]")).To(HaveLen(1))

		By("undoing the swap")
		setPrometheus("victoria-metrics", "null")
		env.AwaitReady(monitoring)
	})

	It("swaps back to Prometheus under load, and loses no request and no series", func() {
		swap(victoriaStack, prometheusStack)
		expectWorking(prometheusStack)
	})
})

var ownSeries = regexp.MustCompile(`__name__:(scrape_|ALERTS)`)

// lost returns the series that one store had and the next lacks. Those about scrapes and alerts are each stack's own.
func lost(before, after []string) []string {
	return slices.DeleteFunc(before, func(labelSet string) bool {
		return slices.Contains(after, labelSet) || ownSeries.MatchString(labelSet)
	})
}
