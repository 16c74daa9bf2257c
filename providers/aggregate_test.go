package providers_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"capstan.dev/capstan/internal/cue"
	"capstan.dev/capstan/internal/worker"
	"capstan.dev/capstan/providers"
)

// awkward holds what could end a string or start an expansion in some language on a value's way.
var awkward = []string{
	`a"b`, "a'b", "a\nb", `a\`, "{{ fail 1 }}", "$(HOME)", "%{HOME}", "a shell_binaries", "(a|.*)", "é\u2028\x7f",
}

type share struct {
	Addon struct {
		ID        string `json:"id"`
		Namespace string `json:"namespace"`
	} `json:"addon"`
	Share json.RawMessage `json:"share"`
}

// shareOf returns the share of the Addon namespace/name, whose app runs in target.
func shareOf(id, target, content string) share {
	s := share{Share: json.RawMessage(content)}
	s.Addon.ID, s.Addon.Namespace = id, target
	return s
}

func quote(text string) string {
	quoted, _ := json.Marshal(text) // A string always encodes.
	return string(quoted)
}

func readFolder(t *testing.T, folder string) map[string]string {
	t.Helper()
	names, err := fs.Glob(providers.FS(), folder+"/*.cue")
	if err != nil || len(names) == 0 {
		t.Fatalf("%s has no files: %v", folder, err)
	}
	files := map[string]string{}
	for _, name := range names {
		content, err := fs.ReadFile(providers.FS(), name)
		if err != nil {
			t.Fatal(err)
		}
		files[path.Base(name)] = string(content)
	}
	return files
}

func aggregate(t *testing.T, folder, settings string, shares ...share) (json.RawMessage, error) {
	t.Helper()
	return aggregateWith(t, folder, "{}", settings, shares...)
}

func aggregateWith(t *testing.T, folder, config, settings string, shares ...share) (json.RawMessage, error) {
	t.Helper()
	list, err := json.Marshal(append([]share{}, shares...))
	if err != nil {
		t.Fatal(err)
	}
	in := fmt.Appendf(nil, `{"namespace": "capstan-system", "provider": %q, "management": "Managed", "config": %s,
		"platform": {"network": {"settings": {}}}, "settings": %s, "shares": %s}`, path.Base(folder), config, settings, list)
	return cue.New(worker.InProcess()).Call(t.Context(), cue.NewProvider(readFolder(t, folder)), cue.Aggregate, in)
}

// aggregatedValue returns the text at a path under the chart values that a provider makes of one share.
func aggregatedValue(t *testing.T, folder, settings, content string, keys ...string) string {
	t.Helper()
	value, err := aggregate(t, folder, settings, shareOf("shop/web", "shop", content))
	if err != nil {
		t.Fatal(err)
	}
	for _, key := range slices.Insert(keys, 0, "values") {
		var fields map[string]json.RawMessage
		if err := json.Unmarshal(value, &fields); err != nil {
			t.Fatalf("above %s: %v", key, err)
		}
		value = fields[key]
	}
	var text string
	if err := json.Unmarshal(value, &text); err != nil {
		t.Fatal(err)
	}
	return text
}

func TestFilesThatProvidersShareAreTheSame(t *testing.T) {
	for _, c := range []struct{ a, b, file string }{
		{"routing/envoy-gateway", "routing/traefik", "gateway.cue"},
		{"routing/envoy-gateway", "routing/traefik", "aggregate.cue"},
		{"routing/envoy-gateway", "routing/traefik", "gateway_api.cue"},
		{"routing/envoy-gateway", "mesh/linkerd", "gateway_api.cue"},
		{"routing/envoy-gateway", "pki/cert-manager", "gateway_api.cue"},
		{"sso/dex", "sso/keycloak", "gate.cue"},
		{"logging/loki", "logging/victoria-logs", "share.cue"},
		{"monitoring/prometheus", "monitoring/victoria-metrics", "grafana.cue"},
		{"monitoring/prometheus", "monitoring/victoria-metrics", "alertmanager.cue"},
		{"monitoring/prometheus", "monitoring/victoria-metrics", "operator.cue"},
	} {
		if a := readFolder(t, c.a)[c.file]; a == "" || a != readFolder(t, c.b)[c.file] {
			t.Errorf("%s differs between %s and %s", c.file, c.a, c.b)
		}
	}
}

func TestAShareDoesNotOutliveItsConsent(t *testing.T) {
	const (
		consent   = `{"namespaces": ["team-*"]}`
		gateways  = `{"gateways": {"admin": {"allow": ` + consent + `}}}`
		query     = `{"format": "Text", "query": true, "workloads": []}`
		exception = `{"exceptions": [{"name": "x", "selector": {"app": "x"}, "process": {"name": "sh"}, "reason": "x"}]}`
	)
	for folder, c := range map[string]struct{ settings, share string }{
		"routing/envoy-gateway": {gateways, `{"gateways": ["admin"]}`},
		"routing/traefik":       {gateways, `{"gateways": ["admin"]}`},
		"logging/loki":          {`{"allowQuery": ` + consent + `}`, query},
		"logging/victoria-logs": {`{"allowQuery": ` + consent + `}`, query},
		"runtimesecurity/falco": {`{"allowExceptions": ` + consent + `}`, exception},

		"monitoring/prometheus":       {`{"allowQuery": ` + consent + `}`, `{"query": true}`},
		"monitoring/victoria-metrics": {`{"allowQuery": ` + consent + `}`, `{"query": true}`},
	} {
		t.Run(folder, func(t *testing.T) {
			out, err := aggregate(t, folder, c.settings,
				shareOf("capstan-system/x", "platform-app", c.share),
				shareOf("team-a/x", "team-a", c.share),
				shareOf("withdrawn/x", "withdrawn", c.share))
			if err != nil {
				t.Fatal(err)
			}
			for namespace, want := range map[string]bool{"platform-app": true, "team-a": true, "withdrawn": false} {
				if got := strings.Contains(string(out), namespace); got != want {
					t.Errorf("%s is admitted: %t, want %t", namespace, got, want)
				}
			}
		})
	}
}

const shopMayExcept = `{"allowExceptions": {"namespaces": ["shop"]}}`

func TestFalcoMatchesAwkwardNamesExactly(t *testing.T) {
	for _, text := range append([]string{"/usr/bin/g++"}, awkward...) {
		file := aggregatedValue(t, "runtimesecurity/falco", shopMayExcept, fmt.Sprintf(
			`{"exceptions": [{"name": "x", "selector": {"app": "web"}, "process": {"name": "sh", "path": %s}, `+
				`"reason": %[1]s}]}`, quote(text),
		), "agent", "customRules", "capstan-exceptions.yaml")

		var rules []struct {
			Exceptions []struct {
				Fields, Comps []string
				Values        [][]string
			}
		}
		if err := yaml.Unmarshal([]byte(file), &rules); err != nil || len(rules) != 25 || len(rules[24].Exceptions) != 1 {
			t.Fatalf("%q gives %d rules and %v:\n%s", text, len(rules), err, file)
		}
		exception := rules[24].Exceptions[0]
		i := slices.Index(exception.Fields, "proc.exepath")
		operand := exception.Values[0][i]
		value, err := strconv.Unquote(operand)
		// The loader splits a condition at these, even between quotes.
		if err != nil || strings.ContainsAny(operand, " \t\r\n(),=") {
			t.Fatalf("%q gives the operand %s", text, operand)
		}
		if exception.Comps[i] == "=" {
			value = regexp.QuoteMeta(value)
		}
		if literal, whole := regexp.MustCompilePOSIX(value).LiteralPrefix(); literal != text || !whole {
			t.Errorf("%q is matched by %s %s", text, exception.Comps[i], operand)
		}
	}
}

func TestFalcoRefusesALabelKeyThatItCannotQuote(t *testing.T) {
	_, err := aggregate(t, "runtimesecurity/falco", shopMayExcept, shareOf("shop/web", "shop",
		`{"exceptions": [{"name": "x", "selector": {"a] or b[": "x"}, "process": {"name": "sh"}, "reason": "x"}]}`))
	if err == nil || !strings.Contains(err.Error(), "a] or b[") {
		t.Errorf("got %v, want an error that names the key", err)
	}
}

func TestCollectorsMatchAwkwardNamesExactly(t *testing.T) {
	literals := regexp.MustCompile(`"(\\.|[^"\\\n])*"`)
	for _, c := range []struct {
		folder string
		keys   []string
		// spelling is how a name lies within a string of the configuration.
		spelling func(string) string
	}{
		{"logging/loki", []string{"collector", "alloy", "configMap", "content"}, regexp.QuoteMeta},
		{"logging/victoria-logs", []string{"collector", "collector", "excludeFilter"}, strings.Clone},
	} {
		configure := func(name string) string {
			return aggregatedValue(t, c.folder, `{"allowQuery": {"namespaces": []}}`, fmt.Sprintf(
				`{"format": "JSON", "query": false, "workloads": [{"selector": {"app": %s}, "excluded": [%[1]s]}]}`, quote(name),
			), c.keys...)
		}
		skeleton := literals.ReplaceAllString(configure("plain"), `""`)
		for _, text := range awkward {
			config := configure(text)
			if literals.ReplaceAllString(config, `""`) != skeleton || regexp.MustCompile(`\{\{|\$\(|%\{`).MatchString(config) {
				t.Errorf("%s: %q is not just text in\n%s", c.folder, text, config)
			}
			if !slices.ContainsFunc(literals.FindAllString(config, -1), func(literal string) bool {
				value, err := strconv.Unquote(literal)
				return err == nil && strings.Contains(value, c.spelling(text))
			}) {
				t.Errorf("%s: no string holds %q in\n%s", c.folder, text, config)
			}
		}
	}
}

func TestOneAddonCannotFillWhatAllShare(t *testing.T) {
	long := quote(strings.Repeat("x", 40*1024))
	logs := `{"format": "Text", "query": false, "workloads": [{"selector": {"app": "web"}, "excluded": [` + long + `]}]}`
	for folder, content := range map[string]string{
		"logging/loki":          logs,
		"logging/victoria-logs": logs,
		"runtimesecurity/falco": `{"exceptions": [{"name": "x", "selector": {"app": "web"}, "process": {"name": "sh"}, ` +
			`"reason": ` + long + `}]}`,
	} {
		_, err := aggregate(t, folder, shopMayExcept, shareOf("shop/web", "shop", content))
		if err == nil || !strings.Contains(err.Error(), "may take at most") {
			t.Errorf("%s: got %v, want the limit", folder, err)
		}
	}
}
