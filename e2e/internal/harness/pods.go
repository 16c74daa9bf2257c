package harness

import (
	"fmt"
	"path"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"capstan.dev/capstan/e2e/internal/process"
	"capstan.dev/capstan/internal/cluster/operatorconfig"
)

// Pods returns the pods of a namespace that have these labels.
func (e *Env) Pods(namespace string, labels client.MatchingLabels) []corev1.Pod {
	GinkgoHelper()
	var list corev1.PodList
	must(e.Client.List(e.Ctx, &list, client.InNamespace(namespace), labels))
	return list.Items
}

// AwaitOperatorPods waits until the operator has exactly this many pods, all ready, and returns them.
func (e *Env) AwaitOperatorPods(replicas int) (pods []corev1.Pod) {
	GinkgoHelper()
	Eventually(func() bool {
		pods = e.operatorPods()
		return len(pods) == replicas && !slices.ContainsFunc(pods, notReady)
	}).Should(BeTrue(), e.podDiagnosis)
	return pods
}

func (e *Env) operatorPods() []corev1.Pod {
	GinkgoHelper()
	return e.Pods(OperatorNamespace, client.MatchingLabels{"app.kubernetes.io/name": operatorconfig.Name})
}

func notReady(pod corev1.Pod) bool {
	return pod.DeletionTimestamp != nil || !slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// Logs returns what the only container of a real pod has printed.
func (e *Env) Logs(pod corev1.Pod) (string, error) { return e.ContainerLogs(pod, "") }

// ContainerLogs is Logs for a pod with several containers.
func (e *Env) ContainerLogs(pod corev1.Pod, container string) (string, error) {
	text, err := e.core.Pods(pod.Namespace).GetLogs(pod.Name, &corev1.PodLogOptions{Container: container}).DoRaw(e.Ctx)
	return string(text), err
}

// Fetch sends a GET to a real pod through the API server, which works on any cluster. target is such as
// "services/web:http" or "pods/web-0:8080". urlPath may have a query.
func (e *Env) Fetch(namespace, target, urlPath string) (string, error) {
	body, err := e.core.RESTClient().Get().RequestURI(proxyPath(namespace, target) + urlPath).DoRaw(e.Ctx)
	return string(body), err
}

func proxyPath(namespace, target string) string {
	return path.Join("/api/v1/namespaces", namespace, target, "proxy")
}

// podDiagnosis gives the warnings of the operator's namespace and the newest one, and the end of the operator's logs.
func (e *Env) podDiagnosis() string {
	var b strings.Builder
	for _, namespace := range append([]string{OperatorNamespace}, last(e.namespaces, 1)...) {
		var events corev1.EventList
		must(e.Client.List(e.Ctx, &events, client.InNamespace(namespace), client.MatchingFields{"type": "Warning"}))
		for _, event := range events.Items {
			about := event.InvolvedObject
			fmt.Fprintf(&b, "%s %s/%s: %s: %s\n", about.Kind, namespace, about.Name, event.Reason, event.Message)
		}
	}
	for _, pod := range e.operatorPods() {
		log, err := e.Logs(pod)
		if err != nil {
			log = err.Error()
		}
		fmt.Fprintf(&b, "The end of the log of %s:\n%s\n", pod.Name, process.Tail(log, 30))
	}
	return b.String()
}
