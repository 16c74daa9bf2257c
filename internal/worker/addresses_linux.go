//go:build !cgo

package worker

import (
	"sync"
	"syscall"

	"github.com/prometheus/procfs"
)

// mappedAtFirst is how much address space the worker had before its first task, or 0 if that is not known.
var mappedAtFirst = sync.OnceValue(func() uint64 {
	self, err := procfs.Self()
	if err != nil {
		return 0
	}
	status, _ := self.NewStatus()
	return status.VmSize
})

// limitAddressSpace has the kernel refuse the worker more than room beyond what it began with. The runtime then ends
// it, before an allocation that is too large has been filled. A watchdog sees that only afterwards, and on a busy node
// late. With cgo there is no such limit, because each thread of C's takes address space too.
func limitAddressSpace(room int64) {
	var limit syscall.Rlimit
	if mappedAtFirst() == 0 || syscall.Getrlimit(syscall.RLIMIT_AS, &limit) != nil {
		return
	}
	limit.Cur = min(mappedAtFirst()+uint64(max(room, 0)), limit.Max)
	_ = syscall.Setrlimit(syscall.RLIMIT_AS, &limit) // The watchdogs remain.
}
