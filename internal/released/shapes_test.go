package released

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/platform/rollout"
)

// A value that is encoded again as it was stored has lost nothing, and has the digest that it had.
func TestWhatWasStoredIsEncodedAsItWas(t *testing.T) {
	roundTrip[model.Record](t, "0.2/record")
	roundTrip[model.Bundle](t, "0.2/bundle")
	roundTrip[rollout.State](t, "0.2/state")
	roundTrip[v1alpha1.AddonSpec](t, "0.2/addon")
	roundTrip[v1alpha1.SourcePolicySpec](t, "0.2/sourcepolicy")
	roundTrip[v1alpha1.LoggingSpec](t, "0.2/logging")
	roundTrip[v1alpha1.MonitoringSpec](t, "0.2/monitoring")
	roundTrip[v1alpha1.NetworkIsolationSpec](t, "0.2/networkisolation")
	roundTrip[v1alpha1.PKISpec](t, "0.2/pki")
	roundTrip[v1alpha1.RoutingSpec](t, "0.2/routing")
	roundTrip[v1alpha1.RuntimeSecuritySpec](t, "0.2/runtimesecurity")
	roundTrip[v1alpha1.ServiceMeshSpec](t, "0.2/servicemesh")
	roundTrip[v1alpha1.SingleSignOnSpec](t, "0.2/singlesignon")
}

func roundTrip[T any](t *testing.T, name string) {
	t.Helper()
	encoded, err := json.MarshalIndent(Sample[T](t, name), "", "  ")
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(sampleText(t, name)), string(encoded)+"\n"); diff != "" {
		t.Errorf("%s is no longer encoded as it was released (-then +now):\n%s", name, diff)
	}
}
