package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/e2e/internal/isolation"
	"capstan.dev/capstan/e2e/internal/sandbox"
	"capstan.dev/capstan/internal/cluster/operatorconfig"
	"capstan.dev/capstan/internal/object"
)

// The variables of a suite with Options.RealPods.
const (
	// kubeconfigVariable names a cluster to use in place of the sandbox's real node.
	kubeconfigVariable = "CAPSTAN_TEST_KUBECONFIG"
	// registryVariable names a repository that the tests can push images to, and that cluster can pull from.
	registryVariable = "CAPSTAN_TEST_REGISTRY"
	// programsVariable names a folder with capstan and sample, built for the cluster's nodes.
	programsVariable = "CAPSTAN_TEST_PROGRAMS"
)

// noRealPods says why this program cannot run pods.
var noRealPods error

// MainWithPods is the TestMain of a suite with Options.RealPods. If pods cannot run here, Run skips and says why.
// downloads fetch what the sandbox's node will need, since it has no link out.
func MainWithPods(m *testing.M, downloads ...func() error) {
	switch {
	case os.Getenv(programsVariable) == "":
		noRealPods = fmt.Errorf("%s is not set, as `make test-node` and `make test-live` set it", programsVariable)
	case !onOwnCluster() && os.Getenv(registryVariable) == "":
		exit(fmt.Errorf("%s also needs %s: a repository that you can push to and the cluster can pull from, such as %s",
			kubeconfigVariable, registryVariable, "localhost:5001/capstan-test"))
	case onOwnCluster():
		err := sandbox.Isolate(downloads...)
		if _, unavailable := errors.AsType[*isolation.UnavailableError](err); unavailable {
			noRealPods = fmt.Errorf("%w, and %s names no other cluster", err, kubeconfigVariable)
		} else if err != nil {
			exit(err)
		}
	}
	m.Run()
}

func exit(err error) {
	fmt.Fprintln(os.Stderr, "error:", err)
	os.Exit(1)
}

func onOwnCluster() bool { return os.Getenv(kubeconfigVariable) == "" }

// attached reports whether the cluster is the user's, which has no audit log and outlasts the Env.
func (o Options) attached() bool { return o.RealPods && !onOwnCluster() }

func (o Options) startCluster(ctx context.Context) (*sandbox.Sandbox, error) {
	if o.attached() {
		return sandbox.Attach(os.Getenv(kubeconfigVariable))
	}
	o.Sandbox.RealNode = o.RealPods
	return sandbox.Start(ctx, o.Sandbox)
}

// borrowCluster refuses a cluster that has Capstan, and arranges to leave any other as it was found.
func (e *Env) borrowCluster() {
	GinkgoHelper()
	set, err := operatorconfig.New(operatorconfig.Options{})
	must(err)
	for _, u := range set.Prerequisites() {
		if e.Exists(u.DeepCopy()) {
			fail(fmt.Sprintf("The cluster of %s has %s already. The tests install and remove Capstan, so they need "+
				"a cluster without it.", kubeconfigVariable, e.describe(u)))
		}
	}
	e.onStop(func() { e.Uninstall(e.namespaces...) })
}

// Uninstall removes a Capstan that runs as a pod, and these namespaces with it.
func (e *Env) Uninstall(namespaces ...string) {
	GinkgoHelper()
	set, err := operatorconfig.New(operatorconfig.Options{})
	must(err)
	// The operator releases its finalizers as its namespace goes, so its roles must outlast that.
	namespaces = append([]string{OperatorNamespace}, namespaces...)
	for _, name := range namespaces {
		e.Delete(e.Ref("v1", "Namespace", name))
	}
	for _, name := range namespaces {
		e.AwaitGone(e.Ref("v1", "Namespace", name))
	}
	rest := slices.Concat(set.CRDs, set.Access)
	for _, crd := range e.List("apiextensions.k8s.io/v1", object.CRD.Kind, client.HasLabels{v1alpha1.LabelDefinition}) {
		rest = append(rest, &crd)
	}
	for _, u := range rest {
		e.Delete(u)
	}
	for _, u := range rest {
		e.AwaitGone(u)
	}
}

// OnRealNode reports whether pods run on the sandbox's own node, whose addresses and containers a test can reach.
func (e *Env) OnRealNode() bool { return e.options.RealPods && onOwnCluster() }
