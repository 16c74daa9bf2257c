package capabilities

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/fault"
)

// tree is a request as decoded JSON, which lets one function merge all of them.
type tree = map[string]any

var (
	targetChoice = []string{"service", "workload", "selector"}
	peerChoice   = []string{"addon", "namespace", "named", "cidr", "builtin"}
)

// choices lists the fields that exclude each other, by the path of the object that has them; * is an entry.
var choices = map[string][]string{
	"mesh.plaintextPorts.*":   targetChoice,
	"monitoring.metrics.*":    targetChoice,
	"monitoring.dashboards.*": {"file", "configMap"},
	"network.ingress.*.from":  peerChoice,
	"network.ingress.*.to":    targetChoice,
	"network.egress.*.from":   targetChoice,
	"network.egress.*.to":     peerChoice,
	"pki.certificates.*":      {"service", "route", "dnsNames"},
	"routing.routes.*":        {"subdomain", "host"},
}

// Merge merges layers of requests, weakest first, and drops the integrations and entries that end up turned off.
// Maps merge key by key and lists are replaced. A layer that picks one of several alternatives, such as host
// instead of subdomain, removes the others.
func Merge(layers ...v1alpha1.Integrations) v1alpha1.Integrations {
	all := tree{}
	for _, layer := range layers {
		if layer != (v1alpha1.Integrations{}) {
			mergeTree(all, convert[tree](layer), nil)
		}
	}
	if len(all) == 0 {
		return v1alpha1.Integrations{}
	}
	maps.DeleteFunc(all, turnedOff)
	for _, request := range all {
		for _, value := range request.(tree) {
			if entries, ok := value.(tree); ok {
				maps.DeleteFunc(entries, turnedOff)
			}
		}
	}
	return convert[v1alpha1.Integrations](all)
}

func mergeTree(base, over tree, path []string) {
	choice := choices[strings.Join(path, ".")]
	if slices.ContainsFunc(choice, func(name string) bool { return over[name] != nil }) {
		maps.DeleteFunc(base, func(name string, _ any) bool { return slices.Contains(choice, name) && over[name] == nil })
	}
	for name, value := range over {
		below, wasTree := base[name].(tree)
		above, isTree := value.(tree)
		if !wasTree || !isTree {
			base[name] = value
			continue
		}
		if len(path) == 2 {
			name = "*"
		}
		mergeTree(below, above, append(slices.Clip(path), name))
	}
}

func turnedOff(_ string, value any) bool {
	entry, _ := value.(tree)
	return entry["enabled"] == false
}

// convert passes a value of the API through JSON, which cannot fail.
func convert[To, From any](from From) To {
	var to To
	data, err := json.Marshal(from)
	if err == nil {
		err = json.Unmarshal(data, &to)
	}
	if err != nil {
		panic(fmt.Sprintf("converting %T to %T: %v", from, to, err))
	}
	return to
}

// Requested returns the common fields of each integration that merged asks for, by key.
func Requested(merged v1alpha1.Integrations) map[string]v1alpha1.Request {
	requested := map[string]v1alpha1.Request{}
	for _, k := range kinds {
		if r := k.rules.request(&merged); r != nil {
			requested[k.Key] = *r
		}
	}
	return requested
}

// Validate checks that merged requests are complete and well formed. It needs no platform and no chart.
func Validate(merged v1alpha1.Integrations) error {
	var p problems
	for _, k := range kinds {
		if k.rules.request(&merged) != nil {
			k.rules.validate(&merged, field(k.Field()), &p)
		}
	}
	return p.err()
}

// ChartFiles lists the files of the chart that merged requests name, sorted.
func ChartFiles(merged v1alpha1.Integrations) []string {
	if merged.Monitoring == nil {
		return nil
	}
	var files []string
	for _, d := range merged.Monitoring.Dashboards {
		if d.File != "" {
			files = append(files, d.File)
		}
	}
	slices.Sort(files)
	return slices.Compact(files)
}

// harmless holds the values that ask nothing of a provider, because they are the default.
var harmless = tree{
	"alerts.severity":     string(v1alpha1.SeverityWarning),
	"certificates.usages": []any{string(v1alpha1.UsageServer)},
	"clients.protocol":    string(v1alpha1.SSOProtocolOIDC),
	"clients.scopes":      convert[[]any](defaultScopes),
	"format":              string(v1alpha1.LogFormatText),
	"metrics.path":        defaultMetricsPath,
	"metrics.scheme":      string(v1alpha1.SchemeHTTP),
	"routes.paths":        []any{"/"},
	"sameNamespace":       string(v1alpha1.AccessAllow),
}

// Unhonoured returns an Unsupported failure for each field of the kind's request that is set and that the
// provider does not honour.
func (k Kind) Unhonoured(merged v1alpha1.Integrations, provider *Provider) error {
	var p problems
	var request tree
	for _, name := range k.Fields {
		if slices.Contains(provider.Honours, name) {
			continue
		}
		if request == nil {
			request, _ = convert[tree](merged)[k.Key].(tree)
		}
		for f, value := range sorted(valuesOf(request, name)) {
			if !asksFor(value) || reflect.DeepEqual(value, harmless[name]) {
				continue
			}
			what := "this field"
			if word, ok := value.(string); ok {
				what = fmt.Sprintf("%q", word)
			}
			p.add(field(k.Field()).at(f), fault.Stall(v1alpha1.ReasonUnsupported,
				"provider %s cannot honour %s; remove it, or make the integration optional", provider.Name, what))
		}
	}
	return p.err()
}

// valuesOf returns the values that a request has for one of Kind.Fields, by their path in the request.
func valuesOf(request tree, name string) tree {
	head, rest, nested := strings.Cut(name, ".")
	if !nested {
		return tree{name: request[name]}
	}
	values := tree{}
	entries, _ := request[head].(tree)
	for entry, value := range entries {
		for step := range strings.SplitSeq(rest, ".") {
			parent, _ := value.(tree)
			value = parent[step]
		}
		values[head+"."+entry+"."+rest] = value
	}
	return values
}

func asksFor(value any) bool {
	if list, ok := value.([]any); ok {
		return len(list) > 0
	}
	return value != nil && value != false
}
