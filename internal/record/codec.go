// Package record keeps what must outlast status in Secrets of the operator's namespace: each Addon's Record, and
// any other Kind of value.
package record

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/model"
)

// records is the Kind of an Addon's Record. Its format is that of the Bundles in it too.
var records = Kind[model.Record]{
	Name: "addon", Format: 1,
	Whole:     func(r *model.Record, secret string) bool { return Name(r.Key()) == secret },
	IfDeleted: "have it rebuilt from the Helm release",
}

const namePrefix = "capstan.addon."

// Name returns the name of the Secret that holds an Addon's Record. A namespace has no dots, so it is unambiguous.
func Name(key model.Key) string { return namePrefix + key.Namespace + "." + key.Name }

// keyOf undoes Name.
func keyOf(secret string) model.Key {
	namespace, name, _ := strings.Cut(strings.TrimPrefix(secret, namePrefix), ".")
	return model.Key{Namespace: namespace, Name: name}
}

func decode(secret *corev1.Secret) (*model.Record, error) {
	r, err := records.Decode(secret)
	if err == nil {
		r.Stored = model.Stored{UID: secret.UID, ResourceVersion: secret.ResourceVersion, Parts: partsOf(r)}
	}
	return r, err
}

// Pack turns a Bundle into a Snapshot.
func Pack(b *model.Bundle) (*model.Snapshot, error) {
	packed, err := compress(b)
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

// A gzip writer holds about a megabyte, which costs more to allocate than a small record does to compress.
var writers = sync.Pool{New: func() any {
	w, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // The level is valid.
	return w
}}

// compress returns the JSON of v, gzipped.
func compress[T any](v T) ([]byte, error) {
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

// decompress undoes compress.
func decompress[T any](data []byte, into *T) error {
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
