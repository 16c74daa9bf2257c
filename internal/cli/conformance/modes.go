package conformance

import (
	"encoding/json"
	"iter"
	"slices"

	"capstan.dev/capstan/internal/provider"
)

// otherModes yields each of a provider's modes but the default, with a config that chooses it. It yields none if the
// config has made its choice, or is no object, which the checks report.
func otherModes(d *provider.Description, config json.RawMessage) iter.Seq2[string, json.RawMessage] {
	return func(yield func(string, json.RawMessage) bool) {
		var given tree
		if len(d.Modes) == 0 || config != nil && json.Unmarshal(config, &given) != nil || given["mode"] != nil {
			return
		}
		for _, mode := range d.Modes[1:] {
			chosen, _ := json.Marshal(merged(given, tree{"mode": mode})) // It was decoded from JSON.
			if !yield(mode, chosen) {
				return
			}
		}
	}
}

// addMode adds what a run in another mode found, and the default one did not.
func (r *Report) addMode(mode string, other *Report) {
	news := func(found, known []string) (lines []string) {
		for _, line := range found {
			if !slices.Contains(known, line) {
				lines = append(lines, "in mode "+mode+": "+line)
			}
		}
		return lines
	}
	for i := range min(len(r.Checks), len(other.Checks)) {
		own := &r.Checks[i]
		own.Problems = append(own.Problems, news(other.Checks[i].Problems, own.Problems)...)
		own.Notes = append(own.Notes, news(other.Checks[i].Notes, own.Notes)...)
	}
	for _, feature := range other.Features {
		if !slices.Contains(r.Features, feature) {
			r.Features = append(r.Features, Feature{Name: feature.Name + ", in mode " + mode, Support: feature.Support})
		}
	}
	r.Objects = append(r.Objects, other.Objects...)
}
