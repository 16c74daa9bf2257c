package rollout

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/fault"
	"capstan.dev/capstan/internal/model"
)

func TestAimRefuses(t *testing.T) {
	permissive := revision("b1")
	permissive.Spec = json.RawMessage(`{"mtls":"Permissive"}`)
	swapping := newWorld(t, v1alpha1.KeyMonitoring, 1)
	swapping.aim("b1")
	for _, tc := range []struct {
		name  string
		state *State
		want  *model.Revision
		field string
	}{
		{"a third provider", swapping.state, revision("c1"), "spec.provider"},
		{"a Strict mesh without consent", newWorld(t, v1alpha1.KeyMesh, 1).state, revision("b1"), "spec.swap.allowPlaintext"},
		{"not a mesh that becomes Permissive", newWorld(t, v1alpha1.KeyMesh, 1).state, permissive, ""},
		{"not a mesh that was never Ready", Start(v1alpha1.KeyMesh, revision("a1")), revision("b1"), ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			_, err := Aim(tc.state, tc.state.Key, tc.want, v1alpha1.SwapSpec{})
			if f := fault.Of(err); (f == nil) != (tc.field == "") ||
				f != nil && (f.Field != tc.field || f.Reason != v1alpha1.ReasonSwapBlocked) {
				t.Errorf("got %v, want a refusal at %q", err, tc.field)
			}
		})
	}
}

func TestRelease(t *testing.T) {
	other := &State{Key: "mesh", Components: []Component{{Name: "elsewhere", Provider: "x"}}}
	s := &State{Key: "routing", Components: []Component{
		{Name: "both", Provider: "a"},
		{Name: "both", Provider: "b"},
		{Name: "elsewhere", Provider: "a"},
		{Name: "gone", Provider: "a"},
		{Name: "gone-too", Provider: "c", Left: true},
		{Name: "left", Provider: "a"},
		{Name: "left", Provider: "c", Left: true},
		{Name: "old", Provider: "a"},
	}}
	got := s.Release(
		func(c Component) bool { return c.Provider == "b" },
		func(name string) bool { return !strings.HasPrefix(name, "gone") },
		[]*State{other, s})
	want := Release{Delete: []string{"old"}, Keep: []Component{
		{Name: "both", Provider: "b"}, {Name: "left", Provider: "c", Left: true}, {Name: "old", Provider: "a"},
	}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if keeper := Manager([]*State{other, s}, "elsewhere"); keeper != "mesh" {
		t.Errorf("kept by %q", keeper)
	}
}

func TestComponentDigest(t *testing.T) {
	addon := func(values string, suspend bool) *v1alpha1.Addon {
		return &v1alpha1.Addon{Spec: v1alpha1.AddonSpec{Values: &apiextensionsv1.JSON{Raw: []byte(values)}, Suspend: suspend}}
	}
	digest := ComponentDigest(addon(`{"b": 1.0, "a": "<"}`, false))
	if digest != ComponentDigest(addon(`{"a":"\u003c","b":1}`, true)) ||
		digest == ComponentDigest(addon(`{"a":"<","b":2}`, false)) {
		t.Error("the digest must follow the values' meaning, and nothing else")
	}
}

func TestObserve(t *testing.T) {
	on := func(key, id string) model.Snapshot {
		return model.Snapshot{Outline: model.Bundle{Integrations: []model.Integration{{
			Key: key, Revision: id, Status: v1alpha1.IntegrationStatus{Provider: id[:1], State: v1alpha1.IntegrationApplied},
		}}}}
	}
	const mesh, sso = v1alpha1.KeyMesh, v1alpha1.KeySSO
	for _, tc := range []struct {
		name, key string
		progress  *model.Progress
		reason    v1alpha1.Reason
		want      Addon
	}{
		{"done", sso, nil, v1alpha1.ReasonReady, Addon{Deployed: "a1", Applied: "a1", Providers: []string{"a"}}},
		{
			"done, before the status says so", sso, nil, v1alpha1.ReasonProgressing,
			Addon{Unreported: true, Deployed: "a1", Applied: "a1", Providers: []string{"a"}},
		},
		{"without status", sso, nil, "", Addon{Health: Unknown, Deployed: "a1", Applied: "a1", Providers: []string{"a"}}},
		{"waiting for a dependency", sso, nil, v1alpha1.ReasonWaitingForDependency, Addon{
			Health: Held, Deployed: "a1", Applied: "a1", Providers: []string{"a"},
		}},
		{
			"refused", sso, nil, v1alpha1.ReasonPlanFailed,
			Addon{Health: Broken, Problem: "PlanFailed", Deployed: "a1", Applied: "a1", Providers: []string{"a"}},
		},
		{
			"applying", sso, &model.Progress{Phase: model.PhaseApply}, v1alpha1.ReasonReady,
			Addon{Health: Busy, Providers: []string{"a", "b"}},
		},
		{"restarting", sso, &model.Progress{Phase: model.PhaseHealth}, v1alpha1.ReasonProgressing, Addon{
			Health: Busy, Applied: "b1", Providers: []string{"b"},
		}},
		{
			"failed, with pods in both meshes", mesh,
			&model.Progress{Phase: model.PhaseHealth, Failure: &model.Failure{Message: "late"}},
			v1alpha1.ReasonProgressing, Addon{Health: Broken, Problem: "late", Applied: "b1", Providers: []string{"a", "b"}},
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			r := &model.Record{Namespace: "shop", Name: "web", Deployed: new(on(tc.key, "a1"))}
			if tc.progress != nil {
				r.Attempt = &model.Attempt{Snapshot: on(tc.key, "b1"), Progress: *tc.progress}
			}
			addon := &v1alpha1.Addon{}
			addon.Status.Integrations = map[string]v1alpha1.IntegrationStatus{tc.key: r.Deployed.Outline.Integrations[0].Status}
			if tc.reason != "" {
				ready := metav1.Condition{Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, Reason: string(tc.reason)}
				if tc.reason == v1alpha1.ReasonReady {
					ready.Status = metav1.ConditionTrue
				}
				addon.Status.Conditions = []metav1.Condition{ready}
			}
			tc.want.Name = "shop/web"
			for _, provider := range tc.want.Providers {
				tc.want.Variants = append(tc.want.Variants, model.Variant{Provider: provider})
			}
			if diff := cmp.Diff(tc.want, Observe(tc.key, addon, r), cmp.AllowUnexported(Addon{})); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestOnlyTheBatchIsTold(t *testing.T) {
	w := newWorld(t, v1alpha1.KeyMonitoring, 5)
	w.aim("b1")
	w.advance()
	w.followAll()
	before := w.state
	w.advance()
	addons, all := affected(before, w.state)
	slices.SortFunc(addons, func(a, b model.Key) int { return strings.Compare(a.Name, b.Name) })
	if want := []model.Key{{Namespace: "app", Name: "02"}, {Namespace: "app", Name: "03"}}; all ||
		!slices.Equal(addons, want) {
		t.Errorf("told %v (all: %v)", addons, all)
	}
}
