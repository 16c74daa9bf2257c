package conformance_test

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"capstan.dev/capstan/internal/cli/conformance"
)

// swapNotes returns the notes of the check of swaps.
func swapNotes(t *testing.T, report *conformance.Report) string {
	t.Helper()
	i := slices.IndexFunc(report.Checks, func(c conformance.Check) bool { return strings.HasPrefix(c.Name, "a swap") })
	if i < 0 {
		t.Fatalf("the check did not run: %v", problems(report))
	}
	return strings.Join(report.Checks[i].Notes, "\n")
}

func TestTheSuiteNotesAProviderThatTakesOverAtOnce(t *testing.T) {
	for name, want := range map[string]string{"sso.dex": "stops serving", "routing.traefik": "says to move DNS"} {
		definition := builtinNamed(name)
		files := definition.Spec.Files
		files["install.cue"] = strings.Replace(files["install.cue"], "out: warmUpSeconds:", "_unused:", 1)
		if notes := swapNotes(t, run(t, definition, conformance.Options{})); !strings.Contains(notes, want) {
			t.Errorf("%s got the notes %q", name, notes)
		}
	}
}

// checkKeycloakClients holds every client that a provider has made to what Keycloak and its operator do with it.
func checkKeycloakClients(t *testing.T, report *conformance.Report) {
	t.Helper()
	for _, u := range report.Objects {
		if u.GetKind() != "KeycloakClient" {
			continue
		}
		if all, given, _ := unstructured.NestedBool(u.Object, "spec", "fullScopeAllowed"); all || !given {
			t.Errorf("%s gets every role of its users: its tokens open their accounts, and its assertions repeat "+
				"the attribute Role", u.GetName())
		}
		if public, given, _ := unstructured.NestedBool(u.Object, "spec", "public"); given && !public {
			t.Errorf("%s has public: false, which the operator drops as it adds its finalizer", u.GetName())
		}
	}
}
