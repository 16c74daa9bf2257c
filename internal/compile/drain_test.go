package compile_test

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"capstan.dev/capstan/internal/model"
)

const routed = "integrations: {routing: {routes: {web: {service: web, port: 80}}}}"

func draining(drain string) string {
	return capability("Routing", "provider: traefik, domain: a.test, drain: "+drain)
}

// workloadBehindService returns a chart's template with the Service web, and a workload of this kind and pod spec.
func workloadBehindService(apiVersion, kind, labels, pod string) string {
	return fmt.Sprintf(`
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {selector: {app: web}, ports: [{port: 80}]}
---
apiVersion: %s
kind: %s
metadata: {name: web}
spec: {selector: {matchLabels: {%s}}, template: {metadata: {labels: {%[3]s}}, spec: {%s}}}`,
		apiVersion, kind, labels, pod)
}

// deployed returns the workload web as the Bundle would deploy it.
func (f *fixture) deployed(b *model.Bundle) *unstructured.Unstructured {
	f.t.Helper()
	for _, item := range b.Items() {
		if ref := item.Ref(); ref.Name == "web" && ref.Kind != "Service" {
			final, err := b.Final(item.Object)
			f.must(err)
			return final
		}
	}
	f.t.Fatal("there is no workload")
	return nil
}

func podSpecOf(workload *unstructured.Unstructured) string {
	pod, _, _ := unstructured.NestedMap(workload.Object, "spec", "template", "spec")
	return strings.ReplaceAll(jsonOf(pod), `"`, "")
}

func TestDrainKeepsRoutedPodsServing(t *testing.T) {
	const (
		sleeps = "lifecycle:{preStop:{sleep:{seconds:45}}}"
		own    = "lifecycle: {preStop: {exec: {command: [quit]}}}"
		kept   = "lifecycle:{preStop:{exec:{command:[quit]}}}"
	)
	deployment := func(pod string) string { return workloadBehindService("apps/v1", "Deployment", "app: web", pod) }
	for name, c := range map[string]struct {
		template, want string
		warns          bool
	}{
		"every container but those that run first": {
			template: deployment("initContainers: [{name: i}], containers: [{name: a}, {name: b}]"),
			want: "{containers:[{" + sleeps + ",name:a},{" + sleeps + ",name:b}],initContainers:[{name:i}]," +
				"terminationGracePeriodSeconds:75}",
		},
		"a StatefulSet with a grace period": {
			template: workloadBehindService("apps/v1", "StatefulSet", "app: web",
				"terminationGracePeriodSeconds: 0, containers: [{name: a}]"),
			want: "{containers:[{" + sleeps + ",name:a}],terminationGracePeriodSeconds:45}",
		},
		"fields that the chart leaves null": {
			template: deployment("terminationGracePeriodSeconds: null, containers: [{name: a, lifecycle: null}]"),
			want:     "{containers:[{" + sleeps + ",name:a}],terminationGracePeriodSeconds:75}",
		},
		"a preStop of the chart's own": {
			template: deployment("containers: [{name: a, " + own + "}]"),
			want:     "{containers:[{" + kept + ",name:a}]}",
		},
		"a preStop on a sidecar alone": {
			template: deployment("containers: [{name: a}, {name: b, " + own + "}]"),
			want:     "{containers:[{" + sleeps + ",name:a},{" + kept + ",name:b}],terminationGracePeriodSeconds:75}",
		},
		"a postStart": {
			template: deployment("containers: [{name: a, lifecycle: {postStart: {sleep: {seconds: 1}}}}]"),
			want: "{containers:[{lifecycle:{postStart:{sleep:{seconds:1}},preStop:{sleep:{seconds:45}}},name:a}]," +
				"terminationGracePeriodSeconds:75}",
		},
		"pods that the route does not lead to": {
			template: workloadBehindService("apps/v1", "Deployment", "app: worker", "containers: [{name: a}]"),
			want:     "{containers:[{name:a}]}", warns: true,
		},
		"a Job with the Service's labels": {
			template: workloadBehindService("batch/v1", "Job", "app: web", "containers: [{name: a}]"),
			want:     "{containers:[{name:a}]}", warns: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, map[string]string{"templates/app.yaml": c.template})
			f.declare(draining("45s"))
			b := f.compile(fromMirror+routed, nil)
			if got := podSpecOf(f.deployed(b)); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
			if warns := strings.Contains(jsonOf(b.Warnings), "drain does not cover route web"); warns != c.warns {
				t.Errorf("the warnings are %q", b.Warnings)
			}
		})
	}
}

func TestDrainKeepsARolloutFromLeavingNoPodOrSaysSo(t *testing.T) {
	const (
		stopsFirst = "replicas: 1, strategy: {rollingUpdate: {maxUnavailable: 1}}"
		plain      = "containers: [{name: a}]"
		apart      = ", affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: a}]}}"
	)
	for _, c := range []struct {
		kind, spec, pod string
		surges, warns   bool
	}{
		{kind: "Deployment", spec: "replicas: 1", pod: plain},
		{kind: "Deployment", spec: "replicas: 2, strategy: {rollingUpdate: {maxUnavailable: 1}}", pod: plain},
		{kind: "Deployment", spec: "strategy: {rollingUpdate: {maxUnavailable: 1}}", pod: plain},
		{kind: "StatefulSet", spec: "replicas: 2", pod: plain},

		{"Deployment", stopsFirst, plain, true, false},
		{"Deployment", stopsFirst, "containers: [{name: a, lifecycle: {preStop: {sleep: {seconds: 1}}}}]", true, false},
		{"Deployment", "replicas: 2, strategy: {rollingUpdate: {maxUnavailable: 100%}}", plain, true, false},

		{"Deployment", "replicas: 1, strategy: {rollingUpdate: {maxUnavailable: 1, maxSurge: 0}}", plain, false, true},
		{"Deployment", "replicas: 1, strategy: {rollingUpdate: {maxUnavailable: 1, maxSurge: 0%}}", plain, false, true},
		{"Deployment", stopsFirst, plain + ", volumes: [{name: a, persistentVolumeClaim: {claimName: a}}]", false, true},
		{"Deployment", stopsFirst, plain + ", volumes: [{name: a, hostPath: {path: /a}}]", false, true},
		{"Deployment", stopsFirst, "containers: [{name: a, ports: [{containerPort: 80, hostPort: 80}]}]", false, true},
		{"Deployment", stopsFirst, plain + ", hostNetwork: true", false, true},
		{"Deployment", stopsFirst, plain + apart, false, true},
		{"Deployment", "replicas: 3, strategy: {type: Recreate}", plain, false, true},
		{"StatefulSet", "replicas: 1", plain, false, true},
	} {
		template := strings.Replace(workloadBehindService("apps/v1", c.kind, "app: web", c.pod),
			"template: {", c.spec+", template: {", 1)
		f := newFixture(t, map[string]string{"templates/app.yaml": template})
		f.declare(routing)
		own := strategyOf(f.deployed(f.compile(fromMirror+routed, nil)))
		f.declare(draining("5s"))
		b := f.compile(fromMirror+routed, nil)
		if strings.Contains(jsonOf(b.Warnings), c.kind+"/web stops its last pod") != c.warns {
			t.Errorf("%+v has the warnings %q", c, b.Warnings)
		}
		workload, want := f.deployed(b), own
		if c.surges {
			want = `{"rollingUpdate":{"maxUnavailable":0}}`
		}
		if got := strategyOf(workload); got != want {
			t.Errorf("%+v has the strategy %s", c, got)
		}
		if b.Pods[0].Drain.RemoveFrom(workload); strategyOf(workload) != own {
			t.Errorf("%+v has the strategy %s once the drain is taken out", c, strategyOf(workload))
		}
	}
}

func strategyOf(workload *unstructured.Unstructured) string {
	strategy, _, _ := unstructured.NestedMap(workload.Object, "spec", "strategy")
	return jsonOf(strategy)
}

func TestAMeshsDrainCoversThePodsThatServeInIt(t *testing.T) {
	const (
		meshed   = "integrations: {mesh: {}}"
		excluded = "integrations: {mesh: {exclude: {web: {workload: web}}}}"
		both     = "integrations: {mesh: {}, routing: {routes: {web: {service: web, port: 80}}}}"
	)
	for name, c := range map[string]struct {
		labels, integrations, ofMesh string
		want                         int64
	}{
		"one with no route":             {"app: web", meshed, "20s", 20},
		"none while it is not set":      {"app: web", meshed, "0s", 0},
		"none behind no Service":        {"app: worker", meshed, "20s", 0},
		"none that is excluded":         {"app: web", excluded, "20s", 0},
		"a routed one, if it is longer": {"app: web", both, "20s", 20},
		"and not if it is shorter":      {"app: web", both, "2s", 5},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, map[string]string{
				"templates/app.yaml": workloadBehindService("apps/v1", "Deployment", c.labels, "containers: [{name: a}]"),
			})
			f.declare(draining("5s"), capability("ServiceMesh", "provider: linkerd, drain: "+c.ofMesh))
			if b := f.compile(fromMirror+c.integrations, nil); b.Pods[0].Drain.Seconds != c.want {
				t.Errorf("got %s, want a drain of %d s", jsonOf(b.Pods), c.want)
			}
		})
	}
}

func TestDrainRollsOutWithoutARender(t *testing.T) {
	f := newFixture(t, nil)
	compileUnder := func(routing string, previous *model.Bundle) *model.Bundle {
		f.declare(routing)
		return f.compile(fromMirror+routed, previous)
	}
	unset := compileUnder(routing, nil)
	if strings.Contains(jsonOf(unset), "drain") {
		t.Errorf("a Bundle stores a drain that is unset, which changes its digest: %s", jsonOf(unset))
	}
	set := compileUnder(draining("5s"), unset)
	if set.ReleaseDigest() == unset.ReleaseDigest() || renderOf(set) != renderOf(unset) {
		t.Error("a drain must be deployed, and render nothing")
	}
	if zero := compileUnder(draining("0s"), set); zero.ReleaseDigest() != unset.ReleaseDigest() {
		t.Errorf("a drain of 0s differs from none: %s", jsonOf(zero.Pods))
	}
	f.declare(draining("5s"))
	if unrouted := f.compile(fromMirror, nil); len(unrouted.Pods) > 0 {
		t.Errorf("an Addon with no route has %s", jsonOf(unrouted.Pods))
	}
}

func TestDrainCanBeTakenOutOfAHelmRecord(t *testing.T) {
	f := newFixture(t, map[string]string{"templates/app.yaml": workloadBehindService("apps/v1", "Deployment", "app: web",
		`terminationGracePeriodSeconds: 10, containers: [{name: a}, {name: b, lifecycle: {preStop: {sleep: {seconds: 5}}}},
  {name: c, lifecycle: {postStart: {sleep: {seconds: 1}}}}]`)})
	f.declare(routing)
	want := podSpecOf(f.deployed(f.compile(fromMirror+routed, nil)))
	f.declare(draining("5s"))
	b := f.compile(fromMirror+routed, nil)
	workload := f.deployed(b)
	b.Pods[0].Drain.RemoveFrom(workload)
	if got := podSpecOf(workload); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestDrainLeavesOthersWorkloadsAloneAndSaysSo(t *testing.T) {
	for pod, warnings := range map[string]int{
		"containers: [{name: a}]": 1,
		"containers: [{name: a, lifecycle: {preStop: {sleep: {seconds: 5}}}}]": 0,
	} {
		f := newFixture(t, nil)
		f.declare(draining("5s"), workloadBehindService("apps/v1", "Deployment", "app: web", pod))
		if b := f.compile(routed, nil); len(b.Pods) > 0 || len(b.Warnings) != warnings {
			t.Errorf("%s gives %s and %q", pod, jsonOf(b.Pods), b.Warnings)
		}
	}
}
