// Package lru is a cache that is bounded by the cost of its entries rather than by their number.
package lru

import (
	"container/list"
	"sync"
)

// Cache keeps the most recently used values whose costs fit a budget. The latest value stays whatever it costs.
// A Cache is safe for concurrent use.
type Cache[K comparable, V any] struct {
	mu      sync.Mutex
	budget  int
	spent   int
	order   list.List // of entry[K, V], most recent first
	entries map[K]*list.Element
}

type entry[K comparable, V any] struct {
	key   K
	value V
	cost  int
}

// New returns an empty cache.
func New[K comparable, V any](budget int) *Cache[K, V] {
	return &Cache[K, V]{budget: budget, entries: map[K]*list.Element{}}
}

// Get returns the value for key, and counts that as a use.
func (c *Cache[K, V]) Get(key K) (V, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e, ok := c.entries[key]
	if !ok {
		var none V
		return none, false
	}
	c.order.MoveToFront(e)
	return e.Value.(entry[K, V]).value, true
}

// Put stores a value, and drops the least recently used ones that no longer fit.
func (c *Cache[K, V]) Put(key K, value V, cost int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old, ok := c.entries[key]; ok {
		c.drop(old)
	}
	c.entries[key] = c.order.PushFront(entry[K, V]{key, value, cost})
	c.spent += cost
	for c.spent > c.budget && c.order.Len() > 1 {
		c.drop(c.order.Back())
	}
}

func (c *Cache[K, V]) drop(e *list.Element) {
	dropped := c.order.Remove(e).(entry[K, V])
	delete(c.entries, dropped.key)
	c.spent -= dropped.cost
}
