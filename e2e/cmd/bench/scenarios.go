package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/e2e/internal/harness"
	"capstan.dev/capstan/e2e/internal/sandbox"
	"capstan.dev/capstan/e2e/internal/upstream"
)

var scenarioNames = []string{"fleet", "scale", "queue", "hostile", "platform", "stack"}

// repeats is how often a trial makes a step that is brief and leaves the cluster as it found it.
const repeats = 3

// releases creates the trial's namespaces, and names its releases.
func (s *stand) releases() []release {
	namespace := func(i int) string { return fmt.Sprint("tenant-", i%s.subject.Namespaces) }
	s.each(s.subject.Namespaces, func(i int) error {
		return s.Client.Create(s.Ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace(i)}})
	})
	releases := make([]release, s.subject.Size)
	for i := range releases {
		releases[i] = release{Namespace: namespace(i), Name: fmt.Sprint("app-", i)}
	}
	return releases
}

// verify expects the cluster to hold the chart's four objects for each release, with this message.
func (s *stand) verify(releases []release, message string) {
	for _, kind := range []schema.GroupVersionKind{
		corev1.SchemeGroupVersion.WithKind("ServiceAccount"), corev1.SchemeGroupVersion.WithKind("ConfigMap"),
		corev1.SchemeGroupVersion.WithKind("Service"), appsv1.SchemeGroupVersion.WithKind("Deployment"),
	} {
		found := map[release]bool{}
		for _, u := range s.List(kind.GroupVersion().String(), kind.Kind, client.InNamespace("")) {
			has, _, _ := unstructured.NestedString(u.Object, "data", "message")
			found[client.ObjectKeyFromObject(&u)] = kind.Kind != "ConfigMap" || has == message
		}
		missing := slices.DeleteFunc(slices.Clone(releases), func(r release) bool { return found[r] })
		Expect(missing).To(BeEmpty(), "releases whose %s is absent or out of date", kind.Kind)
	}
}

func installAndUpgrade(s *stand) {
	system, releases := s.start(), s.releases()
	system.install(stepInstall, releases)
	s.verify(releases, firstMessage)
	system.upgrade(releases)
	s.verify(releases, secondMessage)
}

// installAtScale goes on, for Capstan in one namespace, to what it costs to have the Addons and do nothing.
func installAtScale(s *stand) {
	system, releases := s.start(), s.releases()
	system.install(stepInstall, releases)
	s.verify(releases, firstMessage)
	if s.subject.System != capstan || s.subject.Namespaces > 1 {
		return
	}
	s.idle(stepIdle, len(releases))
	for range repeats {
		s.restart(stepRestart, len(releases))
	}
	s.measure(stepClutter, func() {
		s.each(s.clutter, func(i int) error {
			r := release{Namespace: releases[0].Namespace, Name: fmt.Sprint("unrelated-", i)}
			if i%2 == 0 {
				return s.Client.Create(s.Ctx, configMapOf(r, filler))
			}
			return s.Client.Create(s.Ctx, recordOf(r, 1))
		})
	})
	for range repeats {
		s.restart(stepClutteredRestart, len(releases))
	}
}

// idle measures ten seconds for every 2,000 Addons.
func (s *stand) idle(step step, addons int) {
	s.measure(step, func() { time.Sleep(time.Duration(addons) * 5 * time.Millisecond) })
}

// changeAmongWaiting changes one Addon, first alone and then while more Addons wait than the operator has workers.
// Last it has its drift repaired.
func changeAmongWaiting(s *stand) {
	operator, releases := s.startCapstan(), s.releases()
	operator.install(stepInstallOne, releases)
	generation := int64(1)
	change := func(step step) {
		for range repeats {
			generation++
			message := fmt.Sprint("change ", generation)
			operator.change(step, releases, generation, message)
			s.verify(releases, message)
		}
	}
	change(stepChangeAlone)

	hooked := fleetChart().At("2.0.0").HookJob("{{ .Release.Name }}", "pre-install", sandbox.PodHangs)
	waiters := []controller{
		s.addonsOf(hooked),
		s.addonsOf(fleetChart(),
			fmt.Sprintf("values: {replicas: 1, podAnnotations: {%s: %s}}", sandbox.PodBehaviour, sandbox.PodHangs)),
	}
	waiting := s.track(addons, func(u *unstructured.Unstructured) bool {
		return u.GetName() != releases[0].Name && readiness(u)["reason"] == string(v1alpha1.ReasonProgressing)
	})
	defer waiting.stop()
	s.each(s.waiting, func(i int) error {
		waiting := release{Namespace: releases[0].Namespace, Name: fmt.Sprint("waiting-", i)}
		return s.Client.Create(s.Ctx, waiters[i%2].object(waiting))
	})
	waiting.await(s.waiting)
	change(stepChangeCrowded)
	for i := range repeats {
		s.repairDrift(releases[0], fmt.Sprint("drift ", i))
	}
	count, _ := waiting.progress()
	Expect(count).To(Equal(s.waiting), "Addons that are still waiting")
}

// repairDrift measures from an edit of a release's ConfigMap until it is as it was.
func (s *stand) repairDrift(r release, message string) {
	before := harness.Get[corev1.ConfigMap](s.Env, r.String())
	repaired := s.track(corev1.SchemeGroupVersion.WithResource("configmaps"), func(u *unstructured.Unstructured) bool {
		has, _, _ := unstructured.NestedString(u.Object, "data", "message")
		return u.GetUID() == before.UID && u.GetResourceVersion() != before.ResourceVersion && has == before.Data["message"]
	})
	defer repaired.stop()
	s.measure(stepRepair, func() {
		s.Patch(before.DeepCopy(), fmt.Sprintf("data: {message: %s}", message))
		repaired.await(1)
	})
}

// The stack is a large real chart, with CRDs and hooks.
const (
	stackChart     = "kube-prometheus-stack"
	stackNamespace = "monitoring"
)

func stack() upstream.Chart {
	return upstream.Charts[slices.IndexFunc(upstream.Charts, func(c upstream.Chart) bool { return c.Name == stackChart })]
}

// stackWithCapstan deploys the stack as the platform's, because a tenant may not create CRDs.
func stackWithCapstan(s *stand) {
	addon := s.Addon(harness.OperatorNamespace+"/stack", nil, "targetNamespace: "+stackNamespace)
	addon.Spec.Source = new(stack().Source)
	manifest, err := yaml.Marshal(addon)
	must(err)
	s.renderStack(harness.Binary(), "render", "-f", s.File("stack.yaml", string(manifest)), "--mirror="+s.mirror)

	s.Operator.Options.Mirror = s.mirror
	s.startCapstan()
	s.Create(s.Ref("v1", "Namespace", stackNamespace))
	ready := s.track(addons, readyAt(1))
	defer ready.stop()
	s.measure(stepInstallStack, func() {
		s.Create(addon)
		ready.await(1)
	})
	s.verifyStack()
}

func stackWithHelm(s *stand) {
	archive := stack().In(s.mirror)
	_, err := os.Stat(archive)
	must(err)
	s.renderStack(s.helm, "template", "stack", archive, "--namespace="+stackNamespace, "--include-crds")

	s.Create(s.Ref("v1", "Namespace", stackNamespace))
	helmCLI{s, archive}.install(stepInstallStack, []release{{Namespace: stackNamespace, Name: "stack"}})
	s.verifyStack()
}

func (s *stand) renderStack(program string, args ...string) {
	for range repeats {
		var result harness.Result
		s.measure(stepRenderStack, func() { result = harness.Exec(s.Command(program, args...)) })
		for _, kind := range []string{"CustomResourceDefinition", "Prometheus", "Job"} {
			Expect(strings.Contains(result.OK(), "\nkind: "+kind+"\n")).To(BeTrue(), "the render has a %s", kind)
		}
	}
}

func (s *stand) verifyStack() {
	Expect(s.List("monitoring.coreos.com/v1", "Prometheus", client.InNamespace(stackNamespace))).To(HaveLen(1))
	var deployments appsv1.DeploymentList
	must(s.Client.List(s.Ctx, &deployments, client.InNamespace(stackNamespace)))
	Expect(deployments.Items).To(HaveEach(HaveField("Status.AvailableReplicas", BeEquivalentTo(1))))
}
