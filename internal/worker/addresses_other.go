//go:build !linux || cgo

package worker

// limitAddressSpace leaves a worker's memory to the watchdogs.
func limitAddressSpace(int64) {}
