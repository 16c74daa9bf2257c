// Package manifest is the one place that reads users' files. It takes them as people save them, decodes Capstan's
// kinds, and remembers where each field was written.
//
// Scalars read as they do in kubectl and Helm, with one exception: text is kept as it was written wherever a schema
// wants a string, so an unquoted 1.10 is never 1.1.
package manifest

import (
	"errors"
	"io"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/fault"
)

// Document is one object, and where it was read.
type Document struct {
	// File is the name that errors use. Dir is the folder that the object's paths are relative to.
	File, Dir string
	Object    *unstructured.Unstructured

	origin origin
}

// Locate rewrites each failure in err as "file:line:column: field: message", in the order of the file. Each keeps its
// class and reason. One with no Field, or with one that was not written, gets the nearest position around it.
func (d *Document) Locate(err error) error { return d.origin.locate(err) }

// Position returns the "file:line:column" of a field, or of the object for "".
func (d *Document) Position(field string) string {
	from := d.origin.setterOf(field)
	at, _ := from.find(field)
	return from.file.where(at)
}

// Addon is a valid Addon.
type Addon struct {
	*Document
	Addon *v1alpha1.Addon
}

// Capability is a valid capability of any kind. Its Document is nil if it is from a cluster, and not from a file.
type Capability struct {
	*Document
	Capability v1alpha1.Capability
}

// Provider is a CapabilityProvider of a valid shape. Its CUE has not been compiled.
type Provider struct {
	*Document
	Provider *v1alpha1.CapabilityProvider
}

// Policy is a SourcePolicy of a valid shape. Its keys have not been read.
type Policy struct {
	*Document
	Policy *v1alpha1.SourcePolicy
}

// Set is what some files hold, each list in the order of reading.
type Set struct {
	Addons       []Addon
	Capabilities []Capability
	Providers    []Provider
	Policies     []Policy
	// Definitions are not evaluated, and Capabilities lacks those of defined kinds, until Define is called.
	Definitions []Definition
	// Others are of kinds that are not Capstan's.
	Others []*Document
	// Invalid holds the objects of Capstan's kinds that were refused, so that what refers to one need not be refused too.
	Invalid []*Document

	// undefined holds the objects of capstan.dev whose kinds only a CapabilityDefinition can give.
	undefined []*Document
}

// SourcePolicies returns the Policies without their documents.
func (s *Set) SourcePolicies() []v1alpha1.SourcePolicy {
	var policies []v1alpha1.SourcePolicy
	for _, p := range s.Policies {
		policies = append(policies, *p.Policy)
	}
	return policies
}

// Options says how to read.
type Options struct {
	// Stdin is read for the path "-".
	Stdin io.Reader
	// Namespace is given to an Addon that names none. It defaults to "default".
	Namespace string
	// Built is what Kustomizations gave. It is read after the paths.
	Built []Built
}

// Read reads files, folders and "-". The error joins every problem in them, each with its position; the Set is never
// nil, and holds whatever had none.
func Read(paths []string, options Options) (*Set, error) {
	r := readAll(paths, options)
	r.refuseMisspeltKinds()
	if r.errs == nil && len(r.defined) == 0 {
		names := strings.Join(paths, ", ")
		if names == "-" {
			names = stdinName
		}
		r.fail(fault.Stall(v1alpha1.ReasonInvalidSpec, "%s: found no objects", names))
	}
	return r.set, errors.Join(r.errs...)
}
