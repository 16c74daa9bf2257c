package model

import (
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/object"
)

// Summary is the little that is remembered of a live object between reconciles.
type Summary struct {
	UID             types.UID
	ResourceVersion string
	// marks has the values of ownershipMarks, which the objects of one Addon share.
	marks unique.Handle[[len(ownershipMarks)]string]
	// Fingerprint and PodsFingerprint are of the fields that Capstan's two field managers hold.
	Fingerprint, PodsFingerprint string
	// Health is as kstatus judges.
	Health Health
	// Ruled is as a health rule judges, and Rule tells which one has, if any. Only Capstan's own objects are judged so.
	Ruled Health
	Rule  RuleID
	// Reported says that a controller has written the status of a custom object.
	Reported bool
	Deleting bool
}

// RuleID stands for the expressions of a health rule.
type RuleID unique.Handle[[3]string]

var ownershipMarks = [...]string{
	v1alpha1.AnnotationOwner, v1alpha1.AnnotationOrphanedBy,
	object.AnnotationReleaseName, object.AnnotationReleaseNamespace,
}

// NewSummary returns a Summary that has an object's identity and its marks of ownership.
func NewSummary(live metav1.Object) Summary {
	var marks [len(ownershipMarks)]string
	annotations := live.GetAnnotations()
	for i, key := range ownershipMarks {
		marks[i] = annotations[key]
	}
	return Summary{
		UID: live.GetUID(), ResourceVersion: live.GetResourceVersion(), marks: unique.Make(marks),
		Deleting: live.GetDeletionTimestamp() != nil,
	}
}

// Ownership returns all of the object's metadata that tells whose it is.
func (s Summary) Ownership() metav1.Object {
	annotations := map[string]string{}
	for i, value := range s.marks.Value() {
		if value != "" {
			annotations[ownershipMarks[i]] = value
		}
	}
	return &metav1.ObjectMeta{UID: s.UID, Annotations: annotations}
}

// Alike reports whether two Summaries differ at most in their version.
func (s Summary) Alike(other Summary) bool {
	other.ResourceVersion = s.ResourceVersion
	return s == other
}

// Intact reports whether nobody has touched what Capstan wrote for e.
func (s Summary) Intact(e Entry) bool {
	fingerprint := s.Fingerprint
	if e.Role == RolePods {
		fingerprint = s.PodsFingerprint
	}
	return s.UID == e.UID && fingerprint == e.Fingerprint && !s.Deleting
}

// HealthState says whether an object does its job.
type HealthState int

// The states of health.
const (
	Healthy HealthState = iota
	Progressing
	// Broken objects have given up, so waiting out a timeout for them is pointless.
	Broken
	// Unconfirmed objects have no controller that has spoken of them.
	Unconfirmed
)

// Health is an object's state, and why it is not healthy if it is not.
type Health struct {
	State   HealthState
	Message string
}
