// Command demo shows Capstan at work in a sandbox: a deploy, a refusal, a handoff and a swap. It checks each thing
// that it claims, and fails if one is not so. With -ui it then leaves the cluster running, with the console open.
package main

import (
	"context"
	"flag"
	"fmt"
	"slices"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/e2e/internal/harness"
	"capstan.dev/capstan/internal/cue"
	"capstan.dev/capstan/internal/provider"
	"capstan.dev/capstan/internal/worker"
)

const platform = `
apiVersion: capstan.dev/v1alpha1
kind: ServiceMesh
metadata: {name: default}
spec: {provider: istio, management: External}
---
apiVersion: capstan.dev/v1alpha1
kind: Monitoring
metadata: {name: default}
spec: {provider: prometheus, management: External}
`

const app = `
apiVersion: capstan.dev/v1alpha1
kind: Addon
metadata: {name: web, namespace: shop}
spec:
  source: %s
  integrations:
    mesh: {}
    monitoring:
      metrics:
        app: {service: web, port: http}
`

const plainApp = `
apiVersion: capstan.dev/v1alpha1
kind: Addon
metadata: {name: %s, namespace: shop}
spec:
  source: %s
  lifecycle: {initialDeploy: %s}
`

type demo struct {
	*harness.Env
	// source is the sample chart's, in YAML.
	source string
	// kinds lists the APIs of the providers in use.
	kinds []schema.GroupVersionKind
}

func main() {
	ui := flag.Bool("ui", false, "then add some apps, and open the console until Ctrl-C")
	flag.Parse()
	harness.Main(func(ctx context.Context) {
		heading("A real control plane, on loopback")
		say("Starting etcd, kube-apiserver, kube-controller-manager and the operator. " +
			"The node is simulated: no container runs.")
		d := &demo{Env: harness.Start(ctx, harness.Options{})}
		defer d.Stop()

		d.setUp()
		web := d.deploy()
		d.refuse()
		d.handOver()
		d.swap(web)
		if *ui {
			d.populate()
			d.openConsole()
			return
		}
		say("\nDone. `make demo ARGS=-ui` leaves this cluster running, with the console open.")
	})
}

// serveAPIsOf makes a placeholder CRD for each kind that some built-in providers integrate through.
func (d *demo) serveAPIsOf(names ...string) {
	providers := provider.NewRuntime(cue.New(worker.InProcess()))
	for _, definition := range provider.Builtin() {
		if slices.Contains(names, definition.Name) {
			description, err := providers.Check(d.Ctx, definition)
			Expect(err).NotTo(HaveOccurred())
			d.kinds = append(d.kinds, description.APIs...)
		}
	}
	d.PlaceholderCRDs(d.kinds...)
}

func (d *demo) setUp() {
	d.serveAPIsOf("mesh.istio", "monitoring.prometheus", "monitoring.victoria-metrics")
	say("The demo is offline, so the providers are External: Capstan installs none of their charts, and placeholder CRDs,")
	say("made from each provider's `apis`, stand in for theirs. Nothing acts on the objects made of those kinds.")

	d.Create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop"}})
	d.Namespace = "shop"
	source := d.Registry.Push(harness.AppChart("1.0.0"))
	d.source = fmt.Sprintf(`{url: %q, version: %s, plainHTTP: true}`, source.URL, source.Version)
	say("A sample chart is in a local registry.")
}

func (d *demo) deploy() *v1alpha1.Addon {
	heading("The platform team declares two capabilities")
	for _, capability := range d.apply(platform) {
		d.AwaitReady(capability)
	}
	heading("An app team writes an Addon, which names no provider")
	web := d.applyAddon(fmt.Sprintf(app, d.source))
	d.AwaitReady(web)
	d.capstan("status")
	d.showObjects(web)
	return web
}

func (d *demo) refuse() {
	heading("Nothing is adopted silently")
	say("Someone else has made this, and the chart has an object of the same name:")
	const byHand = "{apiVersion: v1, kind: ConfigMap, metadata: {name: legacy, namespace: shop}, data: {precious: data}}"
	theirs := d.apply(byHand)[0]
	d.Refresh(theirs)
	version := theirs.GetResourceVersion()
	legacy := d.applyAddon(fmt.Sprintf(plainApp, "legacy", d.source, v1alpha1.DeployerOperator))
	d.AwaitReason(legacy, v1alpha1.ReasonPreexistingObjects)
	d.capstan("status", "legacy")

	d.Delete(legacy)
	d.AwaitGone(legacy)
	d.Refresh(theirs)
	Expect(theirs.GetResourceVersion()).To(Equal(version))
	say("\nThe Addon is deleted, and the ConfigMap is untouched.")
}

func (d *demo) handOver() {
	heading("An installer does the first deploy, and hands over")
	manifest := fmt.Sprintf(plainApp, "billing", d.source, v1alpha1.DeployerInstaller)
	billing := d.applyAddon(manifest)
	say("AwaitingInstaller: " + d.AwaitReason(billing, v1alpha1.ReasonAwaitingInstaller))

	say("\nThe installer here applies the rendered chart itself, and then sets that annotation.")
	d.Apply(d.Capstan("render", "-f", d.File("billing.yaml", manifest)).OK())
	mark := d.AwaitIdle()
	d.Patch(billing, `metadata: {annotations: {capstan.dev/installed: "true"}}`)
	d.AwaitReady(billing)
	Expect(d.OperatorWrites(mark).In("shop").Except("addons", "events")).To(BeEmpty())
	say("The operator took over without writing to any of the chart's objects. The next change is its own:")

	d.Upgrade(billing, harness.AppChart("1.1.0"))
	d.AwaitReady(billing)
	d.capstan("history", "billing")
}

func (d *demo) swap(web *v1alpha1.Addon) {
	heading("One line swaps a provider, and no Addon is edited")
	const changed = `
apiVersion: capstan.dev/v1alpha1
kind: Monitoring
metadata: {name: default}
spec: {provider: victoria-metrics, management: External}
`
	generation := web.Generation
	monitoring := d.apply(changed)[0]
	d.AwaitReady(monitoring)
	d.Await(web, "be on victoria-metrics", func() bool {
		return web.Status.Integrations["monitoring"].Provider == "victoria-metrics"
	})
	d.capstan("status")
	d.showObjects(web)
	Expect(web.Generation).To(Equal(generation))
	Expect(web.Status.History).To(HaveLen(1))
	say(fmt.Sprintf("\nThe Addon is still at generation %d, and its chart was not deployed again.", generation))
}
