package decide_test

import (
	"strconv"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/engine/decide"
	"capstan.dev/capstan/internal/model"
)

func TestOnlyABriefPlainInstallGoesWithoutAHelmRecord(t *testing.T) {
	begun := func(f *decide.Facts) {
		deploying("1")(f)
		revisionsGone(f)
	}
	with := func(n int, e model.Entry) given {
		return func(f *decide.Facts) {
			for i := range n {
				e.Name = strconv.Itoa(i)
				f.Record.Put(e)
			}
		}
	}
	asAccount := func(f *decide.Facts) { f.Addon.Spec.ServiceAccountName = "deployer" }
	plain := model.Entry{Role: model.RoleObject}

	for name, c := range map[string]struct {
		givens []given
		want   time.Duration
	}{
		"one that has just begun":  {[]given{begun, with(20, plain)}, time.Second},
		"a moment later":           {[]given{begun, later(300 * time.Millisecond)}, 700 * time.Millisecond},
		"one that takes long":      {[]given{begun, later(time.Minute)}, 0},
		"one that has its record":  {[]given{deploying("1")}, 0},
		"one that has failed":      {[]given{deploying("1"), failed(v1alpha1.ReasonUnhealthy), revisionsGone}, 0},
		"an upgrade":               {[]given{deployed("1"), deploying("2"), revisionsGone}, 0},
		"a large one":              {[]given{begun, with(21, plain)}, 0},
		"one with a hook":          {[]given{begun, with(1, model.Entry{Role: model.RoleHook})}, 0},
		"one with a CRD":           {[]given{begun, with(1, model.Entry{Role: model.RoleCRD})}, 0},
		"one that adopts":          {[]given{begun, with(1, model.Entry{Role: model.RoleObject, Adopted: true})}, 0},
		"capstan install's":        {[]given{asInstaller, begun}, 0},
		"one by a ServiceAccount":  {[]given{asAccount, begun}, 0},
		"an Addon with no Attempt": {nil, 0},
	} {
		t.Run(name, func(t *testing.T) { NewWithT(t).Expect(decide.LockDueIn(facts(c.givens...))).To(Equal(c.want)) })
	}
}
