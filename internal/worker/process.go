package worker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"time"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/fault"
	"capstan.dev/capstan/internal/limits"
)

// process is a worker, as its parent sees it.
type process struct {
	cmd    *exec.Cmd
	conn   conn
	stderr head
	// retired says that the worker must get no more tasks.
	retired bool
	// expiry retires the worker while it is idle.
	expiry *time.Timer
}

func start(cpu time.Duration) (*process, error) {
	if !mainCalled.Load() {
		return nil, errors.New("worker.Main was not called at the start of this program")
	}
	binary, err := executable()
	if err != nil {
		return nil, err
	}
	p := &process{}
	p.cmd = &exec.Cmd{
		Path:   binary,
		Args:   []string{os.Args[0], workerFlag, strconv.FormatInt(int64(cpu), 10)},
		Env:    []string{},
		Stderr: &p.stderr,
	}
	in, err := p.cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := p.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	p.conn = newConn(out, in)
	return p, p.cmd.Start()
}

// executable returns the running binary; on Linux, even if its file has since been replaced.
func executable() (string, error) {
	const self = "/proc/self/exe"
	if runtime.GOOS == "linux" {
		if _, err := os.Stat(self); err == nil {
			return self, nil
		}
	}
	return os.Executable()
}

// errLost marks a worker that ended through no fault of its task.
var errLost = errors.New("the worker process was lost")

// errNeedsLargeWorker marks a task that needs more than limits.SmallTaskMemory.
var errNeedsLargeWorker = errors.New("the task needs the large worker")

// run gives the worker a job, and serves its callbacks until it answers.
func (p *process) run(ctx context.Context, j job) ([]byte, error) {
	tooLong := limits.TaskWallTime.Exceeded(j.task)
	tooLong.Class = fault.Transient // The task kept within its CPU time, so something else was slow.
	ctx, cancel := context.WithTimeoutCause(ctx, limits.TaskWallTime.Duration(), tooLong)
	defer cancel()
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	go watchResident(ctx, p.cmd.Process.Pid, memoryLimit(j.large).Max(), end)

	cancelKill := context.AfterFunc(ctx, func() { _ = p.cmd.Process.Kill() })
	answer, err := p.exchange(ctx, j)
	killed := !cancelKill()
	p.retired = p.retired || killed || err != nil
	switch {
	case err == nil:
		return answer.outcome()
	case killed && errors.Is(context.Cause(ctx), errOutOfMemory):
		p.stop() // Its memory is free before the task is run again.
		return nil, j.outOfMemory()
	case killed:
		return nil, context.Cause(ctx)
	default:
		p.stop()
		return nil, p.exitError(j)
	}
}

func (p *process) exchange(ctx context.Context, j job) (frame, error) {
	request := frame{kind: frameRequest, name: j.task, body: j.input}
	if j.large {
		request.kind = frameLargeRequest
	}
	if err := p.conn.send(request); err != nil {
		return frame{}, err
	}
	for {
		f, err := p.conn.receive()
		if err != nil {
			return frame{}, err
		}
		switch f.kind {
		case frameRetire:
			p.retired = true
		case frameRequest, frameLargeRequest:
			result, err := j.answer(ctx, f.name, f.body)
			if err := p.conn.send(answerFrame(f.name, result, err)); err != nil {
				return frame{}, err
			}
		case frameResult, frameFailure:
			return f, nil
		}
	}
}

// stop ends the worker and waits for it. It may be called again.
func (p *process) stop() {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait()
}

// outOfMemory is the error of a job that passed its worker's limit.
func (j job) outOfMemory() error {
	if !j.large {
		return errNeedsLargeWorker
	}
	return limits.TaskMemory.Exceeded(j.task)
}

// exitError explains why a stopped worker gave no answer.
func (p *process) exitError(j job) error {
	task := j.task
	_, fatal, _ := strings.Cut(p.stderr.data.String(), "fatal error: ")
	fatal, _, _ = strings.Cut(fatal, "\n")
	switch code := p.cmd.ProcessState.ExitCode(); {
	case code == exitTime:
		return timeLimit(task).Exceeded(task)
	case code == exitMemory, strings.Contains(fatal, "out of memory"), strings.Contains(fatal, "cannot allocate memory"):
		return j.outOfMemory()
	case fatal == "stack overflow":
		failure := limits.TaskStack.Exceeded(task)
		failure.Message += ": look for something that refers to itself"
		return failure
	case fatal != "":
		return crashed(task, fatal)
	case strings.HasPrefix(p.stderr.data.String(), "panic: "):
		return crashed(task, "a panic")
	default:
		return fmt.Errorf("%w: %w", errLost, fault.Retry(v1alpha1.ReasonLimitExceeded,
			"%s ended with %q; if that repeats, check the memory limit of Capstan's container", task, p.cmd.ProcessState))
	}
}

// head keeps the start of what is written to it.
type head struct{ data bytes.Buffer }

func (h *head) Write(p []byte) (int, error) {
	const size = 4 << 10
	h.data.Write(p[:min(len(p), size-h.data.Len())])
	return len(p), nil
}
