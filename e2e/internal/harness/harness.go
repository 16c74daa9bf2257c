// Package harness runs Capstan as its users do: the built binary, with the RBAC that ships, against a sandbox and a
// registry on loopback. The Ginkgo suites, the demo and the benchmark share it.
//
// Its functions return no errors. They fail through Gomega, which ends the spec under Run and the program under Main.
package harness

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/e2e/internal/audit"
	"capstan.dev/capstan/e2e/internal/sandbox"
	"capstan.dev/capstan/internal/cluster/operatorconfig"
)

const (
	// OperatorNamespace is where the platform's Addons go.
	OperatorNamespace = operatorconfig.DefaultNamespace
	// OperatorUser is the operator in the audit log.
	OperatorUser = "system:serviceaccount:" + OperatorNamespace + ":" + operatorconfig.Name
)

// Options says how much of an Env to start. The zero value installs Capstan and runs its operator.
type Options struct {
	Sandbox  sandbox.Options
	Operator OperatorOptions
	// RealPods runs pods, the operator's among them, on the sandbox's real node or on the cluster that
	// CAPSTAN_TEST_KUBECONFIG names. Env.Operator is then not started. The suite's TestMain must call MainWithPods.
	RealPods bool
	// NoOperator installs the CRDs and RBAC, but leaves Env.Operator for the caller to start.
	NoOperator bool
	// Bare leaves the cluster empty. Env.Install, or `capstan install`, must then come before Operator.Start.
	Bare bool
	// Online lets the operator and the CLI fetch charts from beyond loopback.
	Online bool
	// Setup runs once, before the operator starts. What it creates lasts for the whole suite.
	Setup func(*Env)
}

// Env is a cluster with Capstan in it.
type Env struct {
	// Ctx lasts as long as the Env.
	Ctx     context.Context
	Sandbox *sandbox.Sandbox
	// Client is a cluster admin's, with no cache. It knows Capstan's kinds and CRDs.
	Client client.WithWatch
	// Namespace is where a name without a namespace lies. Under Suite each spec has a new one.
	Namespace string
	Registry  *Registry
	// Proxy stands between the API server and each operator that is Proxied.
	Proxy    *Proxy
	Operator *Operator
	// Images is set with RealPods.
	Images Images

	core      typedcorev1.CoreV1Interface
	options   Options
	offline   *httptest.Server
	operators []*Operator
	// namespaces lists those that NewNamespace has made.
	namespaces []string
	// created lists what the current spec has made outside its namespace.
	created  []client.Object
	cleanups []func()
}

// Start returns a running Env, which the caller must Stop. Suites use Suite instead.
func Start(ctx context.Context, options Options) *Env {
	GinkgoHelper()
	e := &Env{}
	e.start(ctx, options)
	return e
}

func (e *Env) start(ctx context.Context, options Options) {
	GinkgoHelper()
	started := false
	defer func() {
		if !started {
			e.Stop()
		}
	}()
	e.Ctx, e.options, e.Namespace = ctx, options, "default"

	var err error
	e.Sandbox, err = options.startCluster(ctx)
	must(err)
	e.onStop(func() { must(e.Sandbox.Stop()) })

	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme, v1alpha1.AddToScheme)
	must(kinds.AddToScheme(scheme))
	e.Client, err = client.NewWithWatch(e.Sandbox.Config, client.Options{Scheme: scheme})
	must(err)
	e.core, err = typedcorev1.NewForConfig(e.Sandbox.Config)
	must(err)

	e.offline = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "the tests reach nothing but loopback", http.StatusForbidden)
	}))
	e.onStop(e.offline.Close)
	e.Registry = e.NewRegistry(RegistryOptions{})
	e.Proxy = e.newProxy()
	e.Operator = e.NewOperator(options.Operator)

	if options.RealPods {
		e.prepareForPods()
	}
	if !options.Bare {
		e.Install()
	}
	if options.Setup != nil {
		options.Setup(e)
	}
	if e.runsOperator() {
		e.Operator.Start()
	}
	if e.deploysOperator() {
		e.deployOperator()
	}
	if options.hasOperator() {
		e.awaitBuiltinProviders()
	}
	started = true
}

func (o Options) hasOperator() bool { return !o.Bare && !o.NoOperator }

// runsOperator reports whether the Env starts the operator as a process, and deploysOperator whether as a pod.
func (e *Env) runsOperator() bool    { return e.options.hasOperator() && !e.options.RealPods }
func (e *Env) deploysOperator() bool { return e.options.hasOperator() && e.options.RealPods }

// Stop ends everything that the Env started. It may be called again.
func (e *Env) Stop() {
	cleanups := e.cleanups
	e.cleanups = nil
	for _, cleanup := range slices.Backward(cleanups) {
		cleanup()
	}
}

func (e *Env) onStop(cleanup func()) { e.cleanups = append(e.cleanups, cleanup) }

// Install applies what `capstan manifests` prints, but for the Deployment, whose pod would only be simulated.
func (e *Env) Install() {
	GinkgoHelper()
	set, err := operatorconfig.New(operatorconfig.Options{})
	must(err)
	e.ApplyObjects(set.Prerequisites()...)
}

// Reinstall is Install for a spec that has removed the suite's installation. What it makes outlasts the spec.
func (e *Env) Reinstall() {
	GinkgoHelper()
	e.Keep(e.Install)
	if e.deploysOperator() {
		e.Keep(e.deployOperator)
	}
}

// Keep calls create, and lets the objects that it makes outlast the spec, Addons aside.
func (e *Env) Keep(create func()) {
	GinkgoHelper()
	before := len(e.created)
	create()
	e.created = e.created[:before]
}

// Requests returns what anyone has asked of the API server since mark, a reading of time.Now.
func (e *Env) Requests(mark time.Time) audit.Requests {
	GinkgoHelper()
	if e.options.attached() {
		Skip("only the sandbox has an audit log")
	}
	requests, err := e.Sandbox.Audit.Since(mark)
	must(err)
	return requests
}

// OperatorRequests returns what the operator has asked since mark, as itself or as a tenant, leader election aside.
func (e *Env) OperatorRequests(mark time.Time) audit.Requests {
	GinkgoHelper()
	return e.Requests(mark).By(OperatorUser).Where(func(r audit.Request) bool {
		return r.Resource != "leases" || r.Namespace != OperatorNamespace
	})
}

// OperatorWrites returns the operator's attempts to change something since mark, its bookkeeping included.
func (e *Env) OperatorWrites(mark time.Time) audit.Requests {
	GinkgoHelper()
	return e.OperatorRequests(mark).Writes()
}

// WaitTimeout is how long a wait lasts. CAPSTAN_TEST_TIMEOUT sets it, and a suite may, before it calls Run.
var WaitTimeout = time.Minute

// PollInterval is how often a wait looks. A suite with slow waits may raise it, before it calls Run.
var PollInterval = 40 * time.Millisecond

// configure gives Eventually the same timeout, and silences the clients' logs.
func configure() {
	if setting := os.Getenv("CAPSTAN_TEST_TIMEOUT"); setting != "" {
		var err error
		if WaitTimeout, err = time.ParseDuration(setting); err != nil {
			panic(fmt.Sprintf("CAPSTAN_TEST_TIMEOUT: %v", err))
		}
	}
	SetDefaultEventuallyTimeout(WaitTimeout)
	SetDefaultEventuallyPollingInterval(PollInterval)
	SetDefaultConsistentlyDuration(time.Second)
	SetDefaultConsistentlyPollingInterval(100 * time.Millisecond)
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
}

// must fails with the error's text alone, where Gomega's matchers would dump its whole structure.
func must(err error) {
	GinkgoHelper()
	if err != nil {
		fail(err.Error())
	}
}

// fail ends the spec or, under Main, the program.
var fail = func(message string) { Fail(message, 1) }
