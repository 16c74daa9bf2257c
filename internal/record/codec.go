// Package record stores each Addon's Record in a Secret in the operator's namespace.
package record

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/fault"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/object"
)

// format is the version of the stored Record, the Bundle in it included. A release that changes the meaning of
// either raises it, and goes on reading every earlier one.
const format = 1

const secretType corev1.SecretType = "capstan.dev/addon-record"

const (
	dataKey = "record"

	// LabelKind tells Records from the parts of large Bundles. labelOf names the Record that a part belongs to.
	LabelKind  = "capstan.dev/record"
	labelOf    = "capstan.dev/record-of"
	kindRecord = "addon"
	kindPart   = "part"
)

type envelope struct {
	Format int           `json:"format"`
	Record *model.Record `json:"record"`
}

// Name returns the name of the Secret that holds an Addon's Record. A namespace has no dots, so it is unambiguous.
func Name(key model.Key) string { return "capstan.addon." + key.Namespace + "." + key.Name }

func encode(r *model.Record) (*corev1.Secret, error) {
	data, err := Compress(envelope{Format: format, Record: r})
	if err != nil {
		return nil, err
	}
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Name: Name(r.Key()), UID: r.Stored.UID, ResourceVersion: r.Stored.ResourceVersion,
			Labels: map[string]string{LabelKind: kindRecord},
		},
		Type: secretType,
		Data: map[string][]byte{dataKey: data},
	}, nil
}

func decode(secret *corev1.Secret) (*model.Record, error) {
	var head struct {
		Format int             `json:"format"`
		Record json.RawMessage `json:"record"`
	}
	unusable := func(why, next string) error {
		return fault.Stall(v1alpha1.ReasonRecordUnusable, "the record in Secret %s/%s %s; %s", secret.Namespace, secret.Name, why, next)
	}
	const restore = "restore it from a backup, or delete it to have it rebuilt from the Helm release"
	if Decompress(secret.Data[dataKey], &head) != nil {
		return nil, unusable("is damaged", restore)
	}
	if head.Format != format {
		return nil, unusable(fmt.Sprintf("has format %d, and this Capstan reads format %d", head.Format, format), "run the newer Capstan that wrote it")
	}
	r := &model.Record{}
	if json.Unmarshal(head.Record, r) != nil || Name(r.Key()) != secret.Name {
		return nil, unusable("is damaged", restore)
	}
	r.Stored = model.Stored{UID: secret.UID, ResourceVersion: secret.ResourceVersion, Parts: partsOf(r)}
	return r, nil
}

// Pack turns a Bundle into a Snapshot.
func Pack(b *model.Bundle) (*model.Snapshot, error) {
	packed, err := Compress(b)
	if err != nil {
		return nil, fmt.Errorf("pack the bundle: %w", err)
	}
	outline := *b
	outline.Release, outline.Secrets, outline.Pods = nil, nil, nil
	outline.Requests = v1alpha1.Integrations{}
	outline.Integrations = slices.Clone(b.Integrations)
	for i := range outline.Integrations {
		outline.Integrations[i].Objects = nil
	}
	return &model.Snapshot{
		Digest: b.Digest(), ReleaseDigest: b.ReleaseDigest(),
		Floating: b.HasChart() && b.Release.Chart.Floating,
		Outline:  outline, Packed: packed,
	}, nil
}

func ownerLabel(key model.Key) string { return object.Digest(key.String()) }

// A gzip writer holds about a megabyte, which costs more to allocate than a small record does to compress.
var writers = sync.Pool{New: func() any {
	w, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // The level is valid.
	return w
}}

// Compress returns the JSON of v, gzipped.
func Compress[T any](v T) ([]byte, error) {
	var out bytes.Buffer
	w := writers.Get().(*gzip.Writer) //nolint:forcetypeassert // The pool holds nothing else.
	defer writers.Put(w)
	w.Reset(&out)
	if err := json.NewEncoder(w).Encode(v); err != nil {
		return nil, err
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	return bytes.Clone(out.Bytes()), nil
}

// Decompress undoes Compress.
func Decompress[T any](data []byte, into *T) error {
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return err
	}
	text, err := io.ReadAll(r)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}
