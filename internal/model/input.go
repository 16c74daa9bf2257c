package model

import (
	"encoding/json"

	"capstan.dev/capstan/apis/v1alpha1"
)

// DefaultValuesKey is the key of an entry of valuesFrom that names none.
const DefaultValuesKey = "values.yaml"

// Input is all that compiling one Addon depends on, apart from its chart and what it reads through a Cluster.
type Input struct {
	Addon    *v1alpha1.Addon
	Platform Platform
	// SourcePolicies has all of the platform's, sorted by name.
	SourcePolicies []v1alpha1.SourcePolicy
	// Previous is the Addon's latest Bundle, if it has one. Its chart is reused while spec.source is unchanged,
	// its render while Release.Key is, and its generated values always.
	Previous *Bundle
	// Refresh resolves spec.source again even though it is unchanged.
	Refresh bool
	// Render, if it is set, has the chart rendered again, and becomes the Release's Render.
	Render string
	// Restore is an earlier Bundle with a chart, whose Release takes the place of a render. Addon then has its Basis.
	Restore *Bundle
	// PostponeRotation leaves the generated values as they are, whatever tokens the Addon has.
	PostponeRotation bool
	// AsTenant says that this is a preview which may not read the platform's Secrets.
	AsTenant bool
	// Widening matters only if Previous lacks Full coverage.
	Widening Widening
	// Upgrade and HelmRevision are what a new render sees as .Release.IsUpgrade and .Release.Revision.
	Upgrade      bool
	HelmRevision int
	// Dir is the folder that spec.source.path is relative to. It is empty in the operator, which refuses paths.
	Dir string
}

// Platform is the platform as one Addon sees it. During a rollout, two Addons may see it differently.
type Platform struct {
	// Namespace is the operator's. An Addon in it is the platform's own, and is not confined.
	Namespace string      `json:"namespace"`
	Images    ImagePolicy `json:"images,omitzero"`
	// PolicyVersion changes when a SourcePolicy does, and is empty if there is none.
	PolicyVersion string `json:"-"`
	// Capabilities has an entry, by key, for each capability that is declared.
	Capabilities map[string]Capability `json:"capabilities,omitempty"`
}

// ImagePolicy redirects the images of every workload, for an air gap.
type ImagePolicy struct {
	// Registry replaces each image's registry host.
	Registry string `json:"registry,omitempty"`
	// PullSecret is added to each pod template's imagePullSecrets.
	PullSecret string `json:"pullSecret,omitempty"`
}

// Capability is one capability as one Addon sees it.
type Capability struct {
	// Ready says that the capability has been Ready once. Offline, every declared capability has.
	Ready bool `json:"ready,omitempty"`
	// Active is the revision that the Addon is assigned to. It is nil if the capability is Withdrawn or Unknown.
	Active *Revision `json:"active"`
	// Beside is the other provider, while a swap has two of them running.
	Beside *Revision `json:"beside,omitempty"`
	// Relaxed says that a Strict mesh accepts plaintext for this Addon, while a swap lasts.
	Relaxed bool `json:"relaxed,omitempty"`

	// OtherModes lists the modes of Active's provider, other than its own, that some Addons are still in. It is set
	// only for installing.
	OtherModes []string `json:"-"`
	// Withdrawn says that the capability is being deleted, which is the only thing that takes it off an Addon.
	Withdrawn bool `json:"-"`
	// Unknown says why it is not known what the capability is. Nothing that depends on it may be compiled.
	Unknown string `json:"-"`
	// Undeclared says that an Unknown capability has left no trace but in the Addon's own Record.
	Undeclared bool `json:"-"`
	// Mandated says that the spec of an Unknown capability requires it of the Addon.
	Mandated bool `json:"-"`
	// Serial grows with each change of the capability's stored state. It is 0 for a view that is not from there.
	Serial int64 `json:"-"`
	// LeftOut says why the Addon's share is not in the provider's Aggregate.
	LeftOut string `json:"-"`
}

// ID identifies this view of the capability. It begins with the ID of Active, and is no more than that outside
// a swap. An Integration records it, which is how a rollout learns that an Addon has moved.
func (c Capability) ID() string {
	if c.Active == nil {
		return ""
	}
	id := c.Active.ID
	if c.Beside != nil {
		id += "+" + c.Beside.ID
	}
	if c.Relaxed {
		id += "+relaxed"
	}
	return id
}

// Variant is a provider in one of its modes. A rollout from one Variant to another is a swap.
type Variant struct {
	Provider string
	// Mode is empty for the default one, which is all that most providers have.
	Mode string
}

func (v Variant) String() string {
	if v.Mode == "" {
		return v.Provider
	}
	return v.Provider + " in mode " + v.Mode
}

// Variant returns the revision's provider and mode.
func (r *Revision) Variant() Variant { return Variant{r.Provider, r.Mode} }

// Revision is one provider's definition together with one set of settings. It never changes; it is stored with
// the capability's record, so its JSON is part of that format.
type Revision struct {
	// ID is a digest of the rest.
	ID       string `json:"id"`
	Provider string `json:"provider"`
	// Mode is as in Variant. It follows from Files and Spec, so ID leaves it out.
	Mode string `json:"mode,omitempty"`
	// Files is the provider's CUE, by file name.
	Files map[string]string `json:"files"`
	// Spec is the capability's spec, less what only steers a rollout.
	Spec json.RawMessage `json:"spec"`
	// Definition is nil for a built-in capability. Only its ID goes into the Revision's.
	Definition *Definition `json:"definition,omitempty"`
}
