package lru

import "testing"

func TestKeepsTheRecentlyUsedWithinBudget(t *testing.T) {
	c := New[string, int](10)
	holds := func(want map[string]bool) {
		t.Helper()
		for key, kept := range want {
			if _, ok := c.entries[key]; ok != kept {
				t.Errorf("holds %s: %v, want %v", key, ok, kept)
			}
		}
	}
	c.Put("a", 1, 4)
	c.Put("b", 2, 4)
	c.Put("b", 3, 4)
	c.Get("a")
	c.Put("c", 4, 4)
	holds(map[string]bool{"a": true, "b": false, "c": true})

	c.Put("huge", 5, 100)
	holds(map[string]bool{"a": false, "c": false, "huge": true})
	if got, _ := c.Get("huge"); got != 5 {
		t.Errorf("got %d, want 5", got)
	}
}
