package main

import (
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"capstan.dev/capstan/e2e/internal/harness"
)

// The systems.
const (
	capstan = "capstan"
	bare    = "bare"
	flux    = "flux"
	helm    = "helm"
)

var systemNames = []string{capstan, bare, flux, helm}

// The value `message` of every release, as installed and as upgraded.
const (
	firstMessage  = "hello"
	secondMessage = "goodbye"
)

// unthrottled is a limit on requests per second that no client comes near.
const unthrottled = "100000"

// workloadResources are those of the chart's four objects.
var workloadResources = []string{"serviceaccounts", "configmaps", "services", "deployments"}

// fleetChart has no pods, which would only measure the simulated node.
func fleetChart() *harness.Chart {
	return harness.AppChart("1.0.0").Values(
		"{message: " + firstMessage + ", replicas: 0, image: example.com/app:1, podAnnotations: {}}")
}

// release names one copy of the chart.
type release = types.NamespacedName

// system deploys releases of fleetChart. Each method makes a sample of one step, which ends when the system says
// that all are ready.
type system interface {
	install(step, []release)
	// upgrade sets the value `message` to secondMessage.
	upgrade([]release)
}

// start sets up the stand's system.
func (s *stand) start() system {
	switch s.subject.System {
	case capstan:
		return s.startCapstan()
	case flux:
		return s.startFlux()
	case helm:
		return helmCLI{s, fleetChart().Save(s.TempDir())}
	default:
		return bareCreates{stand: s}
	}
}

// controller is a system that acts on one custom resource for each release.
type controller struct {
	*stand
	resource schema.GroupVersionResource
	// template is that resource, but for its name.
	template *unstructured.Unstructured
}

func (c controller) object(r release) *unstructured.Unstructured {
	u := c.template.DeepCopy()
	u.SetNamespace(r.Namespace)
	u.SetName(r.Name)
	return u
}

func (c controller) install(step step, releases []release) {
	ready := c.track(c.resource, readyAt(1))
	defer ready.stop()
	c.measure(step, func() {
		c.each(len(releases), func(i int) error { return c.Client.Create(c.Ctx, c.object(releases[i])) })
		ready.await(len(releases))
	})
}

func (c controller) upgrade(releases []release) { c.change(stepUpgrade, releases, 2, secondMessage) }

// change sets the value `message`, which takes the resources to a generation.
func (c controller) change(step step, releases []release, generation int64, message string) {
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"values":{"message":%q}}}`, message))
	ready := c.track(c.resource, readyAt(generation))
	defer ready.stop()
	c.measure(step, func() {
		c.each(len(releases), func(i int) error { return c.Client.Patch(c.Ctx, c.object(releases[i]), patch) })
		ready.await(len(releases))
	})
}

// helmCLI runs one process for each release, with the chart on disk already.
type helmCLI struct {
	*stand
	archive string
}

func (h helmCLI) install(step step, releases []release) { h.run(step, releases, "install") }

func (h helmCLI) upgrade(releases []release) {
	h.run(stepUpgrade, releases, "upgrade", "--set=message="+secondMessage)
}

func (h helmCLI) run(step step, releases []release, verb string, flags ...string) {
	h.measure(step, func() {
		h.each(len(releases), func(i int) error {
			cmd := h.Command(h.helm, append([]string{
				verb, releases[i].Name, h.archive, "--namespace=" + releases[i].Namespace, "--wait",
				"--qps=" + unthrottled, "--burst-limit=" + unthrottled,
			}, flags...)...)
			if out, err := cmd.CombinedOutput(); err != nil {
				return fmt.Errorf("%s: %w\n%s", cmd, err, out)
			}
			return nil
		})
	})
}

// bareCreates is the floor: it writes each object once, and a Secret in place of a release's record. It renders
// nothing, checks nothing and waits for nothing.
type bareCreates struct {
	*stand
	// more, if it is set, gives further objects of a release.
	more func(release) []client.Object
}

func (b bareCreates) install(step step, releases []release) {
	b.measure(step, func() {
		b.each(len(releases), func(i int) error {
			objects := append(objectsOf(releases[i]), recordOf(releases[i], 1))
			if b.more != nil {
				objects = append(objects, b.more(releases[i])...)
			}
			for _, obj := range objects {
				if err := b.Client.Create(b.Ctx, obj); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

func (b bareCreates) upgrade(releases []release) {
	b.measure(stepUpgrade, func() {
		b.each(len(releases), func(i int) error {
			if err := b.Client.Update(b.Ctx, configMapOf(releases[i], secondMessage)); err != nil {
				return err
			}
			return b.Client.Create(b.Ctx, recordOf(releases[i], 2))
		})
	})
}

// objectsOf returns what fleetChart renders.
func objectsOf(r release) []client.Object {
	labels := map[string]string{"app": r.Name}
	named := metav1.ObjectMeta{Namespace: r.Namespace, Name: r.Name}
	return []client.Object{
		&corev1.ServiceAccount{ObjectMeta: named},
		configMapOf(r, firstMessage),
		&corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: r.Name, Labels: labels},
			Spec: corev1.ServiceSpec{
				Selector: labels, Ports: []corev1.ServicePort{{Name: "http", Port: 80, TargetPort: intstr.FromString("http")}},
			},
		},
		&appsv1.Deployment{ObjectMeta: named, Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(0)), Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec: corev1.PodSpec{ServiceAccountName: r.Name, Containers: []corev1.Container{{
					Name: "app", Image: "example.com/app:1", Ports: []corev1.ContainerPort{{Name: "http", ContainerPort: 8080}},
				}}},
			},
		}},
	}
}

func configMapOf(r release, message string) *corev1.ConfigMap {
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: r.Name}, Data: map[string]string{"message": message},
	}
}

// filler is about the size of Helm's record of fleetChart.
var filler = strings.Repeat("x", 2<<10)

func recordOf(r release, revision int) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: fmt.Sprintf("%s.v%d", r.Name, revision)},
		Data:       map[string][]byte{"release": []byte(filler)},
	}
}
