// Package programs shows that real programs accept what Capstan generates. Each is taken from PATH and runs on
// loopback against the sandbox. The Managed specs also need the upstream charts, and run the program as its chart's
// pod would: with the same arguments, configuration and ServiceAccount.
package programs

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/tools/clientcmd"

	"capstan.dev/capstan/e2e/internal/harness"
	"capstan.dev/capstan/e2e/internal/process"
)

func TestPrograms(t *testing.T) { harness.Run(t, "Programs") }

var chart = harness.AppChart("1.0.0")

// upstreamCharts returns a mirror that has the upstream charts and the app's, or skips the spec.
func upstreamCharts() string {
	GinkgoHelper()
	mirror := GinkgoT().TempDir()
	Expect(os.CopyFS(mirror, os.DirFS(harness.Mirror()))).To(Succeed())
	chart.Save(mirror)
	return mirror
}

// start gives the spec a cluster of its own, because the specs differ in who owns the CRDs.
func start(mirror string) *harness.Env {
	GinkgoHelper()
	env := harness.Start(context.Background(), harness.Options{Operator: harness.OperatorOptions{Mirror: mirror}})
	DeferCleanup(env.Stop)
	reportOnFailure("Capstan", env.Diagnosis)
	env.Namespace = env.NewNamespace()
	return env
}

// run starts a program for the rest of the spec. variables are NAME=value.
func run(env *harness.Env, variables []string, program string, args ...string) *process.Process {
	GinkgoHelper()
	cmd := env.Command(program, args...)
	cmd.Env = append(cmd.Env, variables...)
	running, err := process.Start(cmd, filepath.Join(env.TempDir(), "log"))
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(running.Kill)
	reportOnFailure(filepath.Base(program), func() string { return process.Tail(running.Log(), 30) })
	return running
}

func reportOnFailure(name string, text func() string) {
	DeferCleanup(func() {
		if CurrentSpecReport().Failed() {
			AddReportEntry(name, text())
		}
	})
}

// inNamespace returns a copy of a kubeconfig whose namespace is the given one.
func inNamespace(env *harness.Env, kubeconfig, namespace string) string {
	GinkgoHelper()
	config, err := clientcmd.LoadFromFile(kubeconfig)
	Expect(err).NotTo(HaveOccurred())
	config.Contexts[config.CurrentContext].Namespace = namespace
	file := filepath.Join(env.TempDir(), "kubeconfig")
	Expect(clientcmd.WriteToFile(*config, file)).To(Succeed())
	return file
}

// transport reaches each host:port at the address that it maps to, and nothing else.
func transport(addresses map[string]string) *http.Transport {
	return &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, network, name string) (net.Conn, error) {
			address, ok := addresses[name]
			if !ok {
				return nil, fmt.Errorf("the spec has no server for %s", name)
			}
			return new(net.Dialer).DialContext(ctx, network, address)
		},
	}
}

func freeAddress() string {
	GinkgoHelper()
	address, err := process.FreeAddress()
	Expect(err).NotTo(HaveOccurred())
	return address
}
