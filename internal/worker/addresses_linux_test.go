//go:build !cgo

package worker

import (
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"capstan.dev/capstan/internal/limits"
)

// canMap asks for memory and touches none of it, so that no watchdog sees it.
var canMap = Define("mapping", func(_ *Call, size int) (bool, error) {
	memory, err := syscall.Mmap(-1, 0, size, syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	return err == nil && syscall.Munmap(memory) == nil, nil
})

var allocate = Define("allocating", func(_ *Call, size int) (int, error) {
	return cap(make([]byte, size)), nil
})

func TestTheKernelRefusesASmallWorkerALargeAllocation(t *testing.T) {
	g, runs, small := NewWithT(t), 0, int(limits.SmallTaskMemory.Max())
	pool := newPool(t, Options{Observe: func(string, time.Duration) { runs++ }})
	g.Expect(canMap.Run(t.Context(), pool, small/2)).To(BeTrue())
	g.Expect(canMap.Run(t.Context(), pool, 2*small)).To(BeFalse())

	runs = 0
	g.Expect(allocate.Run(t.Context(), pool, 2*small)).To(Equal(2 * small))
	g.Expect(runs).To(Equal(2), "the large worker has room for it")
	g.Expect(canMap.Run(t.Context(), pool, 2*small)).To(BeFalse(), "after that one")
}
