// Package released helps tests hold Capstan to what its releases stored.
//
// A digest that is stored is a format, though no type shows it. If a field is renamed, moved or added without
// omitempty, the digest of an unchanged input changes, and upgrading Capstan redeploys every app. Each package that
// stores a digest therefore pins its value in a digest_test.go. Those values and the samples here never change.
package released

import (
	"bytes"
	"embed"
	"encoding/json"
	"testing"
)

//go:embed samples
var samples embed.FS

// Sample decodes samples/NAME.json, which has every field that the first release's type had. Those of a later release
// are in a folder of its version.
func Sample[T any](t *testing.T, name string) *T {
	t.Helper()
	decoder, sample := json.NewDecoder(bytes.NewReader(sampleText(t, name))), new(T)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(sample); err != nil {
		t.Fatalf("the sample %s no longer decodes: %v", name, err)
	}
	return sample
}

func sampleText(t *testing.T, name string) []byte {
	t.Helper()
	text, err := samples.ReadFile("samples/" + name + ".json")
	if err != nil {
		t.Fatal(err)
	}
	return text
}

// Pin fails unless a digest has the value that was released.
func Pin(t *testing.T, what, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %q, and was released as %q", what, got, want)
	}
}
