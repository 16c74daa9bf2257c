package decide

import (
	"testing"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/released"
)

func TestStoredDigestsAreAsReleased(t *testing.T) {
	full := &v1alpha1.Addon{Spec: *released.Sample[v1alpha1.AddonSpec](t, "addon")}
	released.Pin(t, "a full spec", SpecDigest(full), "cf5afef9a0d49085682f5689")
	bare := &v1alpha1.Addon{Spec: *released.Sample[v1alpha1.AddonSpec](t, "bare-addon")}
	released.Pin(t, "a bare spec", SpecDigest(bare), "30878c5ec6737177c5044c77")

	platform := model.Platform{
		Images: model.ImagePolicy{Registry: "mirror.example.com", PullSecret: "pull"},
		Capabilities: map[string]model.Capability{
			"mesh": {Ready: true, Relaxed: true, Active: &model.Revision{ID: "new"}, Beside: &model.Revision{ID: "old"}},
			"sso":  {Active: &model.Revision{ID: "first"}},
		},
	}
	released.Pin(t, "the platform of an integrated Addon", PlatformDigest(platform, true), "897ce26bdd952b8b4a18eabe")
	released.Pin(t, "that of any other", PlatformDigest(platform, false), "51f1752c1b07645e542c14ca")
	released.Pin(t, "an empty platform", PlatformDigest(model.Platform{}, true), "06af254b3821dbe194229f16")

	later := &v1alpha1.Addon{Spec: *released.Sample[v1alpha1.AddonSpec](t, "0.2/addon")}
	released.Pin(t, "a full spec of 0.2", SpecDigest(later), "54657945eed1c625ca8ea475")
	bare.Annotations = map[string]string{v1alpha1.AnnotationRotate: "password.db=1"}
	released.Pin(t, "a request to rotate", RotationDigest(Facts{Addon: bare, Record: &model.Record{}}),
		"e1e344a0355e9949b1685161")
	platform.PolicyVersion = model.PolicyGenerations{"uid": 1}.Version()
	released.Pin(t, "a platform with a SourcePolicy", PlatformDigest(platform, true), "b4a5598e1e429c3685a07d90")
}
