package ledger

import (
	"context"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/engine/lifecycle"
	"capstan.dev/capstan/internal/helm"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/object"
)

// Deploy is the Attempt that a revision tells of.
type Deploy struct {
	// Record has the Attempt, and its entry at the head of history.
	Record *model.Record
	Policy *lifecycle.Policy
	// Plan is what the Attempt has yet to do. It may be nil.
	Plan *model.Plan
	// Unpack gives the Bundle of a Snapshot. Most changes of status do without.
	Unpack func(context.Context, *model.Snapshot) (*model.Bundle, error)
	// Sealed, which may be nil, gives what to keep beside a revision that the deploy supersedes, or nil.
	Sealed func(revision int) []byte
}

// Pending returns the status of the revision while the deploy runs.
func (d Deploy) Pending() helm.Status { return helm.Status("pending-" + d.Record.Attempt.Operation) }

// Encode builds the Helm record of the deploy, and fails if that is too large. It is nil if no chart is deployed.
func (d Deploy) Encode(ctx context.Context, status helm.Status) (*corev1.Secret, error) {
	r, entry := d.Record, d.Record.History[0]
	b, err := d.Unpack(ctx, &r.Attempt.Snapshot)
	if err != nil || !b.HasChart() {
		return nil, err
	}
	objects, err := d.manifest(b)
	if err != nil {
		return nil, err
	}
	hooks, err := b.FinalHooks()
	if err != nil {
		return nil, err
	}
	release := helm.Release{
		Name: r.ReleaseName, Namespace: r.TargetNamespace, Revision: entry.HelmRevision,
		Status: status, Description: d.describe(status),
		FirstDeployed: r.History[len(r.History)-1].Time.Time, LastDeployed: entry.Time.Time,
		Chart: *b.Release.Chart, Values: b.Release.Values, Layers: b.Release.Layers,
		Objects: objects, Hooks: hooks, Notes: b.Release.Notes, LookedUp: b.Release.LookedUp,
		Labels: map[string]string{
			v1alpha1.LabelAddon:          r.Name,
			v1alpha1.LabelAddonNamespace: r.Namespace,
			v1alpha1.LabelHelmRevision:   strconv.Itoa(entry.HelmRevision),
			v1alpha1.LabelSequence:       strconv.FormatInt(entry.Sequence, 10),
			v1alpha1.LabelReleaseDigest:  r.Attempt.Snapshot.ReleaseDigest,
		},
	}
	return release.Secret()
}

// manifest returns the Release's objects as they are applied. Whatever Capstan would keep gets Helm's keep mark,
// because that is all that helm uninstall goes by.
func (d Deploy) manifest(b *model.Bundle) ([]model.Object, error) {
	policy, adopting := d.Policy.WithoutHandover(), map[model.Slot]bool{}
	if d.Plan != nil {
		for _, step := range d.Plan.Steps {
			adopting[step.Entry.Slot()] = step.Entry.Adopted
		}
	}
	var objects []model.Object
	for _, o := range b.Release.Objects {
		// Most objects are recorded as they are, and copies of them all would double a large Release.
		final := o.Content
		if _, changed := b.PodsOf(o.Ref()); changed {
			var err error
			if final, err = b.Final(o); err != nil {
				return nil, err
			}
		}
		slot := model.Slot{Ref: o.Ref()}
		known, _ := d.Record.Entry(slot)
		known.Ref, known.Adopted = slot.Ref, known.Adopted || adopting[slot]
		decision := policy.Decide(lifecycle.Subject{Entry: known, Desired: final})
		if known.Borrowed || decision.Delete.Strategy == v1alpha1.DeleteOrphan {
			final = final.DeepCopy()
			markKept(final)
		}
		o.Content = final
		objects = append(objects, o)
	}
	return objects, nil
}

func markKept(u *unstructured.Unstructured) {
	annotations := u.GetAnnotations()
	if annotations[lifecycle.HelmKeep] == "keep" {
		return
	}
	if annotations == nil {
		annotations = map[string]string{}
	}
	annotations[lifecycle.HelmKeep], annotations[v1alpha1.AnnotationProtected] = "keep", "true"
	u.SetAnnotations(annotations)
}

// Unmark takes from an object of a Helm record what Encode added to that of a Bundle.
func Unmark(u *unstructured.Unstructured, b *model.Bundle) {
	if u.GetAnnotations()[v1alpha1.AnnotationProtected] != "" {
		unstructured.RemoveNestedField(u.Object, "metadata", "annotations", v1alpha1.AnnotationProtected)
		unstructured.RemoveNestedField(u.Object, "metadata", "annotations", lifecycle.HelmKeep)
	}
	ref := object.RefOf(u)
	pods, ok := b.PodsOf(ref)
	if !ok {
		return
	}
	pods.Drain.RemoveFrom(u)
	pods.RemoveFrom(u)
}

// describe gives the line that helm history shows.
func (d Deploy) describe(status helm.Status) string {
	attempt, sequence := d.Record.Attempt, d.Record.History[0].Sequence
	switch {
	case status == helm.StatusFailed && attempt.Failure != nil:
		return attempt.Failure.Message
	case attempt.Operation == model.Sync:
		return fmt.Sprintf("Sequence %d of Addon %s", sequence, d.Record.Key())
	}
	return fmt.Sprintf("Sequence %d (%s) of Addon %s", sequence, attempt.Operation, d.Record.Key())
}
