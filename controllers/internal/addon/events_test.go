package addon

import (
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/time/rate"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/lru"
	"capstan.dev/capstan/internal/model"
)

func TestOnlyANamespacesFloodOfRoutineEventsIsThinned(t *testing.T) {
	const flood = 4 * routineBurst
	g, recorder := NewWithT(t), events.NewFakeRecorder(3*flood)
	r := &reconciler{events: recorder, routineEvents: lru.New[string, *rate.Limiter](routineNamespaces)}
	sent := func(namespace string, routine bool) int {
		before, addon := len(recorder.Events), &v1alpha1.Addon{ObjectMeta: metav1.ObjectMeta{Namespace: namespace}}
		event := model.Event{Reason: v1alpha1.ReasonDeployed, Routine: routine}
		r.sendEvents(t.Context(), addon, slices.Repeat([]model.Event{event}, flood))
		return len(recorder.Events) - before
	}
	g.Expect(sent("shop", true)).To(Equal(routineBurst))
	g.Expect(sent("shop", false)).To(Equal(flood))
	g.Expect(sent("orders", true)).To(Equal(routineBurst))
}
