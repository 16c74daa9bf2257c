package capabilities

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/fault"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/object"
)

// Contents is what an app is made of.
type Contents struct {
	// Objects and Hooks are what the Addon deploys.
	Objects, Hooks []*unstructured.Unstructured
	// CRDs come from the chart's crds/ folders, and Tests are the hooks that only helm test runs.
	CRDs, Tests []*unstructured.Unstructured
	// Live holds the operands' Services. For an Addon that has no source, it holds all Services and workloads of the
	// app's namespace, and the objects that operands name. Its own workloads are those of its release, those named like
	// it, and those that its requests and operands name.
	Live []*unstructured.Unstructured
	// Operands are merged and valid.
	Operands map[string]v1alpha1.Operand
	// Partial leaves out custom workloads, Tests and webhooks, and only reports them: see model.Coverage.
	Partial bool
	// Files holds the chart's files that ChartFiles lists.
	Files map[string]string
	// ConfigMaps holds the live ones that References lists.
	ConfigMaps []*unstructured.Unstructured
	// Authorities holds the certificates of the platform's private issuers, in PEM, by issuer.
	Authorities map[string]string
	// Policies holds the namespace's live NetworkPolicies that are not the Addon's, if its Binding FencesGates.
	Policies []*networkingv1.NetworkPolicy
}

// App is what targets are resolved in: the part of an app that lies in its namespace.
type App struct {
	// Workloads are the Addon's own, sorted by ID.
	Workloads []*Workload

	contents   Contents
	candidates []*Workload
	services   []*corev1.Service
	policies   []*networkingv1.NetworkPolicy
	operands   []*operand
	// awaited are those of services that stand in for an operand's, which does not exist yet. They have only names.
	awaited []*corev1.Service
	// webhooks are the calls that the API server makes to the app.
	webhooks []inbound
	// gaps have no keys yet.
	gaps []model.Gap
}

// Workload is something that runs pods. Its JSON is that of the provider contract.
type Workload struct {
	// ID is <kind>/<name>.
	ID   string `json:"id"`
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Selector matches its pods, and as few of the app's others as their labels allow.
	Selector       map[string]string `json:"selector"`
	ServiceAccount string            `json:"serviceAccount"`
	Containers     []string          `json:"containers"`
	Hook           bool              `json:"hook"`

	Ref object.Ref `json:"-"`
	// Marks are the labels that mesh and network need on its pods. There are none unless the Addon asks for either.
	Marks map[string]string `json:"-"`

	// rendered says that the Addon deploys it, and own that it belongs to the app, whoever deploys it.
	rendered, own bool
	// managed says that some Addon deploys a live workload, and neighbours that it is another's in that way or by its
	// pods' label. controlled says that a controller made it.
	managed, neighbours, controlled bool
	// release is the one that a live workload is marked with.
	release string
	// place is where the object of Ref keeps its pods' metadata.
	place object.Place
	// operand is set if the workload stands for one. Its labels and ports are then only some of those that its pods have.
	operand *operand
	// position is among the app's candidates.
	position int
	// hasSelector says that the workload has a selector of its own, rather than one made up from its pods' labels.
	hasSelector bool
	labels      map[string]string
	ports       []corev1.ContainerPort
	// annotations are those of its pods.
	annotations map[string]string
	// withoutPreStop names its containers that have no such hook, init containers aside.
	withoutPreStop []string
	// emptiesOnUpgrade says that a rollout stops its last pod before a new one is ready.
	emptiesOnUpgrade bool
	// needlesslyUnavailable is the maxUnavailable that makes it do so, if nothing else speaks against 0.
	needlesslyUnavailable string
	hostNetwork           bool
	// images are those of its containers, init containers included.
	images []string
}

var networkPolicyKind = schema.GroupKind{Group: networkingv1.GroupName, Kind: "NetworkPolicy"}

// NewApp finds the Addon's Services and workloads.
func (b *Binding) NewApp(contents Contents) (*App, error) {
	app := &App{contents: contents, Workloads: []*Workload{}}
	if err := b.addContents(app); err != nil {
		return nil, err
	}
	if err := b.addOperands(app); err != nil {
		return nil, err
	}
	if !contents.Partial {
		app.webhooks = b.webhooks(contents)
	}
	slices.SortFunc(app.candidates, func(a, b *Workload) int { return cmp.Compare(a.ID, b.ID) })
	for i, w := range app.candidates {
		w.position = i
	}
	indexWorkloads(app.candidates).narrowSelectors()
	if len(contents.Live) > 0 {
		b.claimNamed(app)
	}
	for _, w := range app.candidates {
		if w.own {
			app.Workloads = append(app.Workloads, w)
		}
	}
	if b.labelsPods() {
		own := indexWorkloads(app.Workloads)
		for _, w := range app.Workloads {
			w.Marks = b.addonLabel()
			if ambiguous := !w.hasSelector || slices.ContainsFunc(own.mayMatch(w.Selector), w.overlaps); ambiguous {
				w.Marks[v1alpha1.LabelWorkload] = hashedName([]string{w.Name}, w.Kind)
			}
		}
	}
	return app, nil
}

// addContents keeps the objects that targets can need. Of two with one name, it takes the first.
func (b *Binding) addContents(app *App) error {
	c := app.contents
	if !b.labelsPods() {
		c.Tests = nil // Nothing else applies to a pod that lives for seconds.
	}
	seen, ids := map[object.Ref]bool{}, map[string]bool{}
	for _, part := range []struct {
		objects              []*unstructured.Unstructured
		rendered, hook, test bool
	}{
		{objects: c.Objects, rendered: true},
		{objects: c.Hooks, rendered: true, hook: true},
		{objects: c.Tests, rendered: true, hook: true, test: true},
		{objects: c.Live},
	} {
		for _, u := range part.objects {
			ref := object.RefOf(u)
			if seen[ref] || part.test && ref.GroupKind() == object.Service {
				continue
			}
			seen[ref] = true
			custom := object.Custom(ref.GroupKind())
			switch {
			case ref.Namespace != b.addon.TargetNamespace():
				if part.rendered && ref.Namespace != "" {
					app.miss(u, model.GapOtherNamespace)
				}
				continue
			case c.Partial && (custom || part.test):
				app.miss(u, model.GapNotDeployedYet)
				continue
			}
			w, err := app.add(u)
			switch {
			case err != nil && !custom && !part.test:
				return fault.Stall(v1alpha1.ReasonRenderFailed, "%s is malformed: %v", ref, err)
			case err != nil || w != nil && custom && len(w.labels) == 0:
				// Only labels that are there already show that a custom kind's schema has room for more.
				if part.rendered || b.isReleaseOf(u) {
					app.miss(u, model.GapNoLabels)
				}
			case w != nil:
				w.rendered, w.Hook, w.own = part.rendered, part.hook, part.rendered
				if !part.rendered {
					b.noteOwner(w, u)
				}
				if ids[w.ID] { // Another group has a kind of the same name.
					w.Kind = ref.GroupKind().String()
					w.ID = w.Kind + "/" + w.Name
				}
				ids[w.ID], app.candidates = true, append(app.candidates, w)
			}
		}
	}
	return nil
}

// noteOwner records what the marks of a live workload say of whose it is.
func (b *Binding) noteOwner(w *Workload, live *unstructured.Unstructured) {
	w.own, w.release, w.neighbours = b.isReleaseOf(live), object.ReleaseOf(live), b.isNeighbours(live, w.labels)
	w.managed, w.controlled = live.GetAnnotations()[v1alpha1.AnnotationOwner] != "", metav1.GetControllerOf(live) != nil
}

// isNeighbours reports whether another Addon deploys a live object, or has marked its pods.
func (b *Binding) isNeighbours(live *unstructured.Unstructured, podLabels map[string]string) bool {
	self := model.KeyOf(b.addon).String()
	return cmp.Or(live.GetAnnotations()[v1alpha1.AnnotationOwner], self) != self ||
		cmp.Or(podLabels[v1alpha1.LabelAddon], b.addon.Name) != b.addon.Name
}

// labelsPods reports whether the Addon asks for a capability that selects its pods by Capstan's labels.
func (b *Binding) labelsPods() bool {
	for k := range b.platform.Kinds.requestedKinds(&b.requests) {
		if k.labelsPods {
			return true
		}
	}
	return false
}

func (b *Binding) addonLabel() map[string]string {
	return map[string]string{v1alpha1.LabelAddon: b.addon.Name}
}

// isReleaseOf says whether a live workload is marked, or named, as the Addon's.
func (b *Binding) isReleaseOf(u *unstructured.Unstructured) bool {
	return cmp.Or(object.ReleaseOf(u), u.GetName()) == b.addon.ReleaseName()
}

// claimNamed makes the live workloads that the Addon's requests name its own. What is wrong with a name is
// reported when its request is resolved.
func (b *Binding) claimNamed(app *App) {
	r := &resolver{Binding: b, app: app}
	var targets []v1alpha1.Target
	for _, k := range b.platform.Kinds.list() {
		targets = append(targets, k.References(b.requests).targets...)
	}
	for _, t := range targets {
		for _, w := range r.podsBehind("", t).workloads {
			if other := w.labels[v1alpha1.LabelAddon]; other == "" || other == b.addon.Name {
				w.own = true
			}
		}
	}
}

// add keeps u if it is a Service or a NetworkPolicy, and returns it if it is a workload.
func (a *App) add(u *unstructured.Unstructured) (*Workload, error) {
	ref := object.RefOf(u)
	switch ref.GroupKind() {
	case object.Service:
		return nil, appendDecoded(&a.services, u.Object)
	case networkPolicyKind:
		return nil, appendDecoded(&a.policies, u.Object)
	}
	path, ok := object.FindPodTemplate(u)
	if !ok || ref.Name == "" {
		return nil, nil
	}
	var template podTemplate
	found, _, _ := unstructured.NestedFieldNoCopy(u.Object, path...)
	content, _ := found.(tree)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(content, &template); err != nil {
		return nil, err
	}
	w := &Workload{
		ID: ref.Kind + "/" + ref.Name, Kind: ref.Kind, Name: ref.Name, Ref: ref,
		ServiceAccount: cmp.Or(template.Spec.ServiceAccountName, template.Spec.ServiceAccount, "default"),
		Containers:     []string{},
		labels:         template.Metadata.Labels,
		place:          append(path, "metadata"),
	}
	for _, c := range slices.Concat(template.Spec.InitContainers, template.Spec.Containers) {
		w.Containers = append(w.Containers, c.Name)
		w.ports = append(w.ports, c.Ports...)
		w.images = append(w.images, c.Image)
	}
	w.hostNetwork = template.Spec.HostNetwork
	for _, c := range template.Spec.Containers {
		if c.Lifecycle.PreStop == nil {
			w.withoutPreStop = append(w.withoutPreStop, c.Name)
		}
	}
	if w.emptiesOnUpgrade = emptiesOnUpgrade(u); w.emptiesOnUpgrade {
		w.needlesslyUnavailable = needlesslyUnavailable(u)
	}
	w.annotations, _, _ = unstructured.NestedNullCoercingStringMap(content, "metadata", "annotations")
	w.Selector, _, _ = unstructured.NestedStringMap(u.Object, "spec", "selector", "matchLabels")
	// A custom kind's selector may be about something other than its pods.
	w.hasSelector = len(w.Selector) > 0 && (!object.Custom(ref.GroupKind()) || selects(w.Selector, w.labels))
	if !w.hasSelector {
		w.Selector = stableLabels(w.labels)
	}
	return w, nil
}

// Place returns where a custom object keeps the metadata of the workload's pods. It is nil for a built-in kind.
func (w *Workload) Place() object.Place {
	if !object.Custom(w.Ref.GroupKind()) {
		return nil
	}
	return w.place
}

// podTemplate is the little that is read of a pod template, so that an oddity elsewhere in it does no harm.
type podTemplate struct {
	Metadata struct {
		Labels map[string]string `json:"labels"`
	} `json:"metadata"`
	Spec struct {
		ServiceAccountName string      `json:"serviceAccountName"`
		ServiceAccount     string      `json:"serviceAccount"`
		HostNetwork        bool        `json:"hostNetwork"`
		InitContainers     []container `json:"initContainers"`
		Containers         []container `json:"containers"`
	} `json:"spec"`
}

type container struct {
	Name      string                 `json:"name"`
	Image     string                 `json:"image"`
	Ports     []corev1.ContainerPort `json:"ports"`
	Lifecycle struct {
		PreStop *struct{} `json:"preStop"`
	} `json:"lifecycle"`
}

func appendDecoded[T any](list *[]*T, content tree) error {
	decoded := new(T)
	*list = append(*list, decoded)
	return runtime.DefaultUnstructuredConverter.FromUnstructured(content, decoded)
}

func (w *Workload) overlaps(other *Workload) bool {
	return other != w && selects(w.Selector, other.labels)
}

// exactSelector matches w's pods and no others, once they carry its marks.
func (w *Workload) exactSelector() map[string]string {
	if _, marked := w.Marks[v1alpha1.LabelWorkload]; marked {
		return w.Marks
	}
	return union(w.Selector, w.Marks)
}

func selects(selector, labels map[string]string) bool {
	for key, value := range selector {
		if have, ok := labels[key]; !ok || have != value {
			return false
		}
	}
	return true
}

// stableLabels returns the labels that a selector can rely on: not those that an upgrade changes, nor Capstan's own.
func stableLabels(labels map[string]string) map[string]string {
	kept := union(labels)
	maps.DeleteFunc(kept, func(key, _ string) bool {
		name := strings.ToLower(key[strings.LastIndex(key, "/")+1:])
		return strings.HasPrefix(key, v1alpha1.GroupVersion.Group+"/") ||
			slices.Contains([]string{"chart", "heritage", "managed-by"}, name) ||
			strings.HasSuffix(name, "version") || strings.HasSuffix(name, "revision") || strings.Contains(key, "checksum")
	})
	return kept
}
