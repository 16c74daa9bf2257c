package object

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Scopes knows which kinds are namespaced: those that a cluster serves, and those that are about to be defined.
type Scopes struct {
	served, defined map[schema.GroupKind]bool
}

// NewScopes starts from the served kinds, each true if it is namespaced. It does not change that map.
func NewScopes(served map[schema.GroupKind]bool) *Scopes {
	return &Scopes{served: served, defined: map[schema.GroupKind]bool{}}
}

// AddCRD learns the kind that u defines, if it is a CRD.
func (s *Scopes) AddCRD(u *unstructured.Unstructured) {
	if u.GroupVersionKind().GroupKind() != CRD {
		return
	}
	spec := mapAt(u.Object, "spec")
	group, _ := spec["group"].(string)
	kind, _ := mapAt(spec, "names")["kind"].(string)
	s.defined[schema.GroupKind{Group: group, Kind: kind}] = spec["scope"] != "Cluster"
}

// Place puts u in namespace if it names none, and removes a stray namespace if its kind has none. A kind that is
// not known counts as namespaced. As in Helm, a namespace that YAML took for a number or a boolean counts as none.
func (s *Scopes) Place(u *unstructured.Unstructured, namespace string) {
	kind := u.GroupVersionKind().GroupKind()
	namespaced, known := s.served[kind]
	if !known {
		namespaced, known = s.defined[kind]
	}
	if known && !namespaced {
		u.SetNamespace("")
	} else if u.GetNamespace() == "" {
		u.SetNamespace(namespace)
	}
}
