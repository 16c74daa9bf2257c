package rollout

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/fault"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/record"
)

// format is the version of the stored State. A release that changes its meaning raises it, and goes on reading
// every earlier one.
const format = 1

// A State is kept in a Secret, because a revision holds the values that override a provider's charts.
const secretType corev1.SecretType = "capstan.dev/capability-record"

const (
	dataKey    = "record"
	recordKind = "capability"
)

type envelope struct {
	Format int             `json:"format"`
	Record json.RawMessage `json:"record"`
}

// SecretName returns the name of the Secret that holds a capability's State.
func SecretName(key string) string { return "capstan.capability." + strings.ToLower(key) }

// encode drops the revisions that s no longer names, and returns its Secret.
func encode(s *State) (*corev1.Secret, error) {
	named := s.named()
	maps.DeleteFunc(s.Revisions, func(id string, _ *model.Revision) bool { return !named[id] })
	state, err := json.Marshal(s)
	if err != nil {
		return nil, err
	}
	data, err := record.Compress(envelope{Format: format, Record: state})
	if err != nil {
		return nil, err
	}
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Name: SecretName(s.Key), UID: s.Stored.UID, ResourceVersion: s.Stored.ResourceVersion,
			Labels: map[string]string{record.LabelKind: recordKind},
		},
		Type: secretType,
		Data: map[string][]byte{dataKey: data},
	}, nil
}

func decode(secret *corev1.Secret) (*State, error) {
	unusable := func(why, next string) error {
		return fault.Stall(v1alpha1.ReasonRecordUnusable, "the record in Secret %s/%s %s; %s", secret.Namespace, secret.Name, why, next)
	}
	const restore = "restore it from a backup, or delete it to put every Addon on the provider of the spec at once"
	var head envelope
	if record.Decompress(secret.Data[dataKey], &head) != nil {
		return nil, unusable("is damaged", restore)
	}
	if head.Format != format {
		return nil, unusable(fmt.Sprintf("has format %d, and this Capstan reads format %d", head.Format, format), "run the newer Capstan that wrote it")
	}
	s := &State{}
	if json.Unmarshal(head.Record, s) != nil || SecretName(s.Key) != secret.Name || !s.whole() {
		return nil, unusable("is damaged", restore)
	}
	s.Stored = model.Stored{UID: secret.UID, ResourceVersion: secret.ResourceVersion}
	return s, nil
}

// whole reports whether the State holds every revision that it needs.
func (s *State) whole() bool {
	for id := range s.named() {
		if s.Revisions[id] == nil {
			return false
		}
	}
	return s.InEffect() != nil && s.Target() != nil && s.Default.Active != ""
}
