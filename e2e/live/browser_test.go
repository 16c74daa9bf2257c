package live_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"path/filepath"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/e2e/internal/harness"
	"capstan.dev/capstan/e2e/internal/process"
)

// browser is a user outside the cluster, who trusts the platform's authority and no other.
type browser struct {
	*http.Client
	// addresses says where to connect for a host:port. Names under the platform's domain lead to the gateway.
	addresses map[string]string
}

// newBrowser returns one whose names lead to the routing provider in effect.
func newBrowser() *browser {
	GinkgoHelper()
	return newBrowserAt(harness.Get[v1alpha1.Routing](env, v1alpha1.CapabilityName).Status.Provider)
}

// newBrowserAt returns one whose names lead to the address that Routing's status gives for a provider. Only Traefik
// is reached on a cluster other than the sandbox's.
func newBrowserAt(provider string) *browser {
	GinkgoHelper()
	b := &browser{addresses: map[string]string{}}
	for _, port := range []string{"80", "443"} {
		if env.OnRealNode() {
			b.addresses[domain+":"+port] = net.JoinHostPort(gatewayAddress(provider), port)
		} else {
			b.addresses[domain+":"+port] = reach("traefik/traefik-public", port)
		}
	}
	roots := x509.NewCertPool()
	authority := harness.Get[corev1.Secret](env, harness.OperatorNamespace+"/capstan-ca-internal")
	Expect(roots.AppendCertsFromPEM(authority.Data["ca.crt"])).To(BeTrue())
	cookies, err := cookiejar.New(nil)
	Expect(err).NotTo(HaveOccurred())
	b.Client = &http.Client{Jar: cookies, Timeout: 30 * time.Second, Transport: &http.Transport{
		DialContext: b.dial, TLSClientConfig: &tls.Config{RootCAs: roots}, MaxIdleConnsPerHost: 100,
	}}
	DeferCleanup(b.CloseIdleConnections)
	return b
}

func gatewayAddress(provider string) string {
	GinkgoHelper()
	current, i := harness.Get[v1alpha1.Routing](env, v1alpha1.CapabilityName), 0
	env.Await(current, "give an address of "+provider, func() bool {
		i = slices.IndexFunc(current.Status.Addresses, func(a v1alpha1.GatewayAddress) bool { return a.Provider == provider })
		return i >= 0
	})
	return current.Status.Addresses[i].Address
}

func (b *browser) dial(ctx context.Context, network, target string) (net.Conn, error) {
	if _, port, under := strings.Cut(target, "."+domain+":"); under {
		target = domain + ":" + port
	}
	if b.addresses[target] == "" {
		return nil, fmt.Errorf("%s is not of this cluster", target)
	}
	return new(net.Dialer).DialContext(ctx, network, b.addresses[target])
}

// get returns a page, which must have the status 200.
func (b *browser) get(url string) (string, error) { return read(b.Get(url)) }

func read(response *http.Response, err error) (string, error) {
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s answered %s: %s", response.Request.URL.Path, response.Status, page)
	}
	return string(page), err
}

// reach returns an address that leads to a port of the Service namespace/name, until the spec ends. On the sandbox's
// node it is the load balancer's or the Service's own. Any other cluster is reached with kubectl port-forward.
func reach(name, port string) string {
	GinkgoHelper()
	service := harness.Get[corev1.Service](env, name)
	if balancers := service.Status.LoadBalancer.Ingress; env.OnRealNode() && len(balancers) > 0 {
		return net.JoinHostPort(balancers[0].IP, port)
	} else if env.OnRealNode() {
		return net.JoinHostPort(service.Spec.ClusterIP, port)
	}
	address, err := process.FreeAddress()
	Expect(err).NotTo(HaveOccurred())
	host, local, _ := strings.Cut(address, ":")
	forwarder, err := process.Start(env.Command(env.KubectlProgram(), "port-forward", "--address="+host,
		"--namespace="+service.Namespace, "service/"+service.Name, local+":"+port), filepath.Join(env.TempDir(), "log"))
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(forwarder.Kill)
	Eventually(forwarder.Log).Should(ContainSubstring("Forwarding from"))
	return address
}
