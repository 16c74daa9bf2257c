// Package undecodable keeps one stored object that does not fit Capstan's Go types from breaking a whole list or watch.
//
// The CRDs refuse such values, but an earlier CRD may have admitted one, and no schema can bound how deeply free-form
// values nest. A typed client fails a whole list, or ends a watch, over one such object. So Tolerate puts a stand-in
// in its place, which has every field that does decode. It exists, can be given a status and can be deleted, and
// Error tells whoever would act on its spec not to.
package undecodable

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/fault"
)

// mark is the annotation that says which fields a stand-in lacks. It is set only in memory: a stored one is dropped.
const mark = "capstan.dev/undecodable"

const (
	// headroom is how many levels of nesting an object must leave for the lists, events and records that hold it.
	headroom = 100
	// deepestField bounds the search for the field at fault. No field of a schema lies deeper.
	deepestField = 9
	fieldsShown  = 5
)

// Error returns why an object is a stand-in, or nil if it decoded completely.
func Error(o metav1.Object) error {
	if why := o.GetAnnotations()[mark]; why != "" {
		return fault.Stall(v1alpha1.ReasonInvalidSpec, "%s", why)
	}
	return nil
}

var scheme = sync.OnceValue(func() *runtime.Scheme {
	s := runtime.NewScheme()
	utilruntime.Must(v1alpha1.AddToScheme(s))
	return s
})

// decodable returns the JSON of an object, or that of its stand-in. Anything not of Capstan's kinds is unchanged.
func decodable(raw []byte) ([]byte, error) {
	var kind metav1.TypeMeta
	if err := utiljson.Unmarshal(raw, &kind); err != nil {
		return nil, err
	}
	empty, err := scheme().New(kind.GroupVersionKind())
	if _, isObject := empty.(metav1.Object); err != nil || !isObject {
		return raw, nil //nolint:nilerr // It is a Status, a Table or bare metadata.
	}
	if decode(raw, empty) == nil && !bytes.Contains(raw, []byte(mark)) {
		return raw, nil
	}

	u := &unstructured.Unstructured{}
	if err := utiljson.Unmarshal(raw, &u.Object); err != nil {
		return nil, err
	}
	unstructured.RemoveNestedField(u.Object, "metadata", "annotations", mark)
	var lacks []string
	for _, f := range prune(u.Object, nil, empty) {
		if f.path[0] != "spec" {
			continue // Status is written anew, and nothing reads the managed fields.
		}
		lacks = append(lacks, f.String())
		if f.governsApp() && kind.Kind == "Addon" {
			freeze(u)
		}
	}
	if len(lacks) > 0 {
		why := strings.Join(lacks[:min(len(lacks), fieldsShown)], "; ") +
			". Correct or remove it; until then the spec is not acted on, and what runs stays"
		if err := unstructured.SetNestedField(u.Object, why, "metadata", "annotations", mark); err != nil {
			return nil, err
		}
	}
	return json.Marshal(u.Object)
}

// endlessQuantity matches a size such as 1e-2000000000, which parsing would work out digit by digit.
var endlessQuantity = regexp.MustCompile(`^.{65}|[eE][-+]?[0-9]{4}`)

// decode returns the error that a typed client would meet. It does not change empty.
func decode(raw []byte, empty runtime.Object) error {
	if nestedTooDeeply(raw) {
		return errors.New("it is nested too deeply")
	}
	if _, isCapability := empty.(v1alpha1.Capability); isCapability {
		var sized struct {
			Spec struct {
				Storage struct{ Size string }
			}
		}
		if json.Unmarshal(raw, &sized) == nil && endlessQuantity.MatchString(sized.Spec.Storage.Size) {
			return errors.New("it has too many digits")
		}
	}
	return utiljson.Unmarshal(raw, empty.DeepCopyObject())
}

func nestedTooDeeply(raw []byte) bool {
	const jsonDepth = 10000 // That of encoding/json. Each level takes two bytes.
	return len(raw) > 2*(jsonDepth-headroom) &&
		!json.Valid(slices.Concat(bytes.Repeat([]byte("["), headroom), raw, bytes.Repeat([]byte("]"), headroom)))
}

// failure is a field that does not decode.
type failure struct {
	path []string
	err  error
}

func (f failure) String() string {
	why := f.err.Error()
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](f.err); ok {
		why = fmt.Sprintf("%s does not fit %s", mismatch.Value, mismatch.Type)
	}
	return fmt.Sprintf("%.300s: the stored value cannot be read (%.200s)", strings.Join(f.path, "."), why)
}

// governsApp reports whether an Addon's field affects what may be repaired or deleted, or with whose rights.
func (f failure) governsApp() bool {
	if wholeSpec := len(f.path) == 1; wholeSpec {
		return true
	}
	switch f.path[1] {
	case "lifecycle":
		return f.path[len(f.path)-1] != "timeout"
	case "releaseName", "targetNamespace", "serviceAccountName", "suspend":
		return true
	}
	return false
}

// freeze suspends a stand-in and sets delete: Orphan, because its lifecycle may not be the one that its author wrote.
func freeze(addon *unstructured.Unstructured) {
	// Neither fails, because a parent that is no map has been pruned.
	_ = unstructured.SetNestedField(addon.Object, true, "spec", "suspend")
	_ = unstructured.SetNestedField(addon.Object, string(v1alpha1.DeleteOrphan), "spec", "lifecycle", "delete")
}

// prune removes the fields that do not decode from the map at path, and returns them. It tries each member in an
// object that has nothing else. A list goes whole, because its other items may mean something else without one.
func prune(members map[string]any, path []string, empty runtime.Object) []failure {
	var failures []failure
	for _, name := range slices.Sorted(maps.Keys(members)) {
		at := append(slices.Clone(path), name)
		err := decodeAlone(members[name], at, empty)
		if err == nil {
			continue
		}
		inner, isMap := members[name].(map[string]any)
		if isMap && len(at) < deepestField && decodeAlone(map[string]any{}, at, empty) == nil {
			failures = append(failures, prune(inner, at, empty)...)
			continue
		}
		delete(members, name)
		failures = append(failures, failure{at, err})
	}
	return failures
}

func decodeAlone(value any, path []string, empty runtime.Object) error {
	for _, name := range slices.Backward(path) {
		value = map[string]any{name: value}
	}
	raw, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return decode(raw, empty)
}
