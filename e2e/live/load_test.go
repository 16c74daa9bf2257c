package live_test

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
)

// longestRun ends what a spec has left running in the background.
const longestRun = 30 * time.Minute

// every calls f at an interval, whether or not the last call has returned, until the spec ends or stop is called.
// stop waits for the calls that are under way.
func every(interval time.Duration, f func()) (stop func()) {
	ctx, cancel := context.WithTimeout(env.Ctx, longestRun)
	var calls sync.WaitGroup
	calls.Go(func() {
		for ticks := time.Tick(interval); ; {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
				calls.Go(f)
			}
		}
	})
	stop = func() {
		cancel()
		calls.Wait()
	}
	DeferCleanup(stop)
	return stop
}

// load sends requests through the gateway at a steady rate.
type load struct {
	stop func()

	mu      sync.Mutex
	browser *browser
	sent    int
	losses  []*loss
}

// loss is the requests that failed in one way, with the times at which the first and the last of them were sent.
type loss struct {
	kind        string
	count       int
	first, last time.Time
}

func (l *loss) String() string {
	const clock = "15:04:05.0"
	return fmt.Sprintf("%d from %s to %s: %s", l.count, l.first.Format(clock), l.last.Format(clock), l.kind)
}

// startLoad gets a page again and again.
func startLoad(url string, perSecond int) *load {
	GinkgoHelper()
	return startRequests(perSecond, func(b *browser) error {
		_, err := b.get(url)
		return err
	})
}

func startRequests(perSecond int, request func(*browser) error) *load {
	GinkgoHelper()
	l := &load{browser: newBrowser()}
	l.stop = every(time.Second/time.Duration(perSecond), func() {
		l.mu.Lock()
		b, at := l.browser, time.Now()
		l.mu.Unlock()
		l.note(at, request(b))
	})
	return l
}

// moveTo has another browser send the requests from now on. Those under way end where they began.
func (l *load) moveTo(b *browser) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.browser = b
}

// clientAddress differs between failures of one kind.
var clientAddress = regexp.MustCompile(`[\d.]+:\d+-(>|\\u003e)`)

// lull is the time without a failure of some kind, after which the next one counts as a new loss.
const lull = 5 * time.Second

func (l *load) note(at time.Time, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.sent++; err == nil {
		return
	}
	kind := clientAddress.ReplaceAllString(strings.TrimSpace(err.Error()), "")
	for _, known := range l.losses {
		if known.kind == kind && at.Sub(known.last) < lull {
			known.count++
			if at.Before(known.first) {
				known.first = at
			} else if at.After(known.last) {
				known.last = at
			}
			return
		}
	}
	l.losses = append(l.losses, &loss{kind: kind, count: 1, first: at, last: at})
}

// count returns how many requests have ended so far.
func (l *load) count() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.sent
}

// failed returns how many requests have failed so far.
func (l *load) failed() (failed int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, lost := range l.losses {
		failed += lost.count
	}
	return failed
}

// end stops the load, reports its figures, and returns a line for each loss.
func (l *load) end() (losses []string) {
	l.stop()
	for _, lost := range l.losses {
		losses = append(losses, lost.String())
	}
	total := fmt.Sprintf("%d of %d requests failed", l.failed(), l.sent)
	AddReportEntry("Load", strings.Join(append([]string{total}, losses...), "\n"))
	return losses
}
