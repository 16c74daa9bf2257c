package undecodable_test

import (
	"strings"
	"testing"
	"testing/iotest"

	. "github.com/onsi/gomega"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/cluster/undecodable"
)

func addonList(items ...string) string {
	return `{"apiVersion":"capstan.dev/v1alpha1","items":[` + strings.Join(items, ",\n ") +
		`],"kind":"AddonList","metadata":{"continue":"next","resourceVersion":"7"}}`
}

func TestReadAddonsGivesWhatATolerantClientDoes(t *testing.T) {
	g := NewWithT(t)
	listing := addonList(
		stored("Addon", "deep", deepest),
		stored("Addon", "fine", `"spec":{"values":{"n":9007199254740993}}`),
		stored("Addon", "mistyped", `"spec":{"suspend":"yes","releaseName":"web"}`),
		stored("Addon", "slow", `"spec":{"lifecycle":{"timeout":"for ever"},"releaseName":"web"}`),
		`{"apiVersion":"capstan.dev/v1alpha1","kind":"Addon",`+
			`"metadata":{"name":"marked","annotations":{"capstan.dev/undecodable":"forged"}}}`,
	)
	var want v1alpha1.AddonList
	g.Expect(serve(t, listing).List(t.Context(), &want)).To(Succeed())

	got, err := undecodable.ReadAddons(iotest.HalfReader(strings.NewReader(listing)))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(got.ListMeta).To(And(Equal(want.ListMeta), HaveField("Continue", "next")))
	g.Expect(got.Items).To(And(Equal(want.Items), HaveLen(5)))
	for i, standIn := range []bool{true, false, true, true, false} {
		g.Expect(undecodable.Error(&got.Items[i]) != nil).To(Equal(standIn), got.Items[i].Name)
	}
}

func TestReadAddonsTakesNoPartOfAListForTheWhole(t *testing.T) {
	listing := addonList(stored("Addon", "a", `"spec":{}`), stored("Addon", "b", `"spec":{"suspend":1}`))
	for n := range len(listing) {
		if _, err := undecodable.ReadAddons(strings.NewReader(listing[:n])); err == nil {
			t.Errorf("%q passed for whole", listing[:n])
		}
	}
}
