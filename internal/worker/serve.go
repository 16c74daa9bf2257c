package worker

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/fault"
	"capstan.dev/capstan/internal/limits"
)

// workerFlag starts a worker. It is followed by the CPU time that a task may use, in nanoseconds.
const workerFlag = "--run-as-worker"

// Exit codes by which a worker says which limit a task passed.
const (
	exitTime   = 71
	exitMemory = 72
)

const (
	// watchInterval is how often a running task's time and memory are checked.
	watchInterval = 10 * time.Millisecond
	// bloatedAbove is the memory beyond which a worker is replaced after its task.
	bloatedAbove = 96 << 20
	// heapBallast keeps a small heap from being collected every few tasks. It is never touched, so it is not
	// resident itself, but it lets as much garbage build up.
	heapBallast = 8 << 20
)

// mainCalled guards against starting a binary that would not become a worker.
var mainCalled atomic.Bool

// Main serves tasks and never returns, if this process was started as a worker. Otherwise it returns at once.
func Main() {
	mainCalled.Store(true)
	if len(os.Args) != 3 || os.Args[1] != workerFlag {
		return
	}
	cpu, err := strconv.ParseInt(os.Args[2], 10, 64)
	if err != nil {
		os.Exit(2)
	}
	c := newConn(os.Stdin, os.Stdout)
	confine()
	ballast := make([]byte, heapBallast)
	serve(c, time.Duration(cpu))
	runtime.KeepAlive(ballast)
	os.Exit(0)
}

func confine() {
	// Libraries print warnings that quote values, and nothing but frames may reach the pipe.
	os.Stdout = os.Stderr
	os.Stderr, _ = os.OpenFile(os.DevNull, os.O_WRONLY, 0) // The runtime's last words still reach the real one.
	log.SetOutput(io.Discard)
	// No task needs the network, and Kustomize would fetch any URL that it finds in the place of a file's name.
	http.DefaultTransport = noNetwork{}
	// A terminal signals the whole process group, but it is for the parent to say when work ends.
	signal.Ignore(os.Interrupt, syscall.SIGTERM)
	// One thread for the task, and one for the collector and the watchdog.
	runtime.GOMAXPROCS(2)
	debug.SetMaxStack(int(limits.TaskStack.Max()))
	// The collector works harder near the cap, so that garbage alone does not reach it.
	debug.SetMemoryLimit(limits.TaskMemory.Max() / 4 * 3)
	debug.SetTraceback("none")
}

type noNetwork struct{}

func (noNetwork) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, errors.New("nothing is fetched while a source is built")
}

// serve runs tasks until the parent closes the pipe.
func serve(c conn, cpu time.Duration) {
	call := &Call{ask: func(name string, request []byte) ([]byte, error) {
		if err := limits.TaskMessage.Check("a request for "+name, len(request)); err != nil {
			return nil, err
		}
		if err := c.send(frame{kind: frameRequest, name: name, body: request}); err != nil {
			return nil, err
		}
		answer, err := c.receive()
		if err != nil {
			return nil, err
		}
		return answer.outcome()
	}}
	for {
		request, err := c.receive()
		if err != nil {
			return
		}
		large := request.kind == frameLargeRequest
		limitAddressSpace(addressRoom(large))
		stop := watch(min(cpu, timeLimit(request.name).Duration()), memoryLimit(large).Max())
		answer, panicked := runTask(call, request.name, request.body)
		stop()
		limitAddressSpace(addressRoom(true)) // The next request may be a large one.
		// The runtime never gives address space back, so after a large task it could take a small one past its limit.
		retire := panicked || large || memoryInUse() > bloatedAbove
		if retire && c.send(frame{kind: frameRetire}) != nil {
			return
		}
		if c.send(answer) != nil {
			return
		}
	}
}

// memoryLimit is that of the large worker, or of any other.
func memoryLimit(large bool) limits.Limit {
	if large {
		return limits.TaskMemory
	}
	return limits.SmallTaskMemory
}

// addressRoom is the address space that a task may add. It can need more of that than of memory. That only sends a
// small worker's task to the large one, but would fail the large one's, which therefore has room to spare.
func addressRoom(large bool) int64 {
	if large {
		return 3 * limits.TaskMemory.Max()
	}
	return limits.SmallTaskMemory.Max()
}

func runTask(call *Call, name string, input []byte) (answer frame, panicked bool) {
	defer func() {
		r := recover()
		if r == nil {
			return
		}
		// Only the runtime's own messages are sure to quote no input.
		cause := fmt.Sprintf("a panic of type %T", r)
		if err, ok := r.(runtime.Error); ok {
			cause = err.Error()
		}
		answer, panicked = answerFrame(name, nil, crashed(name, cause)), true
	}()
	result, err := tasks[name](call, input)
	return answerFrame(name, result, err), false
}

func crashed(task, cause string) *fault.Error {
	return fault.Stall(v1alpha1.ReasonLimitExceeded, "%s crashed its worker: %s", task, cause)
}

// watch ends the process if it passes a limit before stop is called. It counts CPU time rather than the clock's,
// so that a busy machine or a slow callback never makes a good chart fail.
func watch(cpu time.Duration, memory int64) (stop func()) {
	deadline := cpuTime() + cpu
	done := make(chan struct{})
	go func() {
		ticker := time.NewTicker(watchInterval)
		defer ticker.Stop()
		for {
			select {
			case <-done:
				return
			case <-ticker.C:
			}
			if memoryInUse() > memory {
				os.Exit(exitMemory)
			}
			if cpuTime() > deadline {
				os.Exit(exitTime)
			}
		}
	}()
	return func() { close(done) }
}

// memoryInUse returns the bytes that the runtime holds from the operating system.
func memoryInUse() int64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64() - samples[1].Value.Uint64())
}
