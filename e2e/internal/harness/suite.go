package harness

import (
	"context"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	"github.com/onsi/ginkgo/v2/types"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	apitypes "k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/object"
)

// cleanupPatience is how long a spec's leftovers may take to go before their finalizers are removed.
const cleanupPatience = 20 * time.Second

// Run runs the package's specs. It then reports each spec that called Skip as a skipped Go test, with its reason,
// so that `make test` lists it.
func Run(t *testing.T, description string) {
	if noRealPods != nil {
		t.Skipf("NO POD HAS RUN: %v", noRealPods)
	}
	configure()
	RegisterFailHandler(Fail)
	var skipped types.SpecReports
	ReportAfterSuite("", func(report Report) { skipped = report.SpecReports.WithState(types.SpecStateSkipped) })
	RunSpecs(t, description)
	for _, spec := range skipped {
		if reason := spec.Failure.Message; reason != "" {
			t.Run(spec.FullText(), func(t *testing.T) { t.Skip(reason) })
		}
	}
}

// Suite returns the Env of a package's specs. Call it once, as `var env = harness.Suite(harness.Options{})`.
//
// Each spec, or each Ordered container, gets a new namespace. Afterwards the proxy, the registry and the operator are
// put back as they were, and its Addons are deleted, as is whatever else it made through Create or Apply outside its
// namespace. CRDs and namespaces stay.
func Suite(options Options) *Env {
	e := &Env{}
	BeforeSuite(func() {
		e.start(context.Background(), options)
		DeferCleanup(e.Stop)
	})

	var before []client.Object
	var began time.Time
	BeforeEach(OncePerOrdered, func() {
		e.Namespace = e.NewNamespace()
		e.created, before, began = nil, e.addons(), time.Now()
		for _, operator := range e.operators {
			operator.markLog()
		}
	})
	JustAfterEach(func() {
		if CurrentSpecReport().Failed() {
			AddReportEntry("Capstan", e.Diagnosis(), ReportEntryVisibilityFailureOrVerbose)
			if !options.attached() {
				GinkgoWriter.Printf("The operator's last writes:\n%s", last(e.OperatorWrites(began), 40))
			}
		}
	})
	AfterEach(OncePerOrdered, func() {
		e.restore()
		e.purge(slices.DeleteFunc(e.addons(), func(addon client.Object) bool {
			return slices.ContainsFunc(before, func(old client.Object) bool { return old.GetUID() == addon.GetUID() })
		}))
		e.purge(e.created)
	})
	return e
}

func last[S ~[]E, E any](s S, n int) S { return s[max(0, len(s)-n):] }

// restore undoes what a spec did to the proxy, the registry and the operators.
func (e *Env) restore() {
	GinkgoHelper()
	e.Proxy.Release()
	e.Registry.Intercept(nil)
	for _, operator := range e.operators {
		if operator != e.Operator || !e.runsOperator() || !reflect.DeepEqual(operator.Options, e.options.Operator) {
			operator.Kill()
		}
	}
	e.operators = []*Operator{e.Operator}
	e.Operator.Options = e.options.Operator
	if e.runsOperator() && !e.Operator.Running() {
		e.Operator.Start()
	}
}

// addons returns every Addon that is not a provider's component.
func (e *Env) addons() []client.Object {
	GinkgoHelper()
	var list v1alpha1.AddonList
	if err := e.Client.List(e.Ctx, &list); !absent(err) {
		must(err)
	}
	var addons []client.Object
	for i, addon := range list.Items {
		if addon.Labels[v1alpha1.LabelComponent] == "" {
			addons = append(addons, &list.Items[i])
		}
	}
	return addons
}

// track notes an object for removal after the spec.
func (e *Env) track(obj client.Object) {
	gvk, err := e.Client.GroupVersionKindFor(obj)
	must(err)
	if kind := gvk.GroupKind(); kind == object.CRD || kind == object.Namespace || obj.GetNamespace() == e.Namespace {
		return
	}
	e.created = append(e.created, e.Ref(gvk.GroupVersion().String(), gvk.Kind, obj.GetNamespace()+"/"+obj.GetName()))
}

// purge deletes objects and waits for them to go. It removes finalizers that no operator attends to in time.
func (e *Env) purge(objects []client.Object) {
	GinkgoHelper()
	for _, obj := range slices.Backward(objects) {
		e.Delete(obj)
	}
	gone := func(obj client.Object) bool { return !e.Exists(obj) }
	attended := e.Operator.Running() || e.deploysOperator()
	if attended {
		_ = wait.PollUntilContextTimeout(e.Ctx, PollInterval, cleanupPatience, true, func(context.Context) (bool, error) {
			objects = slices.DeleteFunc(objects, gone)
			return len(objects) == 0, nil
		})
	}
	release := client.RawPatch(apitypes.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))
	for _, obj := range objects {
		if attended {
			AddReportEntry(fmt.Sprintf("%s outlasted its spec by %s", e.describe(obj), cleanupPatience), statusOf(obj))
		}
		if err := e.Client.Patch(e.Ctx, obj, release); !absent(err) {
			must(err)
		}
	}
}

// Diagnosis describes every Addon that is not ready, and gives the end of each operator's log.
func (e *Env) Diagnosis() string {
	var b strings.Builder
	var list v1alpha1.AddonList
	if err := e.Client.List(context.WithoutCancel(e.Ctx), &list); err != nil && !absent(err) {
		fmt.Fprintf(&b, "Cannot list Addons: %v\n", err)
	}
	for _, addon := range list.Items {
		switch ready := meta.FindStatusCondition(addon.Status.Conditions, v1alpha1.ConditionReady); {
		case ready == nil:
			fmt.Fprintf(&b, "Addon %s/%s has no Ready condition\n", addon.Namespace, addon.Name)
		case ready.Status != "True":
			fmt.Fprintf(&b, "Addon %s/%s: %s: %s\n", addon.Namespace, addon.Name, ready.Reason, ready.Message)
		}
	}
	for _, operator := range e.operators {
		b.WriteString(operator.diagnosis())
	}
	if e.options.RealPods {
		b.WriteString(e.podDiagnosis())
	}
	return b.String()
}

// awaitBuiltinProviders waits for the writes that a new operator makes unasked, which the first spec would otherwise
// take for its own.
func (e *Env) awaitBuiltinProviders() {
	GinkgoHelper()
	shipped, err := filepath.Glob(Root("capabilities", "*", "definition.cue"))
	must(err)
	for _, file := range shipped {
		definition := &v1alpha1.CapabilityDefinition{}
		definition.Name = filepath.Base(filepath.Dir(file))
		e.AwaitExists(definition)
		e.AwaitReady(definition)
	}
	folders, err := filepath.Glob(Root("providers", "*", "*", "provider.cue"))
	must(err)
	for _, file := range folders {
		dir := filepath.Dir(file)
		definition := &v1alpha1.CapabilityProvider{}
		definition.Name = filepath.Base(filepath.Dir(dir)) + "." + filepath.Base(dir)
		e.AwaitExists(definition)
		e.AwaitReady(definition)
	}
}

// AwaitCurrentProviders waits until the operator has replaced the definitions that an older one left. It does so once
// nothing uses them, so a spec that ran an older operator calls this in its cleanup, before the next one can use any.
func (e *Env) AwaitCurrentProviders() {
	GinkgoHelper()
	Eventually(func(g Gomega) {
		var definitions v1alpha1.CapabilityProviderList
		g.Expect(e.Client.List(e.Ctx, &definitions)).To(Succeed())
		g.Expect(definitions.Items).To(HaveEach(HaveField("Status.UpdateAvailable", false)))
	}).Should(Succeed())
	e.AwaitIdle()
}
