package platform

import (
	"fmt"
	"math/rand/v2"
	"testing"

	. "github.com/onsi/gomega"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/platform/rollout"
)

// swapping returns a world whose users, shop/app-0 and so on, have begun to move to beta, two at a time.
func swapping(t *testing.T, users int) (*world, *Batches) {
	t.Helper()
	w := newWorld(t)
	w.install(logging, "provider: alpha")
	for i := range users {
		w.deploy(w.addon(fmt.Sprint("app-", i), ""))
	}
	w.settle(logging, Ready)
	w.set("provider: beta, swap: {batchSize: 2}")
	for range 20 {
		if w.pass(logging); w.decision.Batches() != nil {
			return w, w.decision.Batches()
		}
		w.follow()
	}
	t.Fatalf("no batch has begun: %v", w.report.Verdict)
	return nil, nil
}

func (w *world) observe(b *Batches, key model.Key) {
	b.Observe(w.States[logging], key, w.Addons[key], w.Records[key])
}

func TestBatchesDecideAsASnapshotWould(t *testing.T) {
	const users = 7
	begun := 0
	for seed := range uint64(5) {
		random := rand.New(rand.NewPCG(seed, 0))
		w, batches := swapping(t, users)
		for range 60 {
			addon := w.Addons[shop(fmt.Sprint("app-", random.IntN(users)))]
			switch pending := w.States[logging].Pending(model.KeyOf(addon).String()); {
			case random.IntN(12) == 0:
				setReady(addon, v1alpha1.ReasonUnhealthy)
			case random.IntN(12) == 0:
				addon.Spec.Suspend = !addon.Spec.Suspend
			case pending && random.IntN(6) > 0:
				continue
			default:
				w.deploy(addon)
			}
			var next *rollout.State
			before, decided := w.States[logging], false
			if batches != nil {
				w.observe(batches, model.KeyOf(addon))
				next, decided = batches.Next(before)
			}

			w.pass(logging)
			full := w.States[logging]
			switch {
			case full.Swap == nil:
				w.Expect(decided).To(BeFalse())
			case !decided:
				batches = w.decision.Batches()
			case next == nil:
				w.Expect(full.Swap).To(Equal(before.Swap), "seed %d", seed)
			default:
				begun++
				w.Expect(next.Swap).To(Equal(full.Swap), "seed %d", seed)
				w.Expect(next.Pinned).To(Equal(full.Pinned), "seed %d", seed)
			}
			if full.Swap == nil {
				break
			}
		}
	}
	NewWithT(t).Expect(begun).To(BeNumerically(">", 0), "batches that began without a Snapshot")
}

func TestNoBatchBeginsOnAnOutdatedForecast(t *testing.T) {
	loseRecord := func(w *world) model.Key {
		delete(w.Records, shop("app-1"))
		return shop("app-1")
	}
	for name, c := range map[string]struct {
		change  func(*world) model.Key
		decided bool
	}{
		"one that has moved changes":     {func(*world) model.Key { return shop("app-0") }, true},
		"one that has yet to move does":  {func(*world) model.Key { return shop("app-4") }, false},
		"there is a new one":             {func(w *world) model.Key { return model.KeyOf(w.addon("new", "")) }, false},
		"the record of one is not there": {loseRecord, false},
	} {
		t.Run(name, func(t *testing.T) {
			w, batches := swapping(t, 5)
			for _, moving := range w.States[logging].Swap.Batch {
				w.deploy(w.Addons[rollout.KeyOf(moving)])
				w.observe(batches, rollout.KeyOf(moving))
			}
			w.observe(batches, c.change(w))
			next, decided := batches.Next(w.States[logging])
			w.Expect(decided).To(Equal(c.decided))
			if decided {
				w.Expect(next.Swap.Batch).To(Equal([]string{"shop/app-2", "shop/app-3"}))
			}
		})
	}
}
