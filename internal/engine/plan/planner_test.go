package plan

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"capstan.dev/capstan/internal/model"
)

func TestAnObjectThatChangesBetweenTheReadAndTheDryRunIsPlannedAgain(t *testing.T) {
	at := func(version string) *unstructured.Unstructured {
		u := &unstructured.Unstructured{}
		u.SetResourceVersion(version)
		return u
	}
	steps := []model.Step{{Live: at("7"), Result: at("8")}, {Live: at("8"), Result: at("8")}}
	calls := 0
	verdicts, err := gather([]func() (verdict, error){func() (verdict, error) {
		calls++
		return verdict{step: &steps[calls-1]}, nil
	}})
	if err != nil || verdicts[0].step != &steps[1] {
		t.Errorf("got %+v after %d tries, and error %v", verdicts[0].step, calls, err)
	}
}
