// Package sandbox runs a real Kubernetes control plane on loopback, with one simulated node.
//
// etcd, the API server and the controller manager are the real programs. No container runs: KWOK writes the status
// that a kubelet, a volume provisioner and a load balancer would.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"capstan.dev/capstan/e2e/internal/audit"
	"capstan.dev/capstan/e2e/internal/process"
)

// AdminUser is the user of Sandbox.Config and Sandbox.Kubeconfig, as the audit log names it.
const AdminUser = "admin"

// startTimeout is generous because a start competes with compilers and other sandboxes for the processors.
const startTimeout = 5 * time.Minute

// Options adjusts a sandbox. The zero value suits most tests.
type Options struct {
	// AuditBodies records the request and response of each write, except to Secrets and CRDs.
	AuditBodies bool
	// Controllers names controllers to run beyond the usual ones, such as "resourcequota".
	Controllers []string
	// Progress is told of slow set-up steps. The default is standard error.
	Progress io.Writer
}

// Sandbox is a running control plane. Several can run at once.
type Sandbox struct {
	// Dir holds the servers' data and logs, and is removed by Stop.
	Dir string
	// Config and Kubeconfig, a path, reach the API server as a cluster admin, with no client-side throttling.
	Config     *rest.Config
	Kubeconfig string
	// Audit reads what everyone but the sandbox's own controllers has asked of the API server.
	Audit *audit.Log
	// Binaries are the programs in use.
	Binaries Binaries

	options     Options
	etcdAddress string
	system      kubernetes.Interface
	processes   map[string]*process.Process
	cancel      context.CancelFunc
	background  sync.WaitGroup
}

// Start returns a sandbox that is ready for workloads. ctx bounds the start alone; the caller must call Stop.
func Start(ctx context.Context, options Options) (*Sandbox, error) {
	if options.Progress == nil {
		options.Progress = os.Stderr
	}
	binaries, err := FindBinaries(ctx, options.Progress)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "capstan-sandbox-")
	if err != nil {
		return nil, err
	}
	s := &Sandbox{Dir: dir, Binaries: binaries, options: options, processes: map[string]*process.Process{}}
	s.Audit = audit.NewLog(s.path("audit.log"))

	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for _, step := range []func(context.Context) error{
		s.writeCredentials, s.startEtcd, s.StartAPIServer, s.startControllerManager, s.startNode, s.awaitControllers,
	} {
		if err := step(ctx); err != nil {
			return nil, errors.Join(fmt.Errorf("start the sandbox: %w", err), s.Stop())
		}
	}
	return s, nil
}

// Stop ends every process and removes the sandbox's folder.
func (s *Sandbox) Stop() error {
	if s.cancel != nil {
		s.cancel()
	}
	s.background.Wait()
	for _, p := range s.processes {
		p.Kill()
	}
	return os.RemoveAll(s.Dir)
}

// PIDs returns the process ids of the control plane and the node.
func (s *Sandbox) PIDs() []int {
	var pids []int
	for _, p := range s.processes {
		pids = append(pids, p.PID())
	}
	return pids
}

// StopAPIServer kills the API server. What it has stored stays.
func (s *Sandbox) StopAPIServer() { s.processes[apiServer].Kill() }

// RestartAPIServer kills the API server and waits until a new one serves at the same address.
func (s *Sandbox) RestartAPIServer(ctx context.Context) error {
	s.StopAPIServer()
	return s.StartAPIServer(ctx)
}

// run starts a program with nothing of the user's environment, so that no proxy or config file applies to it.
func (s *Sandbox) run(name, path string, args ...string) error {
	cmd := exec.Command(path, args...)
	// Memory is cheaper than the processor time of collecting it.
	cmd.Dir, cmd.Env = s.Dir, []string{"HOME=" + s.Dir, "GOGC=400"}
	p, err := process.Start(cmd, s.path(name+".log"))
	if err != nil {
		return err
	}
	s.processes[name] = p
	return nil
}

func (s *Sandbox) path(name string) string { return filepath.Join(s.Dir, name) }
