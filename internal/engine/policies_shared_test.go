package engine

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"capstan.dev/capstan/apis/v1alpha1"
)

func TestSharedPolicies(t *testing.T) {
	edited := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	web := metav1.ObjectMeta{Namespace: "shop", Name: "web", UID: "first", Generation: 1}
	editedAgain, madeAgain, neighbour := web, web, web
	editedAgain.Generation, madeAgain.UID, neighbour.Name = 2, "second", "api"

	for name, c := range map[string]struct {
		addon            metav1.ObjectMeta
		listed, compiled time.Duration
		watched          string
		want             bool
	}{
		"a list from after the edit":             {web, time.Minute, time.Minute + time.Second, "v1", true},
		"one from before it":                     {web, -time.Millisecond, time.Second, "v1", false},
		"one that has grown old":                 {web, time.Second, time.Minute, "v1", false},
		"one that the watch contradicts":         {web, time.Second, time.Second, "v2", false},
		"an edit that has not been noted yet":    {editedAgain, time.Second, time.Second, "v1", false},
		"a namesake that has not been noted yet": {madeAgain, time.Second, time.Second, "v1", false},
		"an Addon that was not edited":           {neighbour, time.Second, time.Second, "v1", false},
	} {
		t.Run(name, func(t *testing.T) {
			g, shared, addon := NewWithT(t), &sharedPolicies{}, &v1alpha1.Addon{ObjectMeta: c.addon}
			shared.noteEdit(&v1alpha1.Addon{ObjectMeta: web}, edited)
			shared.offer(policyList{version: "v1", asked: edited.Add(c.listed)})
			shared.offer(policyList{version: "slow to arrive", asked: edited.Add(c.listed - time.Millisecond)})

			_, found := shared.take(addon, c.watched, edited.Add(c.compiled))
			g.Expect(found).To(Equal(c.want))
			_, found = shared.take(addon, c.watched, edited.Add(c.compiled))
			g.Expect(found).To(BeFalse(), "a second compile")
		})
	}
}
