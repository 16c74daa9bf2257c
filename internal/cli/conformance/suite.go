package conformance

import (
	"encoding/json"
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// tree is a part of a spec or of an object, as decoded JSON.
type tree = map[string]any

// suite is what is asked of every provider of one capability. Its requests are about the app in app.yaml,
// deployed as the Addon retail/shop.
type suite struct {
	// Settings is the capability's spec. The default is what its definition assumes.
	Settings tree `json:"settings"`
	// Needs lists the other capabilities that the platform declares.
	Needs []string `json:"needs"`
	// With holds the other integrations that the Addon asks for.
	With tree `json:"with"`
	// Request merges under every request.
	Request tree `json:"request"`
	// SecretKeys are those that every Secret has, in the app's namespace and in the operator's.
	SecretKeys []string `json:"secretKeys"`

	Probes        []probe        `json:"probes"`
	SettingProbes []settingProbe `json:"settingProbes"`
	Refusals      []refusal      `json:"refusals"`
	// Charts holds what the programs of well-known charts have shown that they need.
	Charts []chartRule `json:"charts"`
	// Text puts TEXT, or WORD where a line break or a slash is refused, in each field that takes any text.
	Text *textProbe `json:"text"`
	// AllPods is set if the capability's objects are about an app's pods as a whole, rather than one entry each. It is
	// what the objects for an empty request must have.
	AllPods *expectation `json:"allPods"`
	// Proxy is set for a capability that InjectsProxy.
	Proxy *proxyProbe `json:"proxy"`
	// Gates is set for a capability that RunsGates.
	Gates *gateProbe `json:"gates"`
}

// proxyProbe has what it takes to see how a provider injects its proxy.
type proxyProbe struct {
	// Exclude is a request that keeps the proxy out of one workload.
	Exclude tree `json:"exclude"`
	// Permissive holds the settings under which apps accept plaintext.
	Permissive tree `json:"permissive"`
	// With holds the other integrations under which Permissive matters most.
	With tree `json:"with"`
}

// probe asks for one feature. Its entries have names that no other probe uses, so that all can be merged.
type probe struct {
	// Field is the one of capabilities.Kind.Fields that the request sets. Without it the probe is about what
	// follows from With, which no provider may decline.
	Field string `json:"field"`
	// As names the feature for people, where Field does not.
	As      string `json:"as"`
	Request tree   `json:"request"`
	With    tree   `json:"with"`
	// Neutral says that Capstan delivers the feature itself, through facts or allowances.
	Neutral bool `json:"neutral"`
	// OptsOut says that the request's entries turn something off, so that removing one is not expected to remove objects.
	OptsOut bool `json:"optsOut"`
	// FromStart says that the request is about all of a pod's life. A share alone comes too late for that.
	FromStart bool `json:"fromStart"`
	expectation
}

type settingProbe struct {
	Name     string `json:"name"`
	Settings tree   `json:"settings"`
	// Request takes the place of the one that has every delivered field.
	Request tree `json:"request"`
	// Neutral says that the definition delivers the setting itself, through facts.
	Neutral bool `json:"neutral"`
	expectation
}

// refusal is a request that a definition must not admit, under any provider.
type refusal struct {
	Name     string `json:"name"`
	Settings tree   `json:"settings"`
	Request  tree   `json:"request"`
	// Says is a regular expression over the error.
	Says string `json:"says"`
}

type textProbe struct {
	Settings tree `json:"settings"`
	Request  tree `json:"request"`
	expectation
}

// expectation holds regular expressions over the JSON of all that a provider makes. They say what any provider
// must have put somewhere, not where or how.
type expectation struct {
	Carries []string `json:"carries"`
	Omits   []string `json:"omits"`
	// Nowhere is as Omits, but holds for the components too.
	Nowhere []string `json:"nowhere"`
	// Facts is as Carries, for the facts of a defined capability alone.
	Facts []string `json:"facts"`
}

// merged returns a deep copy of some trees merged, the last winning.
func merged(layers ...tree) tree {
	all := tree{}
	for _, layer := range layers {
		for key, value := range layer {
			if inner, ok := value.(tree); ok {
				below, _ := all[key].(tree)
				value = merged(below, inner)
			}
			all[key] = value
		}
	}
	return all
}

// without returns a request less one of capabilities.Kind.Fields.
func without(request tree, field string) tree {
	less := merged(request)
	head, rest, nested := strings.Cut(field, ".")
	if !nested {
		delete(less, head)
		return less
	}
	entries, _ := less[head].(tree)
	for _, entry := range entries {
		if parent, ok := entry.(tree); ok {
			unstructured.RemoveNestedField(parent, strings.Split(rest, ".")...)
		}
	}
	return less
}

// entriesOf returns the maps of entries that a request has, by their fields.
func (h *harness) entriesOf(request tree) map[string]tree {
	all := map[string]tree{}
	for field, value := range request {
		entries, isMap := value.(tree)
		if d := h.kind.Definition(); isMap && (d == nil || d.Request.Property(field).Entries() != nil) {
			all[field] = entries
		}
	}
	return all
}

// withPrefix returns a request whose entries' names begin with prefix.
func (h *harness) withPrefix(request tree, prefix string) tree {
	renamed := maps.Clone(request)
	for field, entries := range h.entriesOf(request) {
		prefixed := tree{}
		for name, entry := range entries {
			prefixed[prefix+name] = entry
		}
		renamed[field] = prefixed
	}
	return renamed
}

// filled returns t with the placeholders in its strings replaced.
func filled(t tree, placeholders *strings.Replacer) tree {
	result := tree{}
	for key, value := range t {
		switch v := value.(type) {
		case tree:
			value = filled(v, placeholders)
		case string:
			value = placeholders.Replace(v)
		case []any:
			items := make([]any, len(v))
			for i, item := range v {
				items[i] = filled(tree{key: item}, placeholders)[key]
			}
			value = items
		}
		result[key] = value
	}
	return result
}

// recode passes a value through JSON into another type.
func recode[From any](from From, into any) error {
	data, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}
