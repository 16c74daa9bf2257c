package capabilities

import (
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/object"
)

// longestDrain is in seconds. Every rollout of an app waits for its drain.
const longestDrain = 3600

func (p *problems) drain(f field, drain v1alpha1.Duration) {
	p.duration(f, drain, 0)
	if parsed := durationOf(drain); parsed != nil && parsed.Seconds > longestDrain {
		p.invalid(f, "must be at most 1h; a caller needs only seconds to stop using a pod")
	}
}

// SwapDrain returns how long the pods that a swap of this capability replaces go on serving.
func SwapDrain(c v1alpha1.Capability) time.Duration {
	if mesh, ok := c.(*v1alpha1.ServiceMesh); ok && durationOf(mesh.Spec.Drain) != nil {
		return time.Duration(durationOf(mesh.Spec.Drain).Seconds) * time.Second
	}
	return 0
}

// Drains returns, by workload ID, what keeps the pods behind the Addon's routes, and those that serve in the mesh,
// serving after they are told to stop. The warnings name what it cannot reach, or cannot keep served.
func (b *Binding) Drains(app *App) (drains map[string]object.Drain, warnings []string) {
	// What is wrong with a request has been reported by Resolve.
	d := &drainer{resolver: &resolver{Binding: b, app: app}, drains: map[string]object.Drain{}}
	if b.admitted[v1alpha1.KeyRouting] {
		d.coverRoutes(durationOf(declared[*v1alpha1.Routing](b.platform, v1alpha1.KeyRouting).Spec.Drain))
	}
	if b.admitted[v1alpha1.KeyMesh] {
		d.coverMesh(durationOf(declared[*v1alpha1.ServiceMesh](b.platform, v1alpha1.KeyMesh).Spec.Drain))
	}
	return d.drains, d.warnings
}

type drainer struct {
	*resolver
	drains   map[string]object.Drain
	warnings []string
}

func (d *drainer) coverRoutes(drain *duration) {
	if drain == nil || drain.Seconds == 0 {
		return
	}
	for name, route := range sorted(d.requests.Routing.Routes) {
		behind := d.podsBehind("", v1alpha1.Target{Service: route.Service}).workloads
		behind = slices.DeleteFunc(behind, func(w *Workload) bool { return !w.serves() })
		if len(behind) == 0 {
			d.warnOfMissed(v1alpha1.KeyRouting, "route "+name, drain)
		}
		d.cover(v1alpha1.KeyRouting, "route "+name, behind, drain)
	}
}

func (d *drainer) coverMesh(drain *duration) {
	if drain == nil || drain.Seconds == 0 {
		return
	}
	excluded := d.excludedFromMesh("")
	for _, service := range d.app.services {
		behind := slices.DeleteFunc(slices.Clone(d.app.Workloads), func(w *Workload) bool {
			return excluded[w] || !w.serves() || !d.app.isBehind(w, service)
		})
		d.cover(v1alpha1.KeyMesh, "Service "+service.Name, behind, drain)
	}
}

// cover drains the workloads that serve one route or Service. Of two drains, a workload gets the longer.
func (d *drainer) cover(key, served string, behind []*Workload, drain *duration) {
	missed := false
	for _, w := range behind {
		switch {
		case !w.rendered:
			missed = missed || len(w.withoutPreStop) > 0
		case len(w.withoutPreStop) > 0 || w.needlesslyUnavailable != "":
			d.drains[w.ID] = object.Drain{
				Seconds:    max(int64(drain.Seconds), d.drains[w.ID].Seconds),
				Containers: w.withoutPreStop, MaxUnavailable: w.needlesslyUnavailable,
			}
		}
	}
	if len(behind) == 1 && behind[0].emptiesOnUpgrade && d.drains[behind[0].ID].MaxUnavailable == "" {
		d.warnings = append(d.warnings, fmt.Sprintf("%s: despite the platform's drain, %s loses requests at each "+
			"upgrade, because %s stops its last pod before a new one is ready; give it more replicas, or a rolling "+
			"update with a lower maxUnavailable", key, served, behind[0].ID))
	}
	if missed {
		d.warnOfMissed(key, served, drain)
	}
}

func (d *drainer) warnOfMissed(key, served string, drain *duration) {
	d.warnings = append(d.warnings, fmt.Sprintf("%s: the platform's drain does not cover %s, because this "+
		"Addon does not deploy its pods; give them a preStop that sleeps %s", key, served, drain.Text))
}

// serves reports whether a workload keeps pods running, and replaces them when it changes.
func (w *Workload) serves() bool {
	return !w.Hook && !object.RunsOnce(w.Ref.GroupKind()) && w.Kind != "CronJob" && w.Place() == nil
}

// emptiesOnUpgrade reports whether a workload's spec lets a rollout leave it with no pod. A count of replicas that it
// leaves out is taken to be an autoscaler's, and enough.
func emptiesOnUpgrade(workload *unstructured.Unstructured) bool {
	replicas, _, _ := unstructured.NestedInt64(workload.Object, "spec", "replicas")
	switch workload.GroupVersionKind().GroupKind() {
	case object.StatefulSet:
		return replicas == 1
	case object.Deployment:
		content, _, _ := unstructured.NestedMap(workload.Object, "spec", "strategy")
		var strategy appsv1.DeploymentStrategy
		if runtime.DefaultUnstructuredConverter.FromUnstructured(content, &strategy) != nil {
			return false // The API server refuses it.
		}
		if strategy.RollingUpdate == nil || strategy.RollingUpdate.MaxUnavailable == nil {
			return strategy.Type == appsv1.RecreateDeploymentStrategyType
		}
		stopped, err := intstr.GetScaledValueFromIntOrPercent(strategy.RollingUpdate.MaxUnavailable, int(replicas), false)
		return err == nil && replicas > 0 && int64(stopped) >= replicas
	}
	return false
}

// needlesslyUnavailable returns the maxUnavailable of a workload that emptiesOnUpgrade, if it could as well start a new
// pod first. It could if it lets two run at once anyway, and the new one needs nothing that the old one holds.
func needlesslyUnavailable(workload *unstructured.Unstructured) string {
	var deployment appsv1.Deployment
	if workload.GroupVersionKind().GroupKind() != object.Deployment ||
		runtime.DefaultUnstructuredConverter.FromUnstructured(workload.Object, &deployment) != nil {
		return ""
	}
	update := deployment.Spec.Strategy.RollingUpdate
	if update == nil || update.MaxUnavailable == nil || mayShutOutItsSuccessor(&deployment.Spec.Template.Spec) {
		return ""
	}
	if surge := update.MaxSurge; surge != nil && (surge.String() == "0" || surge.String() == "0%") {
		return ""
	}
	return update.MaxUnavailable.String()
}

// mayShutOutItsSuccessor reports whether a pod has a volume, a port or a node that a second one might wait for.
func mayShutOutItsSuccessor(pod *corev1.PodSpec) bool {
	holdsVolume := func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil || v.HostPath != nil }
	holdsPort := func(c corev1.Container) bool {
		return slices.ContainsFunc(c.Ports, func(p corev1.ContainerPort) bool { return p.HostPort != 0 })
	}
	holdsNode := pod.Affinity != nil && pod.Affinity.PodAntiAffinity != nil &&
		len(pod.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution) > 0
	return holdsNode || pod.HostNetwork || slices.ContainsFunc(pod.Volumes, holdsVolume) ||
		slices.ContainsFunc(slices.Concat(pod.InitContainers, pod.Containers), holdsPort)
}
