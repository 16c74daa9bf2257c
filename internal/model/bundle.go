package model

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/object"
)

// Bundle is everything that one Addon deploys. It is stored with the Record, so its JSON is part of that format,
// and it holds secrets. Compiling the same Input with the Bundle as Previous gives an equal Bundle.
//
// Its objects are ready for server-side apply and have their namespaces filled in. They carry no mark of
// ownership yet, and no pod metadata: see Pods.
type Bundle struct {
	// Basis is what a rollback needs of the spec that the Bundle was compiled from: see BasisOf. It is nil in a Bundle
	// of Capstan 0.1, and has no source if the Release came from some other spec.
	Basis *v1alpha1.AddonSpec `json:"basis,omitempty"`
	// Release is nil for an Addon that has neither a source nor objects.
	Release *Release `json:"release,omitempty"`
	// Secrets are those of spec.secrets, client secrets, and the store of generated values. They are written
	// with the Addon's rights, before everything else.
	Secrets []Object `json:"secrets,omitempty"`
	// Recipe is nil if no value is generated, and in a Bundle of Capstan 0.1.
	Recipe *SecretsRecipe `json:"recipe,omitempty"`
	// Retired has what each rotated value was last, by name. It is masked, and looked for in the render.
	Retired map[string]string `json:"retired,omitempty"`
	// Rotated names the values that were replaced in making this Bundle. It is not stored.
	Rotated []string `json:"-"`
	// Requests joins the integrations that the package, the translation and the Addon ask for, and those that the
	// platform requires. It lets a swap be planned from the Bundle alone.
	Requests v1alpha1.Integrations `json:"requests,omitzero"`
	// Integrations holds an entry for each capability that was asked for, sorted by key.
	Integrations []Integration `json:"integrations,omitempty"`
	// Pods is the metadata to add to pod templates, sorted by workload. A workload is the Release's, a hook
	// included, or one that something else deployed.
	Pods []PodMetadata `json:"pods,omitempty"`
	// Coverage says which pods the integrations act on, and which they miss.
	Coverage Coverage `json:"coverage,omitzero"`
	// Lifecycle holds the package's and the Addon's lifecycles apart, because rules know their origin.
	Lifecycle Lifecycles `json:"lifecycle,omitzero"`
	// DependsOn joins the package's dependencies and the Addon's, with namespaces filled in.
	DependsOn []v1alpha1.AddonReference `json:"dependsOn,omitempty"`
	// Hosts lists the host names that the Addon claims, sorted.
	Hosts []string `json:"hosts,omitempty"`
	// URLs lists the addresses of the Addon's routes, sorted.
	URLs []string `json:"urls,omitempty"`
	// Warnings are reported in status. They hold no secret.
	Warnings []string `json:"warnings,omitempty"`
}

// Lifecycles is the two sources of an Addon's lifecycle.
type Lifecycles struct {
	Package v1alpha1.Lifecycle `json:"package,omitzero"`
	Addon   v1alpha1.Lifecycle `json:"addon,omitzero"`
}

// Release is a rendered chart, with its patches applied and the translation's objects added.
type Release struct {
	// Key is a digest of all that a render depends on: the chart, final values, patches and objects.
	// While it holds, the chart is not rendered again.
	Key string `json:"key"`
	// Render tells apart two renders of one Key, which differ in what the chart made up. It is set for one that
	// someone asked for, and for one that a rollback restored. It must fit in a label.
	Render string `json:"render,omitempty"`
	// Saw is what else the render depended on. It is nil if the chart asked the cluster nothing.
	Saw *Sight `json:"saw,omitempty"`
	// Chart is nil if the Addon has objects but no source. Such a release has no Helm record.
	Chart *Chart `json:"chart,omitempty"`
	// Values is the JSON object that was given to the chart: every layer merged, with nulls kept.
	Values json.RawMessage `json:"values,omitempty"`
	// Layers is what Values was merged from, weakest first.
	Layers []ValuesLayer `json:"layers,omitempty"`
	// CRDs come from the crds/ folders.
	CRDs []Object `json:"crds,omitempty"`
	// Objects are in Helm's order of installation.
	Objects []Object `json:"objects,omitempty"`
	// Hooks are in the order in which Helm runs them: by weight, then name.
	Hooks []Hook `json:"hooks,omitempty"`
	// LookedUp is the data that the chart read from Secrets and put into other kinds of objects, which is masked there.
	LookedUp []string `json:"lookedUp,omitempty"`
	Notes    string   `json:"notes,omitempty"`
	// Warnings arose while rendering, and last as long as the render does. The Bundle's include them.
	Warnings []string `json:"warnings,omitempty"`
}

// Chart is what is kept of a chart: enough to compile again without fetching it, unless it must be rendered.
type Chart struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	// Source is a digest of the spec.source that was resolved.
	Source string `json:"source,omitempty"`
	// Revision is what that resolved to: a digest, or a git commit.
	Revision string `json:"revision,omitempty"`
	// Digest is of the chart's archive, wherever that came from.
	Digest string `json:"digest,omitempty"`
	// Floating says that the source may resolve to something else later, as a range or a branch does.
	Floating bool `json:"floating,omitempty"`
	// Verified has the digests of the source's verify and of the SourcePolicies that the chart was let in under.
	Verified []string `json:"verified,omitempty"`
	// Metadata is Chart.yaml, and Defaults is values.yaml, both as JSON.
	Metadata json.RawMessage `json:"metadata,omitempty"`
	Defaults json.RawMessage `json:"defaults,omitempty"`
	// Files holds capstan.yaml, capstan.cue and the files that integrations name, by path.
	Files map[string]string `json:"files,omitempty"`
}

// ValuesLayer is one source of values.
type ValuesLayer struct {
	// Origin reads like "translation", "valuesFrom Secret db" or "spec.values".
	Origin string `json:"origin"`
	// Secret says that the values came from a Secret, and are masked wherever they are shown.
	Secret bool            `json:"secret,omitempty"`
	Values json.RawMessage `json:"values"`
}

// Object is an object to deploy.
type Object struct {
	Content *unstructured.Unstructured `json:"content"`
	// Source says what made it, such as the path of a template.
	Source string `json:"source,omitempty"`
	// Generated marks a Secret that holds a generated password or key, which protects it.
	Generated bool `json:"generated,omitempty"`
	// Sensitive lists JSON pointers to secret values in an object that is no Secret. They are masked wherever
	// the object is shown.
	Sensitive []string `json:"sensitive,omitempty"`
	// Nulls lists the fields that the chart set to null. An upgrade clears them, whoever set them.
	Nulls []object.FieldPath `json:"nulls,omitempty"`
}

// Ref returns the object's identity.
func (o Object) Ref() object.Ref { return object.RefOf(o.Content) }

// HookEvent is a moment at which Helm runs hooks.
type HookEvent string

// The events. Hooks for Test run only if the lifecycle or a request says so.
const (
	PreInstall   HookEvent = "pre-install"
	PostInstall  HookEvent = "post-install"
	PreUpgrade   HookEvent = "pre-upgrade"
	PostUpgrade  HookEvent = "post-upgrade"
	PreRollback  HookEvent = "pre-rollback"
	PostRollback HookEvent = "post-rollback"
	PreDelete    HookEvent = "pre-delete"
	PostDelete   HookEvent = "post-delete"
	Test         HookEvent = "test"
)

// HookDeletePolicy says when a hook's object is deleted.
type HookDeletePolicy string

// Helm's delete policies.
const (
	BeforeHookCreation HookDeletePolicy = "before-hook-creation"
	HookSucceeded      HookDeletePolicy = "hook-succeeded"
	HookFailed         HookDeletePolicy = "hook-failed"
)

// Hook is an object that is created at some events, apart from the release's own.
type Hook struct {
	Object
	Events []HookEvent `json:"events"`
	Weight int         `json:"weight,omitempty"`
	// DeletePolicies is as the chart gave them: none means before-hook-creation.
	DeletePolicies []HookDeletePolicy `json:"deletePolicies,omitempty"`
}

// Integration is what one capability's provider made for the Addon.
type Integration struct {
	Key string `json:"key"`
	// Status is Applied or Skipped. A required integration that cannot be made fails the compile instead.
	Status v1alpha1.IntegrationStatus `json:"status"`
	// Required says that the Addon holds up the capability's deletion.
	Required bool `json:"required,omitempty"`
	// Mandated says that the capability's spec.require holds for the Addon, and Unasked that nothing else asks for it.
	Mandated bool `json:"mandated,omitempty"`
	Unasked  bool `json:"unasked,omitempty"`
	// Breaches says what of the Addon is not allowed while it is Mandated, and was there before. It is then Incomplete.
	Breaches []string `json:"breaches,omitempty"`
	// Closes describes the paths that close when a running app gets a Mandated integration. It is only for plans.
	Closes []string `json:"-"`
	// Revision is the ID of the Capability, as the Addon saw it, that made this.
	Revision string `json:"revision,omitempty"`
	// Mode is that of the provider's Variant.
	Mode string `json:"mode,omitempty"`
	// Awaits names the entries that are left out until an operand's Service exists.
	Awaits string `json:"awaits,omitempty"`
	// Objects are written with the operator's rights.
	Objects []Object `json:"objects,omitempty"`
	// Shares holds the Addon's input to Aggregate, by provider name.
	Shares map[string]json.RawMessage `json:"shares,omitempty"`
	// Guards has, for each route that asks for auth, a digest of whom it admits.
	Guards map[string]string `json:"guards,omitempty"`
	// Withheld is why those routes are not served, if they are not.
	Withheld v1alpha1.Reason `json:"withheld,omitempty"`
}

// PodMetadata is added to the pod template of one workload.
type PodMetadata struct {
	Workload    object.Ref        `json:"workload"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	// Drain is added only where Capstan deploys the workload.
	Drain object.Drain `json:"drain,omitzero"`
	// At is where a custom kind keeps the metadata of its pods. Others are for the further places in the same object.
	At     object.Place  `json:"at,omitempty"`
	Others []PodMetadata `json:"others,omitempty"`
}
