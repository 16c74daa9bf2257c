package access

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/object"
)

// pods are those of one workload, or those that an Addon knows only by a selector.
type pods struct {
	addon, namespace, name string
	labels                 labels.Set
	portNumbers            map[string]int32

	// isolated and rules are by direction.
	isolated [2]bool
	rules    [2][]rule

	meshed bool
	// strict says that the mesh refuses callers outside it, on every port but those in plaintext.
	strict    bool
	plaintext Ports
	// tunnel is nil unless the pods are in a mesh that has one.
	tunnel *tunnel
}

func (p *pods) party() Party {
	return Party{Kind: OfAddon, Addon: p.addon, Namespace: p.namespace, Workloads: []string{p.name}}
}

func (p *pods) match(selector labels.Set) bool {
	return selector.AsSelectorPreValidated().Matches(p.labels)
}

// addPods returns the pods of this name, which it adds if they are new.
func (a *App) addPods(name string) *pods {
	if i := slices.IndexFunc(a.pods, func(p *pods) bool { return p.name == name }); i >= 0 {
		return a.pods[i]
	}
	added := &pods{addon: a.posture.Addon, namespace: a.posture.Namespace, name: name, portNumbers: map[string]int32{}}
	a.pods = append(a.pods, added)
	return added
}

// addWorkloads adds those that a Bundle deploys or marks in the Addon's namespace, with the labels that their pods get.
func (a *App) addWorkloads(bundle *model.Bundle) {
	var objects []model.Object
	for _, integration := range bundle.Integrations {
		objects = append(objects, integration.Objects...)
	}
	if release := bundle.Release; release != nil {
		objects = append(objects, release.Objects...)
		for _, hook := range release.Hooks {
			objects = append(objects, hook.Object)
		}
	}
	for _, o := range objects {
		template, isWorkload := podTemplateOf(o.Content)
		if !isWorkload || o.Ref().Namespace != a.posture.Namespace {
			continue
		}
		p := a.addPods(workloadID(o.Ref()))
		p.labels = template.Labels
		for _, container := range slices.Concat(template.Spec.InitContainers, template.Spec.Containers) {
			for _, port := range container.Ports {
				if port.Name != "" {
					p.portNumbers[port.Name] = port.ContainerPort
				}
			}
		}
		if template.Spec.HostNetwork {
			a.except("", "%s uses the node's network, where no policy or mesh applies", p.name)
		}
	}
	for _, marked := range bundle.Pods {
		for i, added := range marked.All() {
			name := workloadID(marked.Workload)
			if i > 0 {
				name += " at " + added.Place().String()
			}
			p := a.addPods(name)
			p.labels = labels.Merge(p.labels, added.Labels)
		}
	}
	for _, name := range bundle.Coverage.Unmarked {
		a.addPods("operand " + name).labels = bundle.Coverage.Operands[name].Selector
	}
}

func workloadID(ref object.Ref) string { return ref.Kind + "/" + ref.Name }

func podTemplateOf(u *unstructured.Unstructured) (corev1.PodTemplateSpec, bool) {
	var template corev1.PodTemplateSpec
	path, ok := object.FindPodTemplate(u)
	if !ok {
		return template, false
	}
	content, _, _ := unstructured.NestedMap(u.Object, path...)
	// What does not decode, the API server would refuse. The fields before it are still of use.
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(content, &template)
	return template, true
}

// isolate gives the pods their rules. A policy that selects no known workload stands for the pods that it selects.
func (a *App) isolate(policies []policy) {
	for _, policy := range policies {
		if !slices.ContainsFunc(a.pods, policy.selects) {
			a.addPods("pods with " + policy.Selector.String()).labels = policy.Selector
		}
	}
	for _, policy := range policies {
		for _, p := range a.pods {
			for d, rules := range [][]rule{ingress: policy.Ingress, egress: policy.Egress} {
				if rules != nil && policy.selects(p) {
					p.isolated[d], p.rules[d] = true, append(p.rules[d], rules...)
				}
			}
		}
	}
}

func (a *App) enmesh(request meshRequest) {
	for _, p := range a.pods {
		for d, rules := range p.rules {
			p.rules[d] = withoutPlumbing(rules, request.TunnelPorts)
		}
		for _, w := range request.Workloads {
			if p.name != w.ID && !p.match(w.Selector) {
				continue
			}
			p.meshed, p.strict = true, request.MTLS == v1alpha1.MTLSStrict
			p.tunnel = tunnelTo(w, request, p.namespace)
			for _, port := range w.Ports {
				if port.Plaintext {
					p.plaintext = append(p.plaintext, tcp(port.Number))
				}
			}
		}
	}
}
