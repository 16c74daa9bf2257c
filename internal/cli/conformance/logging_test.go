package conformance_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/cli/conformance"
	"capstan.dev/capstan/internal/provider"
)

func builtinNamed(name string) *v1alpha1.CapabilityProvider {
	all := provider.Builtin()
	return all[slices.IndexFunc(all, func(d *v1alpha1.CapabilityProvider) bool { return d.Name == name })]
}

func TestTheSuiteKnowsWhatAChartNeeds(t *testing.T) {
	definition := builtinNamed("logging.victoria-logs")
	definition.Spec.Files["install.cue"] = strings.NewReplacer(
		`"insert.disable": true`, `"insert.disable": false`, `["capstan.dev/none"]`, "[]",
	).Replace(definition.Spec.Files["install.cue"])

	found := problems(run(t, definition, conformance.Options{}))
	if len(found) != 2 || !strings.Contains(found[0], "any pod can write") || !strings.Contains(found[1], "is dropped") {
		t.Errorf("want the open collector and the dropped lines, got %q", found)
	}
}

func TestTheSuiteNotesAnExclusionThatComesLate(t *testing.T) {
	for _, name := range []string{"loki", "victoria-logs"} {
		for config, want := range map[string]bool{`{}`: true, `{"markPods": true}`: false} {
			report := run(t, builtinNamed("logging."+name), conformance.Options{Config: json.RawMessage(config)})
			noted := slices.ContainsFunc(report.Checks, func(c conformance.Check) bool {
				return strings.Contains(strings.Join(c.Notes, "\n"), "excludeContainers is only in a share")
			})
			if noted != want || !report.Passed() {
				t.Errorf("%s with %s: noted is %t, want %t; problems: %q", name, config, noted, want, problems(report))
			}
		}
	}
}
