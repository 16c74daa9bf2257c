package rollout

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"capstan.dev/capstan/apis/v1alpha1"
)

func TestAChangeOfModeIsASwap(t *testing.T) {
	w := newWorld(t, v1alpha1.KeyMesh, 3)
	if _, err := Aim(w.state, w.state.Key, revision("a2x"), v1alpha1.SwapSpec{}); err == nil ||
		!strings.Contains(err.Error(), "spec.swap.allowPlaintext") {
		t.Errorf("without consent: %v", err)
	}
	w.aim("a2x")
	if _, err := Aim(w.state, w.state.Key, revision("b1"), w.seen.Steering); err == nil ||
		!strings.Contains(err.Error(), "from a to a in mode x has not ended") {
		t.Errorf("a third choice: %v", err)
	}
	if diff := cmp.Diff([]string{
		"Relaxing 00,01 to a1+a2x+relaxed", "Relaxing 02 to a1+a2x+relaxed",
		"Moving 00,01 to a2x+a1+relaxed", "Moving 02 to a2x+a1+relaxed",
		"Tightening 00,01 to a2x", "Tightening 02 to a2x",
	}, w.run()); diff != "" {
		t.Error(diff)
	}
	w.expectEnd("a2x")

	w.aim("a3x")
	if diff := cmp.Diff([]string{"Moving 00,01 to a3x", "Moving 02 to a3x"}, w.run()); diff != "" {
		t.Error("new settings in one mode:", diff)
	}
}

func TestAPermissiveMeshKnowsOfBothModesBeforeAnyAddonMoves(t *testing.T) {
	w, to := newWorld(t, v1alpha1.KeyMesh, 1), revision("a2x")
	to.Spec = json.RawMessage(`{"mtls":"Permissive"}`)
	w.state.InEffect().Spec = to.Spec
	aimed, err := Aim(w.state, w.state.Key, to, v1alpha1.SwapSpec{})
	if err != nil {
		t.Fatal(err)
	}
	w.keep(aimed)
	if story := w.run(); story[0] != "Relaxing 00 to a1+a2x+relaxed" {
		t.Errorf("got %q", story)
	}
}

func TestAChangeOfModeIsUndoneFromEveryPhase(t *testing.T) {
	for _, phase := range []v1alpha1.SwapPhase{
		v1alpha1.SwapInstalling, v1alpha1.SwapRelaxing, v1alpha1.SwapMoving, v1alpha1.SwapTightening, v1alpha1.SwapRetiring,
	} {
		t.Run(string(phase), func(t *testing.T) {
			w := newWorld(t, v1alpha1.KeyMesh, 5)
			w.seen.Retired = false
			w.aim("a2x")
			w.runTo(phase)
			w.seen.Retired = true
			w.aim("a1")
			if got := w.state.otherModes(w.state.Target(), w.seen.Addons); !slices.Equal(got, []string{"x"}) {
				t.Errorf("the way back serves the modes %q", got)
			}
			w.run()
			w.expectEnd("a1")
			if got := w.state.otherModes(w.state.Target(), w.seen.Addons); len(got) > 0 {
				t.Errorf("at the end it serves the modes %q", got)
			}
		})
	}
}

func TestAModeIsServedWhileAnAddonStaysInIt(t *testing.T) {
	w := newWorld(t, v1alpha1.KeyMesh, 3)
	w.addon("app/01").Health = Suspended
	w.aim("a2x")
	w.run()
	w.expectEnd("a2x")
	behind, modes := w.state.Stragglers(w.seen.Addons)["a"], w.state.otherModes(w.state.Target(), w.seen.Addons)
	if len(behind) != 1 || behind[0].Name != "app/01" || !slices.Equal(modes, []string{""}) {
		t.Errorf("%v are behind, in the modes %q", behind, modes)
	}
}
