package model

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Summary is the little that is remembered of a live object between reconciles.
type Summary struct {
	// Meta has the object's identity, versions, deletion state and ownership marks, and nothing else.
	Meta metav1.ObjectMeta
	// Fingerprint and PodsFingerprint are of the fields that Capstan's two field managers hold.
	Fingerprint, PodsFingerprint string
	// Health is as kstatus judges.
	Health Health
	// Standard is as the standard rule for its kind judges, and Ruled says that one has. Only Capstan's own objects are
	// judged so.
	Standard Health
	Ruled    bool
	// Reported says that a controller has written the status of a custom object.
	Reported bool
}

// Intact reports whether nobody has touched what Capstan wrote for e.
func (s Summary) Intact(e Entry) bool {
	fingerprint := s.Fingerprint
	if e.Role == RolePods {
		fingerprint = s.PodsFingerprint
	}
	return s.Meta.UID == e.UID && fingerprint == e.Fingerprint && s.Meta.DeletionTimestamp == nil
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
