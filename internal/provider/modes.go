package provider

import (
	"cmp"
	"encoding/json"
	"slices"

	"capstan.dev/capstan/apis/v1alpha1"
)

// ModeOf returns the mode that a capability chooses, as a model.Variant has it. A wrong one counts as the default,
// and is refused with the rest of the config.
func (d *Description) ModeOf(c v1alpha1.Capability) string {
	var chosen struct {
		Mode string `json:"mode"`
	}
	spec := c.CommonSpec()
	config := spec.ProviderSettings[spec.Provider].Config
	if config == nil || json.Unmarshal(config.Raw, &chosen) != nil || slices.Index(d.Modes, chosen.Mode) < 1 {
		return ""
	}
	return chosen.Mode
}

// modeNames returns some modes as the provider names them.
func (d *Description) modeNames(modes []string) (names []string) {
	if len(d.Modes) == 0 {
		return nil
	}
	for _, mode := range modes {
		names = append(names, cmp.Or(mode, d.Modes[0]))
	}
	return names
}
