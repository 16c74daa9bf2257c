// Package record keeps what must outlast status in Secrets of the operator's namespace. A Kind says how a value is
// encoded, a SecretStore caches and writes the values of one Kind, and Store is that for the Addons' Records.
package record

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/fair"
	"capstan.dev/capstan/internal/fault"
	"capstan.dev/capstan/internal/model"
)

// records is the Kind of an Addon's Record. Its format is that of the Bundles in it too.
var records = Kind[model.Record]{
	Name: "addon", Format: 1,
	Whole:     func(r *model.Record, secret string) bool { return Name(r.Key()) == secret && consistent(r) },
	IfDeleted: "have it rebuilt from the Helm release",
	Unknown:   unknownStep,
	SetStored: func(r *model.Record, stored model.Stored) {
		stored.Parts = partsOf(r)
		r.Stored = stored
	},
}

const namePrefix = "capstan.addon."

// Name returns the name of the Secret that holds an Addon's Record. A namespace has no dots, so it is unambiguous.
func Name(key model.Key) string { return namePrefix + key.Namespace + "." + key.Name }

// keyOf undoes Name.
func keyOf(secret string) model.Key {
	namespace, name, _ := strings.Cut(strings.TrimPrefix(secret, namePrefix), ".")
	return model.Key{Namespace: namespace, Name: name}
}

// consistent reports whether a Record holds all that the engine takes for granted in one.
func consistent(r *model.Record) bool {
	if a := r.Attempt; a != nil && a.Operation != model.Sync && len(r.History) == 0 {
		return false
	}
	return r.TakenOver == 0 || !r.Released() || len(r.History) > 0
}

// unknownStep names an operation or a phase of the Record that this Capstan could not carry on from, or returns "".
func unknownStep(r *model.Record) string {
	operations := []model.Operation{model.Install, model.Upgrade, model.Rollback, model.Sync}
	switch a := r.Attempt; {
	case a != nil && !slices.Contains(operations, a.Operation):
		return fmt.Sprintf("the operation %q", a.Operation)
	case a != nil && !slices.Contains(a.Phases(), a.Phase):
		return fmt.Sprintf("the phase %q", a.Phase)
	case r.Removal != nil && !slices.Contains(r.Removal.Phases(), r.Removal.Phase):
		return fmt.Sprintf("the phase %q", r.Removal.Phase)
	}
	return ""
}

// Pack turns a Bundle into a Snapshot.
func Pack(b *model.Bundle) (*model.Snapshot, error) {
	packed, err := compress(b)
	if err != nil {
		return nil, fmt.Errorf("pack the bundle: %w", err)
	}
	outline := *b
	outline.Release, outline.Secrets, outline.Pods = nil, nil, nil
	outline.Basis, outline.Recipe, outline.Retired, outline.Rotated = nil, nil, nil, nil
	outline.Requests = v1alpha1.Integrations{}
	outline.Integrations = slices.Clone(b.Integrations)
	for i := range outline.Integrations {
		outline.Integrations[i].Objects = nil
	}
	snapshot := &model.Snapshot{
		Digest: b.Digest(), ReleaseDigest: b.ReleaseDigest(), Outline: outline, Origins: b.Origins(), Packed: packed,
	}
	if b.HasChart() {
		snapshot.Floating, snapshot.Saw = b.Release.Chart.Floating, b.Release.Saw
	}
	return snapshot, nil
}

// unpack returns the Bundle that Pack packed, once the memory budget has room for it.
func unpack(ctx context.Context, packed []byte) (*model.Bundle, error) {
	if err := fair.Reserve(ctx, fair.CostOfGzipped(packed)); err != nil {
		return nil, err
	}
	b := &model.Bundle{}
	if decompress(packed, b) != nil {
		return nil, fault.Stall(v1alpha1.ReasonRecordUnusable, "the stored render is damaged; %s", restoreOrRebuild)
	}
	return b, nil
}

// A gzip writer holds about a megabyte, which costs more to allocate than a small record does to compress.
var writers = sync.Pool{New: func() any {
	w, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // The level is valid.
	return w
}}

var readers = sync.Pool{New: func() any { return &gzip.Reader{} }}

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
	r := readers.Get().(*gzip.Reader) //nolint:forcetypeassert // The pool holds nothing else.
	defer readers.Put(r)
	if err := r.Reset(bytes.NewReader(data)); err != nil {
		return err
	}
	text, err := io.ReadAll(r)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}
