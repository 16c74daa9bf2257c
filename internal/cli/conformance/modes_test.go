package conformance_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"capstan.dev/capstan/internal/cli/conformance"
)

func TestEachModeIsTestedUnlessTheConfigChoosesOne(t *testing.T) {
	mesh := builtinNamed("mesh.istio")
	delete(mesh.Spec.Files, "ambient.cue")

	found := problems(run(t, mesh, conformance.Options{}))
	inOtherMode := func(problem string) bool { return strings.Contains(problem, ": in mode Ambient: ") }
	if len(found) == 0 || len(slices.DeleteFunc(slices.Clone(found), inOtherMode)) > 0 {
		t.Errorf("want problems in mode Ambient alone, got %q", found)
	}
	if found := problems(run(t, mesh, conformance.Options{Config: json.RawMessage(`{"mode": "Sidecar"}`)})); found != nil {
		t.Errorf("with Sidecar chosen, got %q", found)
	}
}
