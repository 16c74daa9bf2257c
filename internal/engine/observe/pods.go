package observe

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"capstan.dev/capstan/internal/health"
	"capstan.dev/capstan/internal/kube"
	"capstan.dev/capstan/internal/object"
)

// Diagnose adds to each ailing workload that Describe shows what is wrong with one of its pods, which a workload's
// own status never says. It costs two requests for each. What the client cannot read is left out.
func (o Observation) Diagnose(ctx context.Context, client *kube.Client) {
	for i, a := range o.Ailing[:min(len(o.Ailing), shown)] {
		if _, workload := object.PodTemplatePath(a.GroupKind()); !workload {
			continue
		}
		pods := podsOf(ctx, client, a)
		if n := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return health.Trouble(&pod) != "" }); n >= 0 {
			o.Ailing[i].Message += fmt.Sprintf("; Pod %s: %s", pods[n].Name, health.Trouble(&pods[n]))
		}
	}
}

// podsOf returns the pods of a workload that has a selector.
func podsOf(ctx context.Context, client *kube.Client, workload Ailment) []corev1.Pod {
	live, err := client.Get(ctx, workload.Ref, workload.Version)
	if live == nil || err != nil {
		return nil
	}
	content, _, _ := unstructured.NestedMap(live.Object, "spec", "selector")
	selector := &metav1.LabelSelector{}
	if runtime.DefaultUnstructuredConverter.FromUnstructured(content, selector) != nil || selector.Size() == 0 {
		return nil
	}
	pods, _ := client.Pods(ctx, workload.Namespace, selector) // There are none after an error.
	return pods
}
