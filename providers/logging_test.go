package providers_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"capstan.dev/capstan/internal/cue"
)

// excluding integrates a Deployment that has this many excluded containers, beside one that is collected.
func excluding(t *testing.T, folder, config string, count int) result {
	t.Helper()
	var names []string
	for i := range count {
		names = append(names, quote(fmt.Sprint("hushed-", i)))
	}
	list := strings.Join(names, ",")
	return call(t, folder, cue.Integrate, arguments{
		config: config, request: `{"format": "Text", "query": false, "excludeContainers": [` + list + `]}`,
		workloads: `[{"id": "Deployment/web", "selector": {"app": "web"}, "containers": ["heard", ` + list + `]}]`,
	})
}

func TestCollectorsReadEveryMark(t *testing.T) {
	const marking = `{"markPods": true}`
	for folder, spelling := range map[string]func(string) string{
		"logging/loki":          func(key string) string { return regexp.MustCompile(`\W`).ReplaceAllString(key, "_") },
		"logging/victoria-logs": strings.Clone,
	} {
		t.Run(folder, func(t *testing.T) {
			if marked := excluding(t, folder, "", 8).Workloads; len(marked) > 0 {
				t.Errorf("pods get %v, and so restart, although markPods is not set", marked)
			}
			why := excluding(t, folder, marking, 9).Unsupported["excludeContainers"]
			if !strings.Contains(why, "may exclude 8") {
				t.Errorf("a ninth container gives %q", why)
			}

			marks := excluding(t, folder, marking, 8).Workloads["Deployment/web"].Annotations
			if len(marks) != 8 {
				t.Fatalf("eight containers give %v", marks)
			}
			installed := call(t, folder, cue.Install, arguments{
				config: marking, settings: `{"retention": {"text": "7d", "seconds": 604800}}`,
			})
			aggregated, err := aggregateWith(t, folder, marking, `{}`, shareOf("shop/other", "shop",
				`{"format": "Text", "query": false, "workloads": [{"selector": {"app": "other"}, "excluded": ["x"]}]}`))
			if err != nil {
				t.Fatal(err)
			}
			for key := range marks {
				for _, values := range []json.RawMessage{installed.Components["collector"].Values.Raw, aggregated} {
					if !strings.Contains(string(values), spelling(key)) {
						t.Errorf("the collector does not read %s: %s", key, values)
					}
				}
			}
		})
	}
}
