package providers_test

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"capstan.dev/capstan/internal/cue"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/provider"
	"capstan.dev/capstan/internal/worker"
)

// The statuses are those that each controller's source writes.
func TestHealthRulesReadWhatTheControllersWrite(t *testing.T) {
	type example struct {
		kind, status string
		want         model.HealthState
		words        string
	}
	is := func(kind, status, reason string) string {
		return "{type: " + kind + ", status: '" + status + "', reason: " + reason + "}"
	}
	conditions := func(all ...string) string { return "conditions: [" + strings.Join(all, ", ") + "]" }
	issuing := func(ready, issuing string) string {
		return conditions(is("Ready", ready, "DoesNotExist"), is("Issuing", issuing, "Denied"))
	}
	const lastFailure = "lastFailureTime: '2026-01-01T00:00:00Z', "
	serving := conditions(is("Ready", "True", "ClusterIsReady")) + ", phase: Cluster in healthy state, "
	specs := map[string]string{"Cluster": "instances: 2, imageName: 'pg:18'"}
	runtime := provider.NewRuntime(cue.New(worker.InProcess()))
	for folder, examples := range map[string][]example{
		"monitoring/prometheus monitoring.coreos.com": {
			{"Prometheus", conditions(is("Available", "True", "x"), is("Reconciled", "True", "x")), model.Healthy, ""},
			{"Prometheus", conditions(is("Available", "False", "NoPodReady")), model.Progressing, "NoPodReady"},
			{"Alertmanager", conditions(is("Available", "Degraded", "SomePodsNotReady")), model.Progressing, "SomePods"},
			{"Prometheus", conditions(is("Available", "True", "x"), is("Reconciled", "False", "Bad")), model.Broken, "Bad"},
			{"PodMonitor", "bindings: [{" + conditions(is("Accepted", "True", "x")) + "}]", model.Healthy, ""},
			{"PrometheusRule", "bindings: [{" + conditions(is("Accepted", "False", "Invalid")) + "}]", model.Broken, "Invalid"},
		},
		"monitoring/victoria-metrics operator.victoriametrics.com": {
			{"VMSingle", "updateStatus: operational", model.Healthy, ""},
			{"VMAgent", "updateStatus: expanding", model.Progressing, "expanding"},
			{"VMRule", "updateStatus: failed, reason: bad expr", model.Broken, "failed: bad expr"},
			{"VMPodScrape", "updateStatus: ignored", model.Progressing, "ignored"},
			{"VMPodScrape", "", model.Unconfirmed, ""},
		},
		"pki/cert-manager cert-manager.io": {
			{"Certificate", issuing("False", "True"), model.Progressing, "DoesNotExist"},
			{"Certificate", lastFailure + issuing("False", "False"), model.Broken, "Denied"},
			{"Certificate", lastFailure + issuing("False", "True"), model.Progressing, ""},
			{"Certificate", lastFailure + issuing("True", "False"), model.Healthy, ""},
			{"ClusterIssuer", conditions(is("Ready", "False", "ErrGetKeyPair")), model.Progressing, "ErrGetKeyPair"},
			{"ClusterIssuer", conditions(is("Ready", "False", "ErrInvalidKeyPair")), model.Broken, "ErrInvalid"},
			{"Issuer", conditions(is("Ready", "True", "IsReady")), model.Healthy, ""},
		},
		"sso/keycloak v1.edp.epam.com": {
			{"ClusterKeycloak", "connected: true", model.Healthy, ""},
			{"ClusterKeycloak", "connected: false", model.Progressing, "cannot log in"},
			{"ClusterKeycloakRealm", "available: true, value: OK", model.Healthy, ""},
			{"ClusterKeycloakRealm", "value: refused, failureCount: 1", model.Broken, "refused"},
			{"ClusterKeycloakRealm", "available: false", model.Progressing, ""},
			{"KeycloakRealmIdentityProvider", "value: no such realm", model.Progressing, "no such realm"},
			{"KeycloakClientScope", "value: OK", model.Healthy, ""},
			{"KeycloakClient", "value: OK, " + conditions(is("Ready", "True", "x")), model.Healthy, ""},
			{"KeycloakClient", conditions(is("ClientSynced", "True", "x")), model.Progressing, ""},
			{"KeycloakClient", "value: no scope, " + conditions(is("Ready", "False", "x")), model.Broken, "no scope"},
			{"KeycloakClient", "value: OK", model.Healthy, ""},
		},
		"routing/envoy-gateway gateway.envoyproxy.io": {
			{"EnvoyProxy", "ancestors: [{" + conditions(is("Accepted", "True", "x")) + "}]", model.Healthy, ""},
			{"EnvoyProxy", "ancestors: [{" + conditions(is("Accepted", "False", "Invalid")) + "}]", model.Broken, "Invalid"},
		},
		"database/cloudnative-pg postgresql.cnpg.io": {
			{"Cluster", "", model.Unconfirmed, ""},
			{"Cluster", serving + "readyInstances: 2, image: 'pg:18'", model.Healthy, ""},
			{"Cluster", serving + "readyInstances: 1, image: 'pg:18'", model.Progressing, "1 of 2 servers are ready"},
			{"Cluster", serving + "readyInstances: 2, image: 'pg:17'", model.Progressing, ""},
			{"Cluster", serving + "image: 'pg:18'", model.Progressing, "0 of 2"},
			{"Cluster", "phase: Setting up primary, phaseReason: Creating db-1", model.Progressing, "primary: Creating db-1"},
			{"Cluster", "phase: Unable to create required cluster objects", model.Progressing, "Unable"},
			{"Cluster", "phase: Cluster is unrecoverable and needs manual intervention", model.Broken, "unrecoverable"},
			{"Cluster", "phase: Invalid cluster definition, phaseReason: no size", model.Broken, "no size"},
		},
		"backup/velero velero.io": {
			{"Schedule", "", model.Unconfirmed, ""},
			{"Schedule", "phase: New", model.Progressing, ""},
			{"Schedule", "phase: Enabled", model.Healthy, ""},
			{"Schedule", "phase: FailedValidation, validationErrors: [invalid schedule]", model.Broken, "invalid schedule"},
			{"BackupStorageLocation", "phase: Available", model.Healthy, ""},
			{"BackupStorageLocation", "phase: Unavailable, message: NoSuchBucket", model.Broken, "NoSuchBucket"},
		},
		"mesh/istio security.istio.io": {
			{"AuthorizationPolicy", "", model.Unconfirmed, ""},
			{"AuthorizationPolicy", "validationMessages: [{level: WARNING}]", model.Healthy, ""},
			{"PeerAuthentication", "validationMessages: [{level: ERROR, type: {code: IST0106}}]", model.Broken, "IST0106"},
			{
				"AuthorizationPolicy", "conditions: [{type: ZtunnelAccepted, status: 'True', reason: Accepted}]",
				model.Healthy, "",
			},
			{
				"AuthorizationPolicy",
				"conditions: [{type: ZtunnelAccepted, status: 'True', reason: UnsupportedValue, message: paths}]",
				model.Broken, "paths",
			},
		},
	} {
		folder, group, _ := strings.Cut(folder, " ")
		description, err := runtime.DescribeFiles(t.Context(), readFolder(t, folder))
		if err != nil {
			t.Fatal(err)
		}
		for _, e := range examples {
			u, text := &unstructured.Unstructured{}, "apiVersion: "+group+"/v1\nkind: "+e.kind+"\nspec: {"+specs[e.kind]+"}"
			if e.status != "" {
				text += "\nstatus: {" + e.status + "}"
			}
			if err := yaml.Unmarshal([]byte(text), u); err != nil {
				t.Fatal(err)
			}
			got := description.Health[u.GroupVersionKind().GroupKind()].Judge(u)
			if got.State != e.want || !strings.Contains(got.Message, e.words) {
				t.Errorf("a %s with {%s}: got %+v, want the state %d and %q", e.kind, e.status, got, e.want, e.words)
			}
		}
	}
}
