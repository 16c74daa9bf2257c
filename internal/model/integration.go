package model

import (
	"cmp"
	"slices"
	"strings"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/object"
)

// InPlace reports whether a provider has made the integration, in whole or in part.
func (i Integration) InPlace() bool { return i.Status.State != v1alpha1.IntegrationSkipped }

// Origin says which capability's provider made an integration object.
type Origin struct {
	object.Ref
	// Key is the Integration's, and Source the Object's.
	Key    string `json:"key"`
	Source string `json:"source"`
}

// Origins lists those of all integration objects.
func (b *Bundle) Origins() []Origin {
	var origins []Origin
	for _, integration := range b.Integrations {
		for _, o := range integration.Objects {
			origins = append(origins, Origin{Ref: o.Ref(), Key: integration.Key, Source: o.Source})
		}
	}
	return origins
}

// OlderThan reports whether a view comes from an earlier stored state than the one that an Addon has followed, and
// would move the Addon back. That happens when the state is restored from an older backup than the Record.
func (c Capability) OlderThan(r *Record, key string) bool {
	latest := r.Latest()
	if latest == nil || c.Serial == 0 || c.Serial >= r.Compiled.Serials[key] {
		return false
	}
	return slices.ContainsFunc(latest.Outline.Integrations, func(i Integration) bool {
		return i.Key == key && i.Revision != c.ID()
	})
}

// Revoked says what the deployed Bundle asks for and has lost the platform's consent to, or returns "".
func (r *Record) Revoked() string {
	if r.Deployed == nil {
		return ""
	}
	var messages []string
	for _, i := range r.Deployed.Outline.Integrations {
		if i.Status.State == v1alpha1.IntegrationIncomplete && i.Withheld == "" {
			messages = append(messages, i.Status.Message)
		}
	}
	return strings.Join(messages, "; ")
}

// Verdict is what controllers say of the objects of one integration. It is not stored.
type Verdict struct {
	// Revision is the Integration's, once the Addon has finished deploying it.
	Revision string
	Required bool
	// All is of all its objects. Assigned leaves out those of a provider that only runs beside the Addon's own while a
	// swap lasts, and is what a rollout goes by: no failure of the old provider may keep an Addon from leaving it.
	All, Assigned Assessment
	// Awaited names the objects that controllers have yet to speak of: a Managed provider's, and those with data.
	Awaited string
}

// Assessment is the health of some objects, which is empty for an integration that is skipped.
type Assessment struct {
	Health v1alpha1.IntegrationHealth
	// Message names the objects that are Failed or Progressing, in their controllers' words.
	Message string
}

// Doubt says why the Addon's own provider is not known to serve it, where that could be known, or returns "".
func (v Verdict) Doubt() string { return cmp.Or(v.Assigned.Message, v.Awaited) }

// Awaiting returns the Verdict of an integration that has left entries out for now, which awaits names. Only a failure
// says more than that.
func (v Verdict) Awaiting(awaits string) Verdict {
	if awaits != "" && v.All.Health != v1alpha1.HealthFailed {
		v.All = Assessment{Health: v1alpha1.HealthProgressing, Message: awaits}
	}
	return v
}
