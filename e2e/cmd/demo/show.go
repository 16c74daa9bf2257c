package main

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	k8slabels "k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/e2e/internal/harness"
)

func heading(text string) { fmt.Printf("\n== %s\n\n", text) }

func say(text string) { fmt.Println(text) }

func indent(text string) {
	for line := range strings.Lines(strings.Trim(text, "\n") + "\n") {
		fmt.Print("    ", line)
	}
	fmt.Println()
}

// apply shows manifests and applies them.
func (d *demo) apply(manifests string) []*unstructured.Unstructured {
	indent(manifests)
	return d.Apply(manifests)
}

func (d *demo) applyAddon(manifest string) *v1alpha1.Addon {
	return harness.Get[v1alpha1.Addon](d.Env, d.apply(manifest)[0].GetName())
}

// capstan runs a command in the demo's namespace, and shows it with its output.
func (d *demo) capstan(args ...string) {
	args = append(args, "-n", d.Namespace)
	fmt.Printf("$ capstan %s\n%s", strings.Join(args, " "), d.Capstan(args...).OK())
}

// showObjects lists what the cluster holds for an Addon: the chart's objects, and the providers'.
func (d *demo) showObjects(addon *v1alpha1.Addon) {
	chart := []schema.GroupVersionKind{
		{Version: "v1", Kind: "ServiceAccount"}, {Version: "v1", Kind: "ConfigMap"}, {Version: "v1", Kind: "Service"},
		{Group: "apps", Version: "v1", Kind: "Deployment"},
	}
	fmt.Printf("\nIn the cluster for %s:\n", addon.Name)
	for _, kind := range slices.Concat(chart, d.kinds) {
		for _, o := range d.List(kind.GroupVersion().String(), kind.Kind, client.InNamespace(addon.Namespace)) {
			if o.GetAnnotations()[v1alpha1.AnnotationOwner] != addon.Namespace+"/"+addon.Name {
				continue
			}
			fmt.Printf("    %-45s %s", kind.GroupKind(), o.GetName())
			if labels, _, _ := unstructured.NestedStringMap(o.Object, "spec", "template", "metadata", "labels"); labels != nil {
				fmt.Printf("   pods: %s", k8slabels.FormatLabels(labels))
			}
			fmt.Println()
		}
	}
}
