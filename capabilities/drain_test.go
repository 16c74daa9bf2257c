package capabilities_test

import (
	"testing"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/capabilities"
)

func TestADrainHasBounds(t *testing.T) {
	validate := func(drain string) error {
		return capabilities.ValidateSettings(capability(t, "routing", "{domain: a.b, drain: "+drain+"}"))
	}
	for _, drain := range []string{"0s", "5s", "1h"} {
		if err := validate(drain); err != nil {
			t.Errorf("%s: %v", drain, err)
		}
	}
	expectFault(t, validate("1h1s"), v1alpha1.ReasonInvalidSpec, "spec.drain: must be at most 1h")
	expectFault(t, validate("500ms"), v1alpha1.ReasonInvalidSpec, `spec.drain: "500ms" is no duration`)
	ofMesh := capabilities.ValidateSettings(capability(t, "mesh", "{drain: 2h}"))
	expectFault(t, ofMesh, v1alpha1.ReasonInvalidSpec, "spec.drain: must be at most 1h")
}
