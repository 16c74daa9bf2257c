package providers_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"capstan.dev/capstan/internal/cue"
)

// ssoSettings has an upstream of each name, which asks for the scopes, a list in JSON.
func ssoSettings(scopes string, upstreams ...string) string {
	entries := make([]string, len(upstreams))
	for i, name := range upstreams {
		entries[i] = fmt.Sprintf(`%q: {"displayName": "Login", "oidc": {"issuer": "https://login.example.com",
			"clientID": "platform", "clientSecret": {"name": "login", "key": "secret"}, "scopes": %s}}`, name, scopes)
	}
	return `{"host": "sso.example.com", "url": "https://sso.example.com", "gateway": "public",
		"upstreams": {` + strings.Join(entries, ",") + `}}`
}

const usualScopes = `["openid", "profile", "email"]`

func installKeycloak(t *testing.T, upstreams ...string) result {
	t.Helper()
	return call(t, "sso/keycloak", cue.Install, arguments{settings: ssoSettings(usualScopes, upstreams...)})
}

func TestRetiringKeycloakDeletesNothingFromItsDatabase(t *testing.T) {
	var kept []string
	for key, u := range installKeycloak(t, "staff").Objects {
		if u.GroupVersionKind().Group != "v1.edp.epam.com" {
			continue
		}
		if u.GetAnnotations()["edp.epam.com/preserve-resources-on-deletion"] != "true" {
			t.Errorf("deleting the object %s would delete it in the server too", key)
		}
		kept = append(kept, u.GetKind())
	}
	slices.Sort(kept)
	want := []string{"ClusterKeycloakRealm", "KeycloakClientScope", "KeycloakRealmIdentityProvider"}
	if !slices.Equal(kept, want) {
		t.Errorf("got %v, want %v", kept, want)
	}
}

// identityProvider is Keycloak's representation of an upstream.
type identityProvider struct {
	Alias   string            `json:"alias"`
	Enabled bool              `json:"enabled"`
	Config  map[string]string `json:"config"`
}

// adminAPI stands in for the part of Keycloak's admin API that lists and updates the realm's identity providers.
// While providers is nil, there is no realm.
type adminAPI struct {
	mu        sync.Mutex
	providers []identityProvider
}

const adminPassword = `p&ss= "word"`

func (a *adminAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	const instances = "/admin/realms/capstan/identity-provider/instances"
	a.mu.Lock()
	defer a.mu.Unlock()
	addressed := slices.IndexFunc(a.providers, func(p identityProvider) bool {
		return r.URL.Path == instances+"/"+p.Alias
	})
	switch {
	case r.URL.Path == "/realms/master/protocol/openid-connect/token" && r.PostFormValue("password") == adminPassword:
		fmt.Fprint(w, `{"access_token": "granted"}`)
	case r.Header.Get("Authorization") != "Bearer granted":
		w.WriteHeader(http.StatusUnauthorized)
	case r.Method == http.MethodGet && r.URL.Path == instances && a.providers != nil:
		_ = json.NewEncoder(w).Encode(a.providers) // The script fails on half an answer.
	case r.Method == http.MethodPut && addressed >= 0:
		a.providers[addressed] = identityProvider{}
		_ = json.NewDecoder(r.Body).Decode(&a.providers[addressed]) // The test compares what was decoded.
	default:
		w.WriteHeader(http.StatusNotFound)
	}
}

// prune runs the Job of an installation against a server, and returns its output.
func prune(t *testing.T, installed result, api *adminAPI, password string) (string, error) {
	t.Helper()
	container := specOf[batchv1.JobSpec](t, installed, "prune").Template.Spec.Containers[0]
	program, err := exec.LookPath(container.Command[0])
	if err != nil {
		t.Skip(err)
	}
	server := httptest.NewServer(api)
	defer server.Close()
	args := slices.Concat(container.Command[1:], container.Args)
	args[slices.Index(args, "http://keycloak-http.keycloak.svc")] = server.URL
	cmd := exec.CommandContext(t.Context(), program, args...)
	for _, variable := range container.Env {
		secret := map[string]string{"username": "admin", "password": password}
		cmd.Env = append(cmd.Env, variable.Name+"="+secret[variable.ValueFrom.SecretKeyRef.Key])
	}
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func TestAnUpstreamThatLeftTheSpecIsDisabledInKeycloak(t *testing.T) {
	before := installKeycloak(t, "guests", "staff")
	config := specOf[identityProvider](t, before, "upstream/staff").Config
	realm := func(guests, staff bool) []identityProvider {
		return []identityProvider{
			{"guests", guests, config}, {"staff", staff, config}, {"by-hand", true, map[string]string{}},
		}
	}
	for name, c := range map[string]struct {
		upstreams   []string
		start, want []identityProvider
	}{
		"one":                 {[]string{"staff"}, realm(true, true), realm(false, true)},
		"the last":            {nil, realm(true, true), realm(false, false)},
		"before the realm is": {[]string{"staff"}, nil, nil},
	} {
		t.Run(name, func(t *testing.T) {
			after, api := installKeycloak(t, c.upstreams...), &adminAPI{providers: c.start}
			if output, err := prune(t, after, api, adminPassword); err != nil {
				t.Fatalf("%v: %s", err, output)
			}
			if diff := cmp.Diff(c.want, api.providers); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
			if name := after.Objects["prune"].GetName(); name == before.Objects["prune"].GetName() {
				t.Errorf("the Job is still %s, so it would not run again", name)
			}
		})
	}

	t.Run("or the Job fails", func(t *testing.T) {
		output, err := prune(t, installKeycloak(t), &adminAPI{providers: realm(true, true)}, "outdated")
		if err == nil || !strings.Contains(output, "401") || strings.Contains(output, "outdated") {
			t.Errorf("want a failure that gives the status and not the password, got %v: %s", err, output)
		}
	})
}

func TestDexTakesTheLoginsThatKeycloakTakesOrWarns(t *testing.T) {
	type connector struct{ InsecureSkipEmailVerified, GetUserInfo bool }
	for name, c := range map[string]struct {
		arguments
		want     connector
		warnings []string
	}{
		"no email_verified": {arguments{settings: ssoSettings(usualScopes, "staff")}, connector{true, false}, nil},
		"no name": {
			arguments{settings: ssoSettings(`["openid", "email"]`, "staff")}, connector{true, false},
			[]string{"add profile to spec.upstreams.staff.oidc.scopes"},
		},
		"a swap": {
			arguments{settings: ssoSettings(usualScopes, "staff"), swapping: true}, connector{true, false},
			[]string{"no name, or no email", "spec.providerSettings.dex.config.userInfo"},
		},
		"a swap with userinfo": {
			arguments{settings: ssoSettings(usualScopes, "staff"), swapping: true, config: `{"userInfo": true}`},
			connector{true, true}, []string{"no name, or no email"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			out := call(t, "sso/dex", cue.Install, c.arguments)
			values := valuesOf[struct {
				Config struct{ Connectors []struct{ Config connector } }
			}](t, out, "server")
			if got := values.Config.Connectors[0].Config; got != c.want {
				t.Errorf("got %+v, want %+v", got, c.want)
			}
			if !slices.EqualFunc(out.Warnings, c.warnings, strings.Contains) {
				t.Errorf("got the warnings %q, want %q", out.Warnings, c.warnings)
			}
		})
	}
}

func TestDexLogsInUsersOfItsOwn(t *testing.T) {
	const config = `{"users": {"first-user": {"email": "user@example.com", "groups": ["staff"],
		"passwordHash": {"name": "passwords", "key": "user"}}}}`
	type user struct {
		Email, HashFromEnv string
		Groups             []string
	}
	type values struct {
		Config struct {
			EnablePasswordDB bool
			StaticPasswords  []user
		}
		EnvVars []corev1.EnvVar
	}

	out := call(t, "sso/dex", cue.Install, arguments{settings: ssoSettings(usualScopes), config: config})
	got := valuesOf[values](t, out, "server")
	if len(out.Unsupported) > 0 || !got.Config.EnablePasswordDB || len(got.EnvVars) != 1 {
		t.Fatalf("got %+v, and unsupported: %v", got, out.Unsupported)
	}
	want := []user{{"user@example.com", got.EnvVars[0].Name, []string{"staff"}}}
	if diff := cmp.Diff(want, got.Config.StaticPasswords); diff != "" {
		t.Error(diff)
	}
	from := got.EnvVars[0].ValueFrom.SecretKeyRef
	if hash := out.Components["server"].Secrets[from.Name].Data[from.Key]; hash != `{{ addonSecret "passwords" "user" }}` {
		t.Errorf("the hash comes from %q", hash)
	}

	out = call(t, "sso/dex", cue.Install, arguments{settings: ssoSettings(usualScopes)})
	if valuesOf[values](t, out, "server").Config.EnablePasswordDB {
		t.Error("with no users, Dex has a form for passwords")
	}
	if got := out.Unsupported["upstreams"]; !strings.Contains(got, "spec.providerSettings.dex.config.users") {
		t.Errorf("with neither users nor upstreams, got %q", got)
	}
}
