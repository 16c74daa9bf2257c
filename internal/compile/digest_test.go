package compile

import (
	"encoding/json"
	"testing"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/compile/patch"
	"capstan.dev/capstan/internal/cue"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/released"
)

func TestStoredDigestsAreAsReleased(t *testing.T) {
	spec := released.Sample[v1alpha1.AddonSpec](t, "addon")
	released.Pin(t, "a source", sourceID(*spec.Source), "380df63cae182482932616ca")

	r := &run{translated: &cue.Output{}}
	released.Pin(t, "the key of an empty render", r.releaseKey(nil), "ca3d163bab05538182722614")
	r.chart, r.values = &chart{Chart: model.Chart{Digest: "sha256:0"}}, json.RawMessage(`{"a":1}`)
	r.translated.Objects = []cue.Object{{Content: json.RawMessage(`{"b": 1.0, "a": "<"}`)}}
	r.Platform.Images = model.ImagePolicy{Registry: "mirror.example.com", PullSecret: "pull"}
	fullKey := r.releaseKey([]patch.Patch{{Patch: spec.Patches[0]}})
	released.Pin(t, "the key of a full one", fullKey, "e7d308b226afec945e8ce871")
	released.Pin(t, "a source of 0.2", sourceID(*released.Sample[v1alpha1.AddonSpec](t, "0.2/addon").Source),
		"152e2f58f30e44570ae1ac98")
}
