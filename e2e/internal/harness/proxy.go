package harness

import (
	"bytes"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"capstan.dev/capstan/e2e/internal/audit"
)

// Moment says whether the write that fails takes effect.
type Moment string

// The two moments at which a write can fail.
const (
	// Before refuses the write.
	Before Moment = "before"
	// After lets the API server perform the write, and loses its answer.
	After Moment = "after"
)

// Proxy stands in front of the API server and counts writes, so that a test can cut a client off at any one of them.
// Dry runs, reviews, events and leases are not counted: they change no outcome, and their number varies.
type Proxy struct {
	// Config reaches the cluster through the proxy. It holds no token.
	Config *rest.Config

	upstream *httputil.ReverseProxy

	mu      sync.Mutex
	writes  []string
	failAt  int
	moment  Moment
	cut     bool // No request passes.
	tripped bool // The failing write has also been dealt with.

	interceptor Interceptor
}

func (e *Env) newProxy() *Proxy {
	GinkgoHelper()
	target, err := url.Parse(e.Sandbox.Config.Host)
	must(err)
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(e.Sandbox.Config))
	must(err)
	silent := log.New(io.Discard, "", 0)
	p := &Proxy{upstream: &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: transport, ErrorLog: silent,
	}}
	server := httptest.NewUnstartedServer(http.HandlerFunc(p.receive))
	server.EnableHTTP2, server.Config.ErrorLog = true, silent
	server.StartTLS()
	e.onStop(func() { closeServer(server) })
	p.Config = &rest.Config{
		Host: server.URL, QPS: -1, TLSClientConfig: rest.TLSClientConfig{CAData: certificateOf(server)},
	}
	return p
}

// FailWrite starts counting afresh, and fails the nth write, counted from 1. Every request after it fails too, until
// Release. Watches that are open stay open.
func (p *Proxy) FailWrite(n int, moment Moment) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.writes, p.failAt, p.moment, p.cut, p.tripped = nil, n, moment, false, false
}

// ServeLogs answers each request for a log with a text, until Release. A simulated node has no kubelet to ask.
func (p *Proxy) ServeLogs(text string) {
	p.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/log") {
			_, _ = io.WriteString(w, text)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

// Proxied returns the path of a copy of a kubeconfig that goes through the Proxy, and has the spec's namespace.
func (e *Env) Proxied(kubeconfig string) string {
	GinkgoHelper()
	config, err := clientcmd.LoadFromFile(kubeconfig)
	must(err)
	current := config.Contexts[config.CurrentContext]
	cluster := config.Clusters[current.Cluster]
	current.Namespace = e.Namespace
	cluster.Server, cluster.CertificateAuthorityData = e.Proxy.Config.Host, e.Proxy.Config.CAData
	file := filepath.Join(e.TempDir(), "kubeconfig")
	must(clientcmd.WriteToFile(*config, file))
	return file
}

// Release lets every request through again, and starts counting afresh.
func (p *Proxy) Release() {
	p.FailWrite(0, Before)
	p.Intercept(nil)
}

// Intercept sends each request from now on through interceptor, until Release.
func (p *Proxy) Intercept(interceptor Interceptor) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.interceptor = interceptor
}

// HoldFirst keeps back the first request that matches until release is called. held reports whether it has come.
func (p *Proxy) HoldFirst(matches func(*http.Request) bool) (held func() bool, release func()) {
	var came atomic.Bool
	released := make(chan struct{})
	p.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if matches(r) && !came.Swap(true) {
			select {
			case <-released:
			case <-r.Context().Done():
			}
		}
		next.ServeHTTP(w, r)
	})
	return came.Load, func() { close(released) }
}

// Tripped reports whether the write that FailWrite named has come and failed.
func (p *Proxy) Tripped() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.tripped
}

// Writes returns the writes counted, the one that failed included, as "PATCH /path".
func (p *Proxy) Writes() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return append([]string(nil), p.writes...)
}

func (p *Proxy) receive(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	interceptor := p.interceptor
	p.mu.Unlock()
	if interceptor != nil {
		interceptor(w, r, http.HandlerFunc(p.serve))
		return
	}
	p.serve(w, r)
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	counts := IsCountedWrite(r)
	p.mu.Lock()
	wasCut, moment := p.cut, p.moment
	if counts && !wasCut {
		p.writes = append(p.writes, r.Method+" "+r.URL.Path)
		p.cut = len(p.writes) == p.failAt
	}
	cut := p.cut
	p.mu.Unlock()

	if !cut {
		p.upstream.ServeHTTP(w, r)
		return
	}
	if !wasCut {
		if moment == After {
			p.upstream.ServeHTTP(httptest.NewRecorder(), r)
		}
		p.mu.Lock()
		p.tripped = p.cut
		p.mu.Unlock()
	}
	http.Error(w, "the test has cut this client off", http.StatusServiceUnavailable)
}

// IsCountedWrite reports whether a request is one of those that a Proxy counts.
func IsCountedWrite(r *http.Request) bool {
	if r.Method == http.MethodGet || r.Method == http.MethodHead || r.URL.Query().Has("dryRun") {
		return false
	}
	// A path is /api/VERSION or /apis/GROUP/VERSION, then perhaps /namespaces/NAME, then /RESOURCE and more.
	group, parts := "", strings.Split(strings.Trim(r.URL.Path, "/"), "/")
	if parts[0] == "apis" && len(parts) > 1 {
		group, parts = parts[1], parts[1:]
	}
	parts = parts[min(2, len(parts)):]
	if len(parts) > 2 && parts[0] == "namespaces" {
		parts = parts[2:]
	}
	if len(parts) == 0 || parts[0] == "events" || parts[0] == "leases" || audit.IsReviewGroup(group) {
		return false
	}
	if r.Method != http.MethodDelete {
		return true
	}
	options, _ := io.ReadAll(r.Body) // A body that is cut short fails upstream.
	r.Body = io.NopCloser(bytes.NewReader(options))
	return !bytes.Contains(options, []byte(`"dryRun"`))
}
