package model_test

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/object"
	"capstan.dev/capstan/internal/released"
)

func TestStoredDigestsAreAsReleased(t *testing.T) {
	full := released.Sample[model.Bundle](t, "bundle")
	released.Pin(t, "a full Bundle", full.Digest(), "f7a195c6a8c262841a865100")
	released.Pin(t, "its Release", full.ReleaseDigest(), "dcc4f63109757039de33ec66")
	released.Pin(t, "its pod metadata", object.Digest(full.Pods[0]), "2b6162b45725f05b926aadbf")

	bare := &model.Bundle{
		Release: &model.Release{Chart: &model.Chart{}, Layers: []model.ValuesLayer{{}}},
		Secrets: []model.Object{{}}, Integrations: []model.Integration{{}}, Pods: []model.PodMetadata{{}},
	}
	released.Pin(t, "a bare Bundle", bare.Digest(), "e0852e0636177933c0edb83c")
	released.Pin(t, "its bare Release", bare.ReleaseDigest(), "14826c7419104c070d542064")

	later := released.Sample[model.Bundle](t, "0.2/bundle")
	released.Pin(t, "a full Bundle of 0.2", later.Digest(), "2263f87ffb7dbb6d2ee4bb1c")
	released.Pin(t, "the Release of that", later.ReleaseDigest(), "37f36d00ff0966efb5ab2c1e.render")
	found := []*unstructured.Unstructured{released.Sample[unstructured.Unstructured](t, "workload")}
	released.Pin(t, "a lookup", model.LookupDigest(object.RefOf(found[0]), found, "other"), "aeb3bad23103cc88b6649fc6")
	released.Pin(t, "that of a list", model.LookupDigest(object.Ref{}, found, "other"), "41d6c6b3ec6ae2d4d19c0cfd")
}
