package providers_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/capabilities"
	"capstan.dev/capstan/internal/cue"
	"capstan.dev/capstan/internal/worker"
)

// arguments are parts of a function's input, as JSON. An empty one is {}.
type arguments struct {
	config, settings, platform, peers, request string
	swapping                                   bool
	// workloads is a list.
	workloads string
}

// result has the parts of #Install's and #Integrate's outputs that the tests read.
type result struct {
	Components  map[string]v1alpha1.AddonSpec
	Shared      map[string]json.RawMessage
	Objects     map[string]*unstructured.Unstructured
	Workloads   map[string]struct{ Annotations map[string]string }
	Calls       map[string]capabilities.Endpoint
	Unsupported map[string]string
	Warnings    []string

	WarmUpSeconds int
}

// call runs a function of a Managed provider, for the Addon shop/web.
func call(t *testing.T, folder string, function cue.Function, a arguments) result {
	t.Helper()
	in := fmt.Appendf(nil, `{"namespace": "capstan-system", "provider": %q, "management": "Managed", "swapping": %t,
		"addon": {"id": "shop/web", "name": "web", "namespace": "shop", "objectName": "web", "workloads": %s},
		"config": %s, "settings": %s, "platform": %s, "peers": %s, "request": %s}`, path.Base(folder), a.swapping,
		cmp.Or(a.workloads, "[]"), cmp.Or(a.config, "{}"), cmp.Or(a.settings, "{}"), cmp.Or(a.platform, "{}"),
		cmp.Or(a.peers, "{}"), cmp.Or(a.request, "{}"))
	out, err := cue.New(worker.InProcess()).Call(t.Context(), cue.NewProvider(readFolder(t, folder)), function, in)
	if err != nil {
		t.Fatal(err)
	}
	var r result
	if err := json.Unmarshal(out, &r); err != nil {
		t.Fatal(err)
	}
	return r
}

// specOf decodes the spec of one object of a result.
func specOf[Spec any](t *testing.T, r result, key string) Spec {
	t.Helper()
	if r.Objects[key] == nil {
		t.Fatalf("there is no object %q", key)
	}
	data, err := json.Marshal(r.Objects[key].Object["spec"])
	if err != nil {
		t.Fatal(err)
	}
	var spec Spec
	if err := json.Unmarshal(data, &spec); err != nil {
		t.Fatal(err)
	}
	return spec
}

// valuesOf decodes the chart values of one component of a result.
func valuesOf[Values any](t *testing.T, r result, component string) Values {
	t.Helper()
	if r.Components[component].Values == nil {
		t.Fatalf("there is no component %q with values", component)
	}
	var values Values
	if err := json.Unmarshal(r.Components[component].Values.Raw, &values); err != nil {
		t.Fatal(err)
	}
	return values
}
