package health

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Trouble says why a pod does not start, or returns "" if it may only need time. It gives Kubernetes' reasons and
// never its messages, which can quote the pod's secrets and change with every try.
func Trouble(pod *corev1.Pod) string {
	if pod.DeletionTimestamp != nil {
		return ""
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			return c.Reason
		}
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting := c.State.Waiting
		if waiting == nil || slices.Contains([]string{"", "ContainerCreating", "PodInitializing"}, waiting.Reason) {
			continue
		}
		trouble := "container " + c.Name + " is in " + waiting.Reason
		if last := c.LastTerminationState.Terminated; last != nil && last.Reason == "OOMKilled" {
			trouble += ", after running out of memory"
		}
		return trouble
	}
	return ""
}
