package health

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func TestTrouble(t *testing.T) {
	const crashing = "{name: app, state: {waiting: {reason: CrashLoopBackOff, message: secret}}"
	for text, want := range map[string]string{
		"status: {}": "",
		"status: {containerStatuses: [{name: app, state: {waiting: {reason: ContainerCreating}}}]}":                 "",
		"status: {containerStatuses: [{name: app, state: {running: {}}}]}":                                          "",
		`status: {conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}`:                      "Unschedulable",
		"status: {containerStatuses: [" + crashing + "}]}":                                                          "container app is in CrashLoopBackOff",
		`{metadata: {deletionTimestamp: "2026-01-02T03:04:05Z"}, status: {containerStatuses: [` + crashing + "}]}}": "",
		"status: {containerStatuses: [" + crashing + ", lastState: {terminated: {reason: OOMKilled}}}]}":            "container app is in CrashLoopBackOff, after running out of memory",
		`status:
  initContainerStatuses: [{name: setup, state: {waiting: {reason: ImagePullBackOff}}}]
  containerStatuses: [{name: app, state: {waiting: {reason: PodInitializing}}}]`: "container setup is in ImagePullBackOff",
	} {
		pod := &corev1.Pod{}
		if err := yaml.UnmarshalStrict([]byte(text), pod); err != nil {
			t.Fatal(err)
		}
		if got := Trouble(pod); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}
