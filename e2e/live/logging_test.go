package live_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/e2e/internal/harness"
)

// What the containers of two apps print, by their names. A # is the line's number.
var (
	counterLines = map[string]string{
		"plain": "line #",
		"json":  `{"level": "warn", "msg": "line #", "trace_id": "abc"}`,
		// An audit log may tell of something that happened long ago.
		"dated": `{"msg": "line #", "time": "2001-02-03T04:05:06Z"}`,
	}
	discreetLines = map[string]string{"heard": "line #", "hushed": "line #"}
)

var _ = Describe("Logging", Ordered, Label("logging"), func() {
	var (
		logging           = &v1alpha1.Logging{}
		services          twoServices
		counter, discreet corev1.Pod
		reader, stranger  relay
	)

	BeforeAll(func() {
		need(loki, victoriaLogs)
		declareBase()
		readers := env.NewNamespace()
		// The chart names its reloader by a digest, which only the published image has.
		env.Keep(func() {
			declare(logging, fmt.Sprintf(`{provider: loki, storage: {size: 1Gi}, allowQuery: {namespaces: [%s]},
				providerSettings: {loki: {components: {collector: {values: {configReloader: {image: {tag: v0.93.1}}}}}}}}`,
				readers))
		})
		DeferCleanup(remove, logging)
		env.AwaitReady(logging)

		services = deployTwoServices()
		counter = deployCounter("counter", "{}", counterLines)
		reader = deployRelay(readers, "reader",
			"{logging: {query: true}, network: {ingress: {test: "+fromTheTest("reader")+"}}}")
		stranger = deployRelay(env.NewNamespace(), "stranger", "{}")
	})

	// expectAllLines returns how many lines each of the counter's containers has printed so far.
	expectAllLines := func(s logStore) (printed int) {
		GinkgoHelper()
		for container := range counterLines {
			printed = awaitLines(s, counter, container)
		}
		return printed
	}

	expectParsed := func(s logStore) {
		GinkgoHelper()
		backend := env.Pods("orders", nil)[0]
		Eventually(s.entries).WithArguments(origin{"orders", backend.Name, "podinfo"}).
			Should(ContainElement(Satisfy(func(e logEntry) bool {
				return e.fields["level"] == "info" && e.fields[s.app] == "backend-podinfo"
			})))
	}

	expectGuarded := func(s logStore) {
		GinkgoHelper()
		needEnforcement()
		Eventually(reader.call).WithArguments(s.queryURL() + "/metrics").Should(Equal(answered))
		stranger.expectBlocked(s.queryURL() + "/metrics")
	}

	swap := func(from, to logStore) {
		GinkgoHelper()
		before, requests, began := expectAllLines(from), services.startLoad(), time.Now()
		env.Patch(logging, "spec: {provider: "+to.provider+"}")
		env.AwaitReady(logging)
		took := time.Since(began).Round(time.Second)
		Expect(logging.Status.Provider).To(Equal(to.provider))
		Eventually(env.Pods).WithArguments(from.provider, client.MatchingLabels{}).Should(BeEmpty())

		AddReportEntry("Swap", fmt.Sprintf(
			"to %s in %s; each container's first %d lines were in %s, and its first %d in %[1]s",
			to.provider, took, before, from.provider, expectAllLines(to)))
		Expect(requests.end()).To(BeEmpty())
		services.expectUnedited()
	}

	It("under Loki has every line of an app", func() { expectAllLines(lokiStore) })
	It("under Loki parses the backend's JSON", func() { expectParsed(lokiStore) })
	It("under Loki answers only those who may query", func() { expectGuarded(lokiStore) })

	It("under Loki has no line of an excluded container, once the collector has been told", func() {
		discreet = deployDiscreet("discreet")
		began, first := time.Now(), discreet
		Eventually(func() []logEntry {
			env.Delete(&discreet)
			env.AwaitGone(&discreet)
			discreet = awaitCounter("discreet")
			return hushedLines(lokiStore, discreet)
		}).Should(BeEmpty())
		AddReportEntry("Excluded", fmt.Sprintf("none of a pod that started %s after the first, of which %d lines were kept",
			discreet.CreationTimestamp.Sub(began).Round(time.Second), len(linesOf(lokiStore, first, "hushed"))))
	})

	It("swaps to VictoriaLogs under load, and loses no request and no line", func() {
		Expect(hushedLines(lokiStore, discreet)).To(BeEmpty())
		swap(lokiStore, victoriaLogsStore)
		Expect(hushedLines(victoriaLogsStore, discreet)).To(BeEmpty())
	})
	It("under VictoriaLogs parses the backend's JSON", func() { expectParsed(victoriaLogsStore) })
	It("under VictoriaLogs answers only those who may query", func() { expectGuarded(victoriaLogsStore) })

	It("under VictoriaLogs lets no pod write to the store through the collector", func() {
		pods := env.Pods("victoria-logs", client.MatchingLabels{"app.kubernetes.io/name": "victoria-logs-collector"})
		collector := "http://" + pods[0].Status.PodIP + ":9429"
		Eventually(stranger.call).WithArguments(collector + "/health").Should(Equal(answered))
		Expect(stranger.call(collector + "/insert/ready")).To(Equal("400 Bad Request"))
	})

	It("under VictoriaLogs, with markPods, has not even the first line of an excluded container", func() {
		env.Patch(logging,
			"spec: {providerSettings: {loki: {config: {markPods: true}}, victoria-logs: {config: {markPods: true}}}}")
		env.AwaitReady(logging)
		discreet = deployDiscreet("second")
		Expect(hushedLines(victoriaLogsStore, discreet)).To(BeEmpty())
	})

	It("swaps back to Loki under load, and loses no request and no line", func() {
		swap(victoriaLogsStore, lokiStore)
		Expect(hushedLines(lokiStore, discreet)).To(BeEmpty())
		expectParsed(lokiStore)
	})

	It("under Loki, with markPods, has not even the first line of an excluded container", func() {
		Expect(hushedLines(lokiStore, deployDiscreet("third"))).To(BeEmpty())
	})
})

// deployCounter deploys an Addon with this request for logging, whose containers print numbered lines, and returns its
// pod.
func deployCounter(name, request string, lines map[string]string) corev1.Pod {
	GinkgoHelper()
	var containers []corev1.Container
	for _, container := range slices.Sorted(maps.Keys(lines)) {
		containers = append(containers,
			corev1.Container{Name: container, Image: env.Images.Sample, Args: []string{"count", lines[container]}})
	}
	list, err := json.Marshal(containers)
	Expect(err).NotTo(HaveOccurred())
	env.Deploy(name, harness.NewChart(name, "1.0.0").Template("counter", fmt.Sprintf(`
		apiVersion: apps/v1
		kind: Deployment
		metadata: {name: %s}
		spec:
		  selector: {matchLabels: {app: %[1]s}}
		  template:
		    metadata: {labels: {app: %[1]s}}
		    spec: {containers: %s}
	`, name, list)), "integrations: {logging: "+request+"}")
	return awaitCounter(name)
}

func deployDiscreet(name string) corev1.Pod {
	GinkgoHelper()
	return deployCounter(name, "{excludeContainers: [hushed]}", discreetLines)
}

func awaitCounter(name string) corev1.Pod {
	GinkgoHelper()
	pods := func() []corev1.Pod { return env.Pods(env.Namespace, client.MatchingLabels{"app": name}) }
	Eventually(pods).Should(ConsistOf(HaveField("Status.Phase", corev1.PodRunning)))
	return pods()[0]
}

var lineNumber = regexp.MustCompile(`line (\d+)`)

// awaitLines waits until a store has every line that a container has printed so far, and returns how many that is.
func awaitLines(s logStore, pod corev1.Pod, container string) (printed int) {
	GinkgoHelper()
	Eventually(func() (int, error) {
		log, err := env.ContainerLogs(pod, container)
		printed = len(lineNumber.FindAllString(log, -1))
		return printed, err
	}).Should(BeNumerically(">", 0))

	Eventually(func() (missing int, err error) {
		entries, err := s.entries(origin{pod.Namespace, pod.Name, container})
		found := map[int]bool{}
		for _, e := range entries {
			if match := lineNumber.FindStringSubmatch(e.text); match != nil {
				if n, err := strconv.Atoi(match[1]); err == nil && n <= printed {
					found[n] = true
				}
			}
		}
		return printed - len(found), err
	}).Should(BeZero(), "%s lacks some of the %d lines of %s", s.provider, printed, container)
	return printed
}

// hushedLines returns what a store has of an excluded container, once it has the lines of the one beside it. It asks
// for those twice, so that the collector has had time for both.
func hushedLines(s logStore, pod corev1.Pod) []logEntry {
	GinkgoHelper()
	first := awaitLines(s, pod, "heard")
	Eventually(awaitLines).WithArguments(s, pod, "heard").Should(BeNumerically(">", first+25))
	return linesOf(s, pod, "hushed")
}

func linesOf(s logStore, pod corev1.Pod, container string) []logEntry {
	GinkgoHelper()
	entries, err := s.entries(origin{pod.Namespace, pod.Name, container})
	Expect(err).NotTo(HaveOccurred())
	return entries
}
