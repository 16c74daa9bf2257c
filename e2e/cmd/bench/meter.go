package main

import (
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

const (
	sampleInterval = 100 * time.Millisecond
	// ticksPerSecond is the unit of time in /proc, which Linux fixes for every architecture that Go supports.
	ticksPerSecond = 100
	// forkedWithoutExec is Linux's PF_FORKNOEXEC.
	forkedWithoutExec = 0x40
)

// usage is what a step cost.
type usage struct {
	// CPU is the seconds that the system's processes used, and ControlPlaneCPU those of the sandbox's.
	CPU, ControlPlaneCPU float64
	// MiB is the peak of the anonymous resident memory of the system's processes together. That leaves out the
	// binary, whose pages they share and the kernel can drop.
	MiB float64
}

// party says whose a process is.
type party int

const (
	unrelated party = iota
	controlPlane
	// measured is any other descendant of the benchmark: an operator, its workers, or a CLI.
	measured
)

// meter follows the benchmark's descendants through /proc.
type meter struct {
	// parties spares it from reading more than once about a process of no interest.
	parties map[int]party
}

func newMeter(sandbox []int) *meter {
	m := &meter{parties: map[int]party{}}
	for _, pid := range sandbox {
		m.parties[pid] = controlPlane
	}
	return m
}

// start measures until stop is called, which it may be again.
func (m *meter) start() (stop func() usage) {
	before, done, peak := m.cpu(), make(chan struct{}), make(chan float64)
	go func() {
		ticker := time.NewTicker(sampleInterval)
		defer ticker.Stop()
		for highest := m.memory(); ; {
			select {
			case <-ticker.C:
				highest = max(highest, m.memory())
			case <-done:
				peak <- max(highest, m.memory())
				return
			}
		}
	}()
	return sync.OnceValue(func() usage {
		close(done)
		highest := <-peak
		after := m.cpu()
		return usage{
			CPU: after.CPU - before.CPU, ControlPlaneCPU: after.ControlPlaneCPU - before.ControlPlaneCPU, MiB: highest,
		}
	})
}

// processes lists those of a party. Here and below, an error means that a process has just ended.
func (m *meter) processes(of party) []procfs.Proc {
	all, _ := procfs.AllProcs()
	return slices.DeleteFunc(all, func(p procfs.Proc) bool { return m.partyOf(p.PID) != of })
}

func (m *meter) partyOf(pid int) party {
	if known, ok := m.parties[pid]; ok {
		return known
	}
	p, err := procfs.NewProc(pid)
	if err != nil {
		return unrelated
	}
	stat, err := p.Stat()
	switch {
	case err != nil:
		return unrelated
	case stat.PPID == os.Getpid():
		m.parties[pid] = measured
	default:
		m.parties[pid] = m.partyOf(stat.PPID)
	}
	return m.parties[pid]
}

func (m *meter) memory() (mib float64) {
	for _, p := range m.processes(measured) {
		// A process that has yet to load its program shows its parent's memory as its own.
		if stat, err := p.Stat(); err != nil || stat.Flags&forkedWithoutExec != 0 {
			continue
		}
		if status, err := p.NewStatus(); err == nil {
			mib += float64(status.RssAnon) / (1 << 20)
		}
	}
	return mib
}

// cpu returns the time used so far. That of a process that has ended is in its parent's account.
func (m *meter) cpu() usage {
	total := func(of party) (seconds float64) {
		for _, p := range m.processes(of) {
			if stat, err := p.Stat(); err == nil {
				seconds += (float64(stat.UTime+stat.STime) + float64(stat.CUTime+stat.CSTime)) / ticksPerSecond
			}
		}
		return seconds
	}
	var ended syscall.Rusage
	must(syscall.Getrusage(syscall.RUSAGE_CHILDREN, &ended))
	return usage{
		CPU:             total(measured) + time.Duration(ended.Utime.Nano()+ended.Stime.Nano()).Seconds(),
		ControlPlaneCPU: total(controlPlane),
	}
}
