package fields

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"capstan.dev/capstan/internal/lru"
	"capstan.dev/capstan/internal/object"
)

// Capstan's field managers.
const (
	// Manager applies whole objects.
	Manager = "capstan"
	// PodsManager applies pod metadata to workloads that something else deployed.
	PodsManager = "capstan-pods"
)

func appliedBy(manager string) func(metav1.ManagedFieldsEntry) bool {
	return func(e metav1.ManagedFieldsEntry) bool {
		return e.Manager == manager && e.Operation == metav1.ManagedFieldsOperationApply && e.Subresource == ""
	}
}

// Applied reports whether manager has applied any field of the object.
func Applied(live metav1.Object, manager string) bool {
	return slices.ContainsFunc(live.GetManagedFields(), appliedBy(manager))
}

// Fingerprint changes when someone else changes or removes a field that manager applied, because the field then
// leaves manager's entry. So drift shows in an object's metadata, and needs no comparison of content.
// If manager has applied nothing, it changes whenever anyone writes anything but status.
func Fingerprint(live metav1.Object, manager string) string {
	entries := live.GetManagedFields()
	if i := slices.IndexFunc(entries, appliedBy(manager)); i >= 0 {
		return fingerprintOf(entries[i])
	}
	h := sha256.New()
	for _, e := range entries {
		if e.Subresource == "" {
			h.Write([]byte(e.Manager + e.Time.String()))
			h.Write(parse(e).encode().GetRawBytes())
		}
	}
	return hex.EncodeToString(h.Sum(nil)[:fingerprintSize])
}

const fingerprintSize = 8

// fingerprints has some thousands, by the hash of an entry's bytes. Most events leave an object's entry as it was, and
// the objects of one chart have the same entries in every release.
var fingerprints = lru.New[[sha256.Size]byte, string](4096)

func fingerprintOf(entry metav1.ManagedFieldsEntry) string {
	var key [sha256.Size]byte
	if entry.FieldsV1 != nil {
		key = sha256.Sum256(entry.FieldsV1.GetRawBytes())
	}
	fingerprint, known := fingerprints.Get(key)
	if !known {
		// Re-encoded, because the JSON and the protobuf forms of an object order and escape keys differently.
		sum := sha256.Sum256(parse(entry).encode().GetRawBytes())
		fingerprint = hex.EncodeToString(sum[:fingerprintSize])
		fingerprints.Put(key, fingerprint, 1)
	}
	return fingerprint
}

// Others names the field managers other than Capstan's that have written the main resource, the latest first.
func Others(live metav1.Object) []string {
	entries := slices.Clone(live.GetManagedFields())
	slices.Reverse(entries)
	slices.SortStableFunc(entries, func(a, b metav1.ManagedFieldsEntry) int {
		if a.Time == nil || b.Time == nil {
			return 0
		}
		return b.Time.Compare(a.Time.Time)
	})
	var names []string
	for _, e := range entries {
		if e.Subresource == "" && !byCapstan(e) && !slices.Contains(names, e.Manager) {
			names = append(names, e.Manager)
		}
	}
	return names
}

// Scaled reports whether the object's replica count was last set through its scale subresource.
func Scaled(live metav1.Object) bool {
	return slices.ContainsFunc(live.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool {
		return e.Subresource == "scale" && parse(e).has("spec", "replicas")
	})
}

// Owned returns the fields of live that Manager has applied, by the given entries.
func Owned(live *unstructured.Unstructured, entries []metav1.ManagedFieldsEntry) map[string]any {
	i := slices.IndexFunc(entries, appliedBy(Manager))
	if i < 0 {
		return map[string]any{}
	}
	return extractObject(parse(entries[i]), live)
}

func extractObject(s set, live *unstructured.Unstructured) map[string]any {
	if len(s) == 0 {
		return map[string]any{}
	}
	content, _ := s.extract(live.Object).(map[string]any)
	return content
}

// Declared returns what a declarative tool last said the object should be: kubectl's last applied
// configuration, or the fields of Helm or of an applier. It returns nil for an object made some other way.
func Declared(live *unstructured.Unstructured) *unstructured.Unstructured {
	entries := live.GetManagedFields()
	var content map[string]any
	if i := slices.IndexFunc(entries, byHelm); i >= 0 {
		content = extractObject(parse(entries[i]), live)
	} else if last, ok := live.GetAnnotations()[corev1.LastAppliedConfigAnnotation]; ok {
		if utiljson.Unmarshal([]byte(last), &content) != nil {
			return nil
		}
	} else if i := slices.IndexFunc(entries, appliedBy("kubectl")); i >= 0 {
		content = extractObject(parse(entries[i]), live)
	}
	if content == nil {
		return nil
	}
	declared := (&unstructured.Unstructured{Object: content}).DeepCopy()
	if declared.GetKind() == "" {
		declared.SetGroupVersionKind(live.GroupVersionKind())
	}
	declared.SetNamespace(live.GetNamespace())
	declared.SetName(live.GetName())
	return declared
}

func byCapstan(e metav1.ManagedFieldsEntry) bool {
	return e.Manager == Manager || e.Manager == PodsManager
}

// byHelm recognises Helm by the annotation that it writes too, because a program built on Helm's SDK has its own
// manager name.
func byHelm(e metav1.ManagedFieldsEntry) bool {
	if e.Manager == Manager || e.Subresource != "" {
		return false
	}
	return e.Manager == "helm" || parse(e).has("metadata", "annotations", object.AnnotationReleaseName)
}

// Takeover returns managed fields in which Manager owns the fields of the given manifests that an earlier deployer set,
// so that the next apply removes whatever it leaves out. The deployer's other fields, such as defaults, stay in the
// object with no owner. Other managers keep theirs.
func Takeover(live *unstructured.Unstructured, manifests ...*unstructured.Unstructured) []metav1.ManagedFieldsEntry {
	manifests = slices.DeleteFunc(slices.Clone(manifests), func(m *unstructured.Unstructured) bool { return m == nil })
	declared := func(e metav1.ManagedFieldsEntry) set {
		all, kept := parse(e), set{}
		for _, m := range manifests {
			kept.add(all.within(m.Object))
		}
		return kept
	}
	entries := live.GetManagedFields()
	// Flux applies a chart and repairs its drift under one name, which gives it two entries.
	isDeployer := func(e metav1.ManagedFieldsEntry) bool {
		return e.Subresource == "" && slices.ContainsFunc(entries, func(h metav1.ManagedFieldsEntry) bool {
			return h.Manager == e.Manager && byHelm(h)
		})
	}
	if !slices.ContainsFunc(entries, byHelm) {
		creator := likeliestCreator(entries, declared)
		isDeployer = func(e metav1.ManagedFieldsEntry) bool { return e.Manager == creator && e.Subresource == "" }
	}

	ours := set{}
	var kept []metav1.ManagedFieldsEntry
	for _, e := range entries {
		switch {
		case e.Subresource == "" && byCapstan(e):
			ours.add(parse(e))
		case isDeployer(e):
			ours.add(declared(e))
		default:
			kept = append(kept, e)
		}
	}
	if len(entries) == 0 {
		return nil
	}
	return append(kept, entryOf(live, ours))
}

// likeliestCreator returns the manager that owns the most fields that the manifests declare, or "" if none owns any.
func likeliestCreator(entries []metav1.ManagedFieldsEntry, declared func(metav1.ManagedFieldsEntry) set) string {
	creator, most := "", 0
	for _, e := range entries {
		if n := declared(e).size(); e.Subresource == "" && n > most {
			creator, most = e.Manager, n
		}
	}
	return creator
}

// Claim returns managed fields in which Manager alone holds the fields at paths, so that the next apply removes them.
func Claim(
	live *unstructured.Unstructured, entries []metav1.ManagedFieldsEntry, paths ...Path,
) []metav1.ManagedFieldsEntry {
	ours := set{}
	var kept []metav1.ManagedFieldsEntry
	for _, e := range entries {
		held := parse(e)
		for _, path := range paths {
			held.remove(path)
		}
		if appliedBy(Manager)(e) {
			ours = held
		} else if len(held) > 0 {
			e.FieldsV1 = held.encode()
			kept = append(kept, e)
		}
	}
	for _, path := range paths {
		ours.insert(path)
	}
	return append(kept, entryOf(live, ours))
}

func entryOf(live *unstructured.Unstructured, s set) metav1.ManagedFieldsEntry {
	return metav1.ManagedFieldsEntry{
		Manager: Manager, Operation: metav1.ManagedFieldsOperationApply,
		APIVersion: live.GetAPIVersion(), FieldsType: "FieldsV1", FieldsV1: s.encode(),
	}
}
