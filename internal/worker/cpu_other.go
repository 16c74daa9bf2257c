//go:build !unix

package worker

import "time"

var started = time.Now()

// cpuTime stands in the clock's time for the CPU's.
func cpuTime() time.Duration { return time.Since(started) }
