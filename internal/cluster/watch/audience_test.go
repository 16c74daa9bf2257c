package watch

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/sets"

	"capstan.dev/capstan/internal/model"
)

func TestAnAudienceIsASet(t *testing.T) {
	g, random := NewWithT(t), rand.New(rand.NewPCG(1, 0))
	var got audience
	want := sets.New[model.Key]()
	for range 500 {
		addon := model.Key{Name: fmt.Sprint(random.IntN(4))}
		g.Expect(got.has(addon)).To(Equal(want.Has(addon)))
		if random.IntN(2) == 0 {
			got, want = got.without(addon), want.Delete(addon)
		} else if !want.Has(addon) {
			got, want = got.with(addon), want.Insert(addon)
		}
		g.Expect(slices.Collect(got.all())).To(ConsistOf(want.UnsortedList()))
		g.Expect(got.empty()).To(Equal(len(want) == 0))
	}
}
