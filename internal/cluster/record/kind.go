package record

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/fault"
	"capstan.dev/capstan/internal/model"
)

const (
	// labelKind holds a Kind's Name.
	labelKind = "capstan.dev/record"
	dataKey   = "record"
)

// Kind is one sort of value that the operator keeps, each in a Secret of its namespace, as gzipped JSON.
type Kind[T any] struct {
	// Name goes into the Secrets' label and type.
	Name string
	// Format is the version that is written. A release that changes the meaning of T's JSON raises it, and goes on
	// reading every earlier one.
	Format int
	// Whole reports whether a value is complete, and belongs in the Secret of that name.
	Whole func(v *T, secret string) bool
	// IfDeleted completes "restore it from a backup, or delete it to ...".
	IfDeleted string
	// Unknown, if it is set, names something in a value that only a newer Capstan knows, or returns "".
	Unknown func(v *T) string
	// SetStored, if it is set, notes in a value which stored copy it was read from.
	SetStored func(v *T, stored model.Stored)
}

type envelope[T any] struct {
	Format int `json:"format"`
	Record T   `json:"record"`
}

func (k Kind[T]) secretType() corev1.SecretType {
	return corev1.SecretType("capstan.dev/" + k.Name + "-record")
}

func (k Kind[T]) selector() string { return labelKind + "=" + k.Name }

// Encode returns the Secret that replaces the stored one with v.
func (k Kind[T]) Encode(name string, stored model.Stored, v *T) (*corev1.Secret, error) {
	data, err := compress(envelope[*T]{Format: k.Format, Record: v})
	if err != nil {
		return nil, err
	}
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, UID: stored.UID, ResourceVersion: stored.ResourceVersion, Labels: map[string]string{labelKind: k.Name},
		},
		Type: k.secretType(),
		Data: map[string][]byte{dataKey: data},
	}
	if stored.UID != "" {
		secret.Annotations = map[string]string{v1alpha1.AnnotationUID: string(stored.UID)}
	}
	return secret, nil
}

// Decode returns a Secret's value. Its errors have the reason RecordUnusable, and say what to do.
func (k Kind[T]) Decode(secret *corev1.Secret) (*T, error) {
	var stored envelope[T]
	// The format comes first, so it is read even if the rest does not fit T.
	v, err := &stored.Record, decompress(secret.Data[dataKey], &stored)
	if stored.Format > k.Format {
		return nil, unusable(secret, "has format %d, and this Capstan reads format %d; run the newer Capstan that wrote it",
			stored.Format, k.Format)
	}
	if err != nil || stored.Format < 1 || !k.Whole(v, secret.Name) {
		return nil, unusable(secret, "is damaged; restore it from a backup, or delete it to %s", k.IfDeleted)
	}
	if k.Unknown != nil {
		if unknown := k.Unknown(v); unknown != "" {
			return nil, unusable(secret, "has %s, which this Capstan does not know; run the newer Capstan that wrote it",
				unknown)
		}
	}
	if k.SetStored != nil {
		k.SetStored(v, storedAs(secret))
	}
	return v, nil
}

func unusable(secret *corev1.Secret, format string, args ...any) error {
	return fault.Stall(v1alpha1.ReasonRecordUnusable, "the record in Secret %s/%s %s",
		secret.Namespace, secret.Name, fmt.Sprintf(format, args...))
}

func storedAs(secret *corev1.Secret) model.Stored {
	return model.Stored{
		UID: secret.UID, ResourceVersion: secret.ResourceVersion, Created: secret.CreationTimestamp.Time,
		Original: secret.Annotations[v1alpha1.AnnotationUID] == string(secret.UID),
	}
}
