package sandbox

import (
	"context"
	"embed"
	"errors"
	"os"
	"path/filepath"
	"text/template"

	"capstan.dev/capstan/e2e/internal/isolation"
)

// The real node's network, which exists only in its namespace.
const (
	bridge            = "pods"
	nodeAddress       = "10.244.0.1"
	serviceRange      = "10.96.0.0/16"
	apiServiceAddress = "10.96.0.1"
	dnsAddress        = "10.96.0.10"
	loadBalancerRange = "10.97.0.0/16"
)

// PodRange holds the addresses of the real node's pods.
const PodRange = "10.244.0.0/24"

// The images that the node itself needs.
const (
	pauseImage = "sandbox.invalid/pause:1"
	dnsImage   = "sandbox.invalid/coredns:" + condaCoreDNS
)

// bridgeFiltering makes the answer to a pod's call pass kube-proxy's rules too.
const bridgeFiltering = "/proc/sys/net/bridge/bridge-nf-call-iptables"

//go:embed realnode
var nodeFiles embed.FS

// Isolate must come first in the main or TestMain of a program that starts a real node. It installs the node's
// programs, and runs the program again in namespaces of its own, as isolation.Enter describes. It returns an
// *isolation.UnavailableError if the machine cannot run the node.
//
// Each of downloads runs once, outside, and the variables that it sets are there inside.
func Isolate(downloads ...func() error) error {
	return isolation.Enter(func() error {
		if _, err := os.Stat(bridgeFiltering); err != nil {
			return &isolation.UnavailableError{Reason: "the kernel lacks br_netfilter; run `modprobe br_netfilter`"}
		}
		if _, err := findNodeBinaries(context.Background(), os.Stderr); err != nil {
			return err
		}
		for _, download := range downloads {
			if err := download(); err != nil {
				return err
			}
		}
		return nil
	})
}

// realNodeSteps start a sandbox whose pods run.
func (s *Sandbox) realNodeSteps() []step {
	return []step{
		s.writeNodeFiles, s.startNetwork, s.startContainerd, s.writeCredentials, s.startEtcd, s.StartAPIServer,
		s.startControllerManager, s.startScheduler, s.loadNodeImages, s.startKubelet, s.startKubeProxy,
		s.awaitControllers, s.startVolumes, s.startLoadBalancers, s.startAddons, s.awaitDNS,
	}
}

// writeNodeFiles fills in the files of the folder realnode.
func (s *Sandbox) writeNodeFiles(context.Context) error {
	templates, err := template.ParseFS(nodeFiles, "realnode/*")
	if err != nil {
		return err
	}
	settings := struct {
		Dir, CNIBinDir, CNIConfDir, PauseImage, DNSImage, StorageClass             string
		Bridge, NodeAddress, DNSAddress, PodRange, ServiceRange, LoadBalancerRange string
	}{
		s.Dir, CNIBinDir, CNIConfDir, pauseImage, dnsImage, storageClass,
		bridge, nodeAddress, dnsAddress, PodRange, serviceRange, loadBalancerRange,
	}
	for _, t := range templates.Templates() {
		file, err := os.Create(s.path(t.Name()))
		if err != nil {
			return err
		}
		if err := errors.Join(t.Execute(file, settings), file.Close()); err != nil {
			return err
		}
	}
	return nil
}

func (s *Sandbox) startNetwork(ctx context.Context) error {
	if !isolation.Inside() {
		return errors.New("a program must call sandbox.Isolate before it starts a real node")
	}
	if _, err := output(s.command(ctx, s.Binaries.debianProgram("ip"), "-batch", "links.ip")); err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0o600),
		os.WriteFile(bridgeFiltering, []byte("1"), 0o600),
		s.installNetworkPlugins(),
	)
}

// The node's folders for network plugins and their configuration. A mesh's agent can write to them, which it could not
// to the usual ones.
const (
	CNIBinDir  = "/var/lib/cni/bin"
	CNIConfDir = "/var/lib/cni/net.d"
)

func (s *Sandbox) installNetworkPlugins() error {
	const config = "network.conflist"
	text, err := os.ReadFile(s.path(config))
	if err != nil {
		return err
	}
	errs := []error{os.MkdirAll(CNIBinDir, 0o750), os.MkdirAll(CNIConfDir, 0o750)}
	for _, name := range []string{"bridge", "host-local", "loopback"} {
		errs = append(errs, os.Symlink(filepath.Join(s.Binaries.debian, "usr/lib/cni", name), filepath.Join(CNIBinDir, name)))
	}
	return errors.Join(append(errs, os.WriteFile(filepath.Join(CNIConfDir, config), text, 0o600))...)
}

func (s *Sandbox) startScheduler(context.Context) error {
	return s.run(scheduler, s.Binaries.kubernetesProgram(scheduler),
		"--kubeconfig=system.kubeconfig", "--secure-port=0", "--leader-elect=false")
}

// startKubelet leaves the kubelet's state in /var/lib. It holds mounts, so it must stay out of s.Dir, which Stop
// removes.
func (s *Sandbox) startKubelet(context.Context) error {
	return s.run(kubelet, s.Binaries.kubernetesProgram(kubelet),
		"--kubeconfig=system.kubeconfig", "--config=kubelet.yaml", "--node-ip="+nodeAddress)
}

func (s *Sandbox) startKubeProxy(context.Context) error {
	return s.run(kubeProxy, s.Binaries.kubernetesProgram(kubeProxy),
		"--kubeconfig=system.kubeconfig", "--cluster-cidr="+PodRange, "--oom-score-adj=0",
		// Zero leaves the kernel's settings as they are.
		"--conntrack-max-per-core=0", "--conntrack-tcp-timeout-established=0", "--conntrack-tcp-timeout-close-wait=0")
}
