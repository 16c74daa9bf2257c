package worker

import (
	"os"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"capstan.dev/capstan/internal/limits"
)

// fillUnseen fills memory where the worker's own watchdog does not see it, and never ends.
var fillUnseen = Define("filling", func(_ *Call, size int) (int, error) {
	for range size / os.Getpagesize() {
		page, err := syscall.Mmap(-1, 0, os.Getpagesize(), syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
		if err != nil {
			break // Its address space is full.
		}
		page[0] = 1
	}
	time.Sleep(time.Hour)
	return size, nil
})

func TestTheParentEndsAWorkerThatCannotSeeItsOwnSize(t *testing.T) {
	g, runs := NewWithT(t), 0
	pool := newPool(t, Options{Observe: func(string, time.Duration) { runs++ }})
	_, err := fillUnseen.Run(t.Context(), pool, int(limits.TaskMemory.Max())+1<<20)
	g.Expect(err).To(MatchError(ContainSubstring("filling exceeds the limit TaskMemory")))
	g.Expect(runs).To(Equal(2), "it is ended in a small worker, and again in the large one")
}
