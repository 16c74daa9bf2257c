package live_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"capstan.dev/capstan/apis/v1alpha1"
)

// mesh is a provider of ServiceMesh, and what its programs do differently from the other's.
type mesh struct {
	provider, namespace string
	program             program
	// tunnel is the port at which a call between two of its pods arrives.
	tunnel uint16
	// refusal is what a relay says of a call that the callee's proxy refuses.
	refusal string
}

var (
	linkerdMesh = mesh{"linkerd", "linkerd", linkerd, 4143, "403 Forbidden"}
	ambientMesh = mesh{"istio", "istio-system", istioAmbient, 15008, unreachable}
)

// meshedServices is two-services.yaml in a real mesh, under default deny and a load.
type meshedServices struct {
	twoServices
	capability *v1alpha1.ServiceMesh
	requests   *load
}

var _ = Describe("two-services.yaml", Ordered, ContinueOnFailure, Label("mesh"), func() {
	s := &meshedServices{capability: &v1alpha1.ServiceMesh{}}

	BeforeAll(func() {
		first := linkerdMesh
		if slices.Contains(CurrentSpecReport().Labels(), ambientMesh.provider) {
			first = ambientMesh
		}
		s.deploy(first)
	})

	for i, m := range []mesh{linkerdMesh, ambientMesh} {
		Context("under "+m.provider, Label(m.provider), func() {
			BeforeEach(func() {
				s.swapTo(m)
				s.requests = s.startLoad()
			})
			AfterEach(func() {
				if s.requests != nil {
					Expect(s.requests.end()).To(BeEmpty())
				}
				s.requests = nil
			})

			It("encrypts the calls between the apps", func() { s.expectEncrypted(m) })
			It("refuses a stranger inside the mesh, and one outside it", func() { s.expectStrangersRefused(m) })
			It("is scraped, and so is the mesh", func() { expectScraped(m) })
			It("has a neighbour whose probes, hooks and test pass", expectLifecycleWorks)
		})

		other := []mesh{ambientMesh, linkerdMesh}[i]
		It(fmt.Sprintf("goes from %s to %s, and loses no request", m.provider, other.provider), Label("mesh-swap"), func() {
			need(other.program)
			s.swapTo(m)
			s.expectLosslessSwap(m, other)
		})
	}
})

func (s *meshedServices) deploy(m mesh) {
	GinkgoHelper()
	if !env.OnRealNode() {
		Skip("THIS HAS NOT RUN, because it needs the bridge of the sandbox's node")
	}
	need(m.program)
	declareMonitoring()
	env.Keep(func() {
		declare(s.capability, `
			provider: `+m.provider+`
			drain: 10s
			swap: {allowPlaintext: true}
			providerSettings: {istio: `+ambientSettings()+`}
		`)
	})
	DeferCleanup(remove, s.capability)
	env.AwaitReady(s.capability)
	s.twoServices = deployTwoServices()
	denyByDefault(s.frontend.Namespace)
	denyByDefault(s.backend.Namespace)
}

func denyByDefault(namespace string) {
	GinkgoHelper()
	env.Apply(`
		apiVersion: networking.k8s.io/v1
		kind: NetworkPolicy
		metadata: {name: deny-all, namespace: ` + namespace + `}
		spec: {podSelector: {}, policyTypes: [Ingress, Egress]}
	`)
}

// swapTo returns once the apps are in this mesh alone, and their old pods have gone.
func (s *meshedServices) swapTo(m mesh) {
	GinkgoHelper()
	need(m.program)
	env.Patch(s.capability, "spec: {provider: "+m.provider+"}")
	env.AwaitReady(s.capability)
	Expect(s.capability.Status.Provider).To(Equal(m.provider))
	s.expectUnedited()
	for _, namespace := range []string{s.frontend.Namespace, s.backend.Namespace} {
		Eventually(env.Pods).WithArguments(namespace, client.MatchingLabels{}).Should(HaveLen(1))
	}
}

func (s *meshedServices) expectLosslessSwap(from, to mesh) {
	GinkgoHelper()
	requests, began := s.startLoad(), time.Now()
	env.Patch(s.capability, "spec: {provider: "+to.provider+"}")
	var phases []string
	var last v1alpha1.SwapPhase
	env.Await(s.capability, "end its swap", func() bool {
		if swap := s.capability.Status.Swap; swap != nil && swap.Phase != last {
			last, phases = swap.Phase, append(phases, fmt.Sprintf("%s at %s", swap.Phase, time.Now().Format(time.TimeOnly)))
		}
		return s.capability.Status.Provider == to.provider && s.capability.Status.Swap == nil
	})
	AddReportEntry("Swap", fmt.Sprintf("to %s in %s: %s",
		to.provider, time.Since(began).Round(time.Second), strings.Join(phases, ", ")))

	s.swapTo(to)
	Eventually(env.Pods).WithArguments(from.namespace, client.MatchingLabels{}).Should(BeEmpty())
	s.expectEncrypted(to)
	Expect(requests.end()).To(BeEmpty())
}

func expectScraped(m mesh) {
	GinkgoHelper()
	for _, namespace := range []string{"shop", "orders"} {
		pod := onlyPod(namespace)
		Eventually(prometheusStack.labelSets).WithArguments(fmt.Sprintf(`up{pod=%q} == 1`, pod.Name)).Should(HaveLen(1))
	}
	ofMesh := fmt.Sprintf(`up{namespace=%q}`, m.namespace)
	Eventually(prometheusStack.labelSets).WithArguments(ofMesh + " == 1").ShouldNot(BeEmpty())
	Eventually(prometheusStack.labelSets).WithArguments(ofMesh + " == 0").Should(BeEmpty())
}

func onlyPod(namespace string) corev1.Pod {
	GinkgoHelper()
	pods := env.Pods(namespace, nil)
	Expect(pods).To(HaveLen(1))
	return pods[0]
}

// expectLifecycleWorks deploys what podinfo's chart lacks: probes that cross the network, and hooks and a test that
// call the app. Like podinfo's own tests, this one asks to stay out of any mesh.
func expectLifecycleWorks() {
	namespace := env.NewNamespace()
	denyByDefault(namespace)
	chart := sampleChart("serve", "hello").Template("checks", fmt.Sprintf(`
		apiVersion: batch/v1
		kind: Job
		metadata: {name: before, annotations: {helm.sh/hook: pre-install}}
		spec:
		  backoffLimit: 0
		  template: {spec: {restartPolicy: Never, containers: [{name: hook, image: %[1]q, args: [exit, "0", done]}]}}
		---
		apiVersion: batch/v1
		kind: Job
		metadata: {name: after, annotations: {helm.sh/hook: post-install}}
		spec: {backoffLimit: 0, template: {spec: %[2]s}}
		---
		apiVersion: v1
		kind: Pod
		metadata:
		  name: check
		  annotations: {helm.sh/hook: test, linkerd.io/inject: disabled, sidecar.istio.io/inject: "false"}
		spec: %[2]s
	`, env.Images.Sample, fmt.Sprintf(
		`{restartPolicy: Never, containers: [{name: check, image: %q, args: [expect, "http://web", hello]}]}`,
		env.Images.Sample)))
	addon := env.Deploy(namespace+"/web", chart, `
		integrations: {mesh: {}, network: {sameNamespace: Deny}}
		lifecycle: {postHooks: AfterReady, test: true}
		patches:
		- target: {kind: Deployment}
		  patch: |
		    spec:
		      template:
		        spec:
		          containers:
		          - name: main
		            startupProbe: {tcpSocket: {port: http}, periodSeconds: 2, failureThreshold: 30}
		            readinessProbe: {httpGet: {path: /ready, port: http}, periodSeconds: 2, timeoutSeconds: 5}
		            livenessProbe: {httpGet: {path: /live, port: http}, periodSeconds: 2, timeoutSeconds: 5}
	`)
	DeferCleanup(remove, addon)
	Expect(env.Capstan("test", "web", "-n", namespace).OK()).To(ContainSubstring("passed"))
	Expect(env.Pods(namespace, client.MatchingLabels{"app": "web"})).To(ConsistOf(
		HaveField("Status.ContainerStatuses", ConsistOf(And(HaveField("Ready", true), HaveField("RestartCount", BeZero()))))))
}
