package capability

import (
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"capstan.dev/capstan/internal/model"
)

// How long a change to an Addon waits for others to join it. Outside a rollout it can only change what is
// aggregated, which upgrades a component. It seldom ends a failure, and busy Addons must not have one tried nonstop.
const (
	rolloutDelay   = 5 * time.Millisecond
	aggregateDelay = 250 * time.Millisecond
	failingDelay   = 2 * time.Second
)

const (
	// reportDelay is how long a rollout goes on by a shortcut.
	reportDelay = 250 * time.Millisecond
	// pacedAbove is the number of Addons beyond which all but rolloutDelay grow. A full pass reads every Addon, so it
	// then takes the same share of the operator's time however many there are.
	pacedAbove = 250
)

// changes remembers what has happened since each capability's last pass. It is safe for concurrent use.
type changes struct {
	// addons is how many the last Snapshot had.
	addons atomic.Int64

	mu sync.Mutex
	// since has the Addons that have changed, by capability. It lacks one for which anything else has.
	since map[string]sets.Set[model.Key]
}

// pace stretches a delay to fit the size of the cluster.
func (c *changes) pace(delay time.Duration) time.Duration {
	return max(delay, delay*time.Duration(c.addons.Load())/pacedAbove)
}

// begin is called before a capability's Snapshot is taken.
func (c *changes) begin(capability string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.since == nil {
		c.since = map[string]sets.Set[model.Key]{}
	}
	c.since[capability] = sets.New[model.Key]()
}

// end is called once a capability has no use for what changes.
func (c *changes) end(capability string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.since, capability)
}

func (c *changes) noteAddon(addon model.Key) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, addons := range c.since {
		addons.Insert(addon)
	}
}

// take returns the Addons that have changed since it was last called, and reports whether that is all.
func (c *changes) take(capability string) (addons sets.Set[model.Key], onlyAddons bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if addons, onlyAddons = c.since[capability]; onlyAddons {
		c.since[capability] = sets.New[model.Key]()
	}
	return addons, onlyAddons
}
