package rollout

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"capstan.dev/capstan/apis/v1alpha1"
)

// advanceAt advances as the controller does at a moment, and returns when it would look again.
func (w *world) advanceAt(d *Deadlines, now time.Time) time.Duration {
	w.Helper()
	truth := w.seen.Addons
	w.seen.Addons = append([]Addon{}, truth...)
	d.Enforce(now, w.state, w.seen.Addons)
	w.advance()
	w.seen.Addons = truth
	return d.Start(now, w.state, w.wait)
}

func TestEveryWaitForAnAddonEnds(t *testing.T) {
	for name, tc := range map[string]struct {
		before, after Health
		timeout       time.Duration
		deadline      time.Duration
		halts         bool
	}{
		"it waits for a dependency":              {Healthy, Held, time.Minute, 150 * time.Second, true},
		"its deploy has no end":                  {Healthy, Busy, 1000 * time.Hour, longestWait, true},
		"it never hears of its move":             {Healthy, Healthy, time.Minute, 150 * time.Second, true},
		"it was in a deploy that has no end":     {Busy, Busy, 1 << 62, longestWait, false},
		"it has no status, and never gets one":   {Unknown, Unknown, time.Minute, 150 * time.Second, false},
		"it loses its status, and gets no other": {Healthy, Unknown, time.Minute, 150 * time.Second, true},
	} {
		t.Run(name, func(t *testing.T) {
			g, w, d, now := NewWithT(t), newWorld(t, v1alpha1.KeyMonitoring, 1), &Deadlines{}, time.Now()
			w.addon("app/00").Health, w.addon("app/00").Timeout = tc.before, tc.timeout
			w.aim("b1")
			g.Expect(w.advanceAt(d, now)).To(Equal(tc.deadline))
			w.addon("app/00").Health = tc.after
			g.Expect(w.advanceAt(d, now.Add(tc.deadline-time.Second))).To(Equal(time.Second))
			w.expectWait(Moving, "app/00")

			w.advanceAt(d, now.Add(tc.deadline))
			if tc.halts {
				w.expectWait(Halted, "app/00")
				g.Expect(w.wait.Addons[0].Problem).To(ContainSubstring("has not moved within"))
				w.addon("app/00").Health = Healthy
				w.followAll()
				w.advanceAt(d, now.Add(2*tc.deadline))
			}
			w.expectEnd("b1")
		})
	}
}

func TestEveryWaitForComponentsEnds(t *testing.T) {
	for name, hold := range map[string]func(*Situation){
		"to be installed": func(s *Situation) { s.Installed = false },
		"to be retired":   func(s *Situation) { s.Retired = false },
	} {
		t.Run(name, func(t *testing.T) {
			g, w, d, now := NewWithT(t), newWorld(t, v1alpha1.KeyMonitoring, 0), &Deadlines{}, time.Now()
			hold(&w.seen)
			w.aim("b1")
			g.Expect(w.advanceAt(d, now)).To(Equal(longestWait))
			g.Expect(d.Overdue(now)).To(BeFalse())
			later := now.Add(longestWait)
			g.Expect(w.advanceAt(d, later)).To(BeZero())
			g.Expect(d.Overdue(later)).To(BeTrue())

			w.seen.Installed, w.seen.Retired = true, true
			w.advanceAt(d, later)
			w.expectEnd("b1")
			g.Expect(d.Overdue(later)).To(BeFalse())
		})
	}
}

const warmUp = 2 * time.Minute

// warmAt runs the rollout, as the controller does at a moment, towards a provider that needs warmUp. It returns the
// batches, and when the controller would look again.
func (w *world) warmAt(d *Deadlines, now time.Time) ([]string, time.Duration) {
	w.Helper()
	w.seen.Cold = d.Cold(now, w.state, warmUp)
	story := w.run()
	return story, d.WarmUp(now, w.state, w.wait, warmUp)
}

func TestTheOldProviderServesUntilTheNewOneHasWarmedUp(t *testing.T) {
	for name, tc := range map[string]struct {
		// meanwhile happens halfway through the warm-up, and left is how much of it there is afterwards.
		meanwhile func(*world, *Deadlines, time.Time)
		left      time.Duration
		end       string
	}{
		"nothing happens":       {func(*world, *Deadlines, time.Time) {}, warmUp / 2, "b1"},
		"the operator restarts": {func(_ *world, d *Deadlines, _ time.Time) { *d = Deadlines{} }, warmUp, "b1"},
		"its settings change":   {func(w *world, _ *Deadlines, _ time.Time) { w.aim("b2") }, warmUp, "b2"},
		"it is retired by name": {func(w *world, _ *Deadlines, _ time.Time) { w.seen.Steering.Retire = "a" }, 0, "b1"},
		"the swap is undone":    {func(w *world, _ *Deadlines, _ time.Time) { w.aim("a1") }, 0, "a1"},
		"the new provider fails for a while": {func(w *world, d *Deadlines, now time.Time) {
			w.seen.Installed = false
			w.warmAt(d, now)
			w.expectWait(Installing)
			w.seen.Installed = true
		}, warmUp, "b1"},
	} {
		t.Run(name, func(t *testing.T) {
			g, w, d, now := NewWithT(t), newWorld(t, v1alpha1.KeyMonitoring, 3), &Deadlines{}, time.Now()
			w.aim("b1")
			story, left := w.warmAt(d, now)
			g.Expect(story).To(Equal([]string{"Moving 00,01 to b1+a1", "Moving 02 to b1+a1"}))
			g.Expect(left).To(Equal(warmUp))

			now = now.Add(warmUp / 2)
			tc.meanwhile(w, d, now)
			_, left = w.warmAt(d, now)
			g.Expect(left).To(Equal(tc.left))
			if left > 0 {
				w.expectWait(WarmingUp)
				g.Expect(w.addon("app/00").Deployed).To(Equal(tc.end + "+a1"))
				w.warmAt(d, now.Add(left))
			}
			w.expectEnd(tc.end)
		})
	}
}

const delay = 10 * time.Second

// settleAt runs the rollout, as the controller does at a moment, until it waits for something other than Addons. It
// returns when the controller would look again.
func (w *world) settleAt(d *Deadlines, now time.Time) time.Duration {
	w.Helper()
	for {
		w.seen.Settling = d.Settling(now, w.state, delay)
		w.advance()
		if left := d.Settle(now, w.state, w.wait, delay); w.wait.For != Moving {
			return left
		}
		w.followAll()
	}
}

// A replaced pod is still called for a moment, and calls others. The next phase would have either call refused.
func TestEachPhaseOfAMeshSwapWaitsForTheOldPodsToDrain(t *testing.T) {
	g, w, d, now := NewWithT(t), newWorld(t, v1alpha1.KeyMesh, 3), &Deadlines{}, time.Now()
	w.aim("b1")
	for _, phase := range []v1alpha1.SwapPhase{v1alpha1.SwapRelaxing, v1alpha1.SwapMoving, v1alpha1.SwapTightening} {
		g.Expect(w.settleAt(d, now)).To(Equal(delay))
		g.Expect(w.settleAt(d, now.Add(delay-time.Second))).To(Equal(time.Second))
		w.expectWait(Settling)
		g.Expect(w.state.Swap.Phase).To(Equal(phase))
		now = now.Add(delay)
	}
	g.Expect(w.settleAt(d, now)).To(BeZero())
	w.expectEnd("b1")
}

// Traefik marks a route Accepted up to two seconds before it serves it.
func TestARoutingSwapAwaitsRetirementOnlyOnceTheRoutesAreLoaded(t *testing.T) {
	g, w, d, now := NewWithT(t), newWorld(t, v1alpha1.KeyRouting, 3), &Deadlines{}, time.Now()
	w.aim("b1")
	g.Expect(w.settleAt(d, now)).To(Equal(delay))
	g.Expect(w.state.Swap.Phase).To(Equal(v1alpha1.SwapMoving))

	// Envoy Gateway says that it has no proxy yet only once it has an address.
	w.seen.Installed = false
	w.settleAt(d, now.Add(time.Second))
	w.expectWait(Installing)
	w.seen.Installed, now = true, now.Add(time.Minute)
	g.Expect(w.settleAt(d, now)).To(Equal(delay))
	g.Expect(w.settleAt(d, now.Add(delay))).To(BeZero())
	w.expectWait(Unretired)

	w.seen.Steering.Retire = "a"
	g.Expect(w.settleAt(d, now.Add(delay))).To(BeZero())
	w.expectEnd("b1")
}

func TestOnlyASwapThatReplacesPodsWaitsForThemToDrain(t *testing.T) {
	for to, addons := range map[string]int{"a2": 3, "b1": 0} {
		w := newWorld(t, v1alpha1.KeyMesh, addons)
		w.aim(to)
		w.settleAt(&Deadlines{}, time.Now())
		w.expectEnd(to)
	}
}

func TestAProviderThatIsRetiredBeforehandDoesNotOverlap(t *testing.T) {
	w := newWorld(t, v1alpha1.KeyMonitoring, 1)
	w.seen.Steering.Retire = "a"
	w.aim("b1")
	story, _ := w.warmAt(&Deadlines{}, time.Now())
	NewWithT(t).Expect(story).To(Equal([]string{"Moving 00 to b1"}))
	w.expectEnd("b1")
}
