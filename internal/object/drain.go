package object

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const gracePeriodField = "terminationGracePeriodSeconds"

var maxUnavailablePath = []string{"spec", "strategy", "rollingUpdate", "maxUnavailable"}

// Drain keeps containers running for a time after their pod is told to stop. It is stored in Records.
type Drain struct {
	Seconds int64 `json:"seconds"`
	// Containers have no preStop of their own.
	Containers []string `json:"containers"`
	// MaxUnavailable is a Deployment's own, if it is replaced with 0 so that a rollout does not begin with the last pod.
	MaxUnavailable string `json:"maxUnavailable,omitempty"`
}

// AddTo gives the containers of a workload a preStop that sleeps, which needs no program in the image. The pod's grace
// period grows by as much, so that the app keeps the time that it had to shut down.
func (d Drain) AddTo(workload *unstructured.Unstructured) error {
	if d.MaxUnavailable != "" {
		if err := unstructured.SetNestedField(workload.Object, int64(0), maxUnavailablePath...); err != nil {
			return err
		}
	}
	pod, containers := d.find(workload)
	if len(containers) == 0 {
		return nil
	}
	for _, c := range containers {
		if err := unstructured.SetNestedField(c, d.Seconds, "lifecycle", "preStop", "sleep", "seconds"); err != nil {
			return err
		}
	}
	grace, set, err := unstructured.NestedInt64(pod, gracePeriodField)
	if !set {
		grace = corev1.DefaultTerminationGracePeriodSeconds
	}
	pod[gracePeriodField] = grace + d.Seconds
	return err
}

// RemoveFrom undoes AddTo, but leaves a default grace period spelled out.
func (d Drain) RemoveFrom(workload *unstructured.Unstructured) {
	// Setting a field fails only below something that is no object, and then AddTo has not set it either.
	if number, err := strconv.ParseInt(d.MaxUnavailable, 10, 32); err == nil {
		_ = unstructured.SetNestedField(workload.Object, number, maxUnavailablePath...)
	} else if d.MaxUnavailable != "" {
		_ = unstructured.SetNestedField(workload.Object, d.MaxUnavailable, maxUnavailablePath...)
	}
	pod, containers := d.find(workload)
	for _, c := range containers {
		unstructured.RemoveNestedField(c, "lifecycle", "preStop")
		if rest, _, _ := unstructured.NestedMap(c, "lifecycle"); len(rest) == 0 {
			delete(c, "lifecycle")
		}
	}
	if grace, _ := pod[gracePeriodField].(int64); len(containers) > 0 && grace >= d.Seconds {
		pod[gracePeriodField] = grace - d.Seconds
	}
}

// find returns a workload's pod spec and the containers to drain, both in place.
func (d Drain) find(workload *unstructured.Unstructured) (pod map[string]any, containers []map[string]any) {
	path, _ := PodTemplatePath(workload.GroupVersionKind().GroupKind())
	found, _, _ := unstructured.NestedFieldNoCopy(workload.Object, append(path, "spec")...)
	pod, _ = found.(map[string]any)
	all, _ := pod["containers"].([]any)
	for _, item := range all {
		c, _ := item.(map[string]any)
		if name, _ := c["name"].(string); slices.Contains(d.Containers, name) {
			containers = append(containers, c)
		}
	}
	return pod, containers
}
