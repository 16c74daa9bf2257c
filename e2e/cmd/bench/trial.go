package main

import (
	"context"
	"fmt"
	"io"
	"path"
	"slices"
	"time"

	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"capstan.dev/capstan/e2e/internal/audit"
	"capstan.dev/capstan/e2e/internal/harness"
	"capstan.dev/capstan/internal/object"
)

const (
	// stepTimeout bounds one step.
	stepTimeout = time.Hour
	// quiet is how long the cluster must be at rest for a step's aftermath to be over.
	quiet = 250 * time.Millisecond
)

// trial is one system's work on one fresh sandbox.
type trial struct {
	name string
	slow bool
	// subject describes its samples, but for their step.
	subject subject
	work    func(*stand)
}

// stand is a trial under way.
type stand struct {
	*harness.Env
	settings
	subject  subject
	progress io.Writer
	samples  []sample
	// cleanups run before the sandbox stops.
	cleanups []func()
}

func (t trial) make(ctx context.Context, s settings, progress io.Writer) []sample {
	env := harness.Start(ctx, harness.Options{Bare: true})
	defer env.Stop()
	st := &stand{Env: env, settings: s, subject: t.subject, progress: progress}
	defer func() {
		for _, cleanup := range st.cleanups {
			cleanup()
		}
	}()
	t.work(st)
	return st.samples
}

// measure makes a sample of one step. The clock stops when act returns.
// Requests, CPU and memory count until the cluster is quiet again, so work that is put off is not free.
func (s *stand) measure(step step, act func()) {
	s.outwaitNewCRDs()
	s.settle()
	downloads, renders := len(s.Registry.Requests()), s.renders()
	operator := s.Operator
	stop := newMeter(s.Sandbox.PIDs()).start()
	defer stop()
	began := time.Now()
	act()
	ended := time.Now()
	s.settle()
	used := stop()
	// The token of a new operator is the harness's request, in place of a kubelet's.
	requests := s.Requests(began).Where(func(r audit.Request) bool { return r.Subresource != "token" })

	if s.Operator != operator {
		renders = 0 // A new process counts from nothing.
	}
	taken := sample{
		subject: s.subject, Seconds: ended.Sub(began).Seconds(), usage: used,
		Requests: len(requests), Writes: len(requests.Writes()), Breakdown: breakdown(requests),
		Downloads: len(s.Registry.Requests()) - downloads, Renders: s.renders() - renders,
	}
	taken.Step = step
	if step == stepInstall || step == stepUpgrade {
		written := requests.Writes().Resource(workloadResources...)
		Expect(written.Where(func(r audit.Request) bool { return r.Time.After(ended) })).
			To(BeEmpty(), "%s was done too soon", s.subject.System)
		if step == stepUpgrade {
			taken.NeedlessWrites = len(written.Except("configmaps"))
		}
	}
	s.samples = append(s.samples, taken)
	fmt.Fprintf(s.progress, "  %-24s %7.2f s %7d requests %7.2f s CPU %7.2f s control plane %5.0f MiB\n",
		step, taken.Seconds, taken.Requests, used.CPU, used.ControlPlaneCPU, used.MiB)
}

// outwaitNewCRDs waits until no CRD is new. The API server holds each create of a new kind for two seconds, which would
// pass for a cost of the first releases.
func (s *stand) outwaitNewCRDs() {
	const newFor = 6 * time.Second // Five, and the fraction that a timestamp lacks.
	crds := &metav1.PartialObjectMetadataList{}
	crds.SetGroupVersionKind(object.CRD.WithVersion("v1"))
	must(s.Client.List(s.Ctx, crds))
	for _, crd := range crds.Items {
		time.Sleep(time.Until(crd.CreationTimestamp.Add(newFor)))
	}
}

// settle waits for a moment in which nobody but the control plane makes a request, and every process is near idle.
func (s *stand) settle() {
	const idleShare = 0.2
	m := newMeter(s.Sandbox.PIDs())
	Eventually(s.Ctx, func(g Gomega) {
		mark, before := time.Now(), m.cpu()
		time.Sleep(quiet)
		after := m.cpu()
		g.Expect(after.CPU + after.ControlPlaneCPU - before.CPU - before.ControlPlaneCPU).
			To(BeNumerically("<", idleShare*quiet.Seconds()))
		g.Expect(s.Requests(mark)).To(BeEmpty())
	}).WithTimeout(stepTimeout).Should(Succeed(), "the cluster does not come to rest")
}

// each calls do for 0 to n-1, with the concurrency that every system gets.
func (s *stand) each(n int, do func(i int) error) {
	group, ctx := errgroup.WithContext(s.Ctx)
	group.SetLimit(s.concurrency)
	for i := 0; i < n && ctx.Err() == nil; i++ {
		group.Go(func() error { return do(i) })
	}
	must(group.Wait())
	must(s.Ctx.Err())
}

// breakdown counts requests by verb and resource, which is where tuning starts.
func breakdown(requests audit.Requests) map[string]int {
	counts := map[string]int{}
	for _, r := range requests {
		kind := r.Verb + " " + path.Join(r.Resource, r.Subresource)
		switch {
		case r.Resource == "":
			kind += "(discovery)"
		case r.DryRun:
			kind += " (dry run)"
		}
		counts[kind]++
	}
	return counts
}

// plan lists the trials that the settings ask for, and says why any cannot be made.
func plan(s settings) (trials []trial, skipped []string) {
	systems := slices.DeleteFunc(slices.Clone(s.systems), func(name string) bool {
		switch {
		case name == flux && s.flux == "":
			skipped = append(skipped, "Flux, because -flux names no folder")
		case name == helm && s.helm == "":
			skipped = append(skipped, "Helm, because there is none on PATH and -helm names none")
		default:
			return false
		}
		return true
	})
	add := func(scenario string, of subject, slow bool, work func(*stand)) {
		if slices.Contains(s.scenarios, scenario) && slices.Contains(systems, of.System) {
			name := fmt.Sprintf("%s: %s, %s", scenario, of.System, of.load())
			trials = append(trials, trial{name: name, slow: slow, subject: of, work: work})
		}
	}
	for _, size := range slices.Compact(slices.Sorted(slices.Values(append([]int{s.size}, s.sizes...)))) {
		for _, system := range systemNames {
			add("fleet", subject{System: system, Size: size, Namespaces: 1}, system == flux || system == helm, installAndUpgrade)
		}
	}
	for _, namespaces := range slices.Compact([]int{1, s.namespaces}) {
		for _, system := range []string{capstan, bare} {
			add("scale", subject{System: system, Size: s.large, Namespaces: namespaces}, true, installAtScale)
		}
	}
	add("queue", subject{System: capstan, Size: 1, Namespaces: 1}, false, changeAmongWaiting)
	add("hostile", subject{System: capstan, Size: s.size, Namespaces: 1}, true, serveBesideHostile)
	for _, size := range slices.Compact([]int{s.size, s.large, s.huge}) {
		add("platform", inNamespaces("", capstan, size), size != s.size, runPlatform)
		add("platform", inNamespaces("", bare, size), size != s.size, createIntegrated)
	}
	if s.mirror != "" {
		add("stack", subject{System: capstan, Size: 1, Namespaces: 1}, false, stackWithCapstan)
		add("stack", subject{System: helm, Size: 1, Namespaces: 1}, false, stackWithHelm)
	} else if slices.Contains(s.scenarios, "stack") {
		skipped = append(skipped, "the stack scenario, because neither -mirror nor CAPSTAN_TEST_MIRROR names a folder")
	}
	return trials, skipped
}
