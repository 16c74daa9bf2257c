package main

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/e2e/internal/harness"
	"capstan.dev/capstan/internal/provider"
)

// shippedConcurrency is the default of the operator's flag.
const shippedConcurrency = 24

var addons = v1alpha1.GroupVersion.WithResource("addons")

// startCapstan runs the operator with the RBAC that ships. Its Addons are tenants', with the default lifecycle.
func (s *stand) startCapstan() controller {
	s.Install()
	s.Operator.Options.Args = append([]string{fmt.Sprint("--concurrency=", s.concurrency)}, s.operatorFlags...)
	s.Operator.Start()
	// The first start in a cluster creates and checks the built-in providers, which is no part of any step.
	providers := s.track(v1alpha1.GroupVersion.WithResource("capabilityproviders"), readyAt(1))
	defer providers.stop()
	providers.await(len(provider.Builtin()))
	return s.addonsOf(fleetChart())
}

// addonsOf returns Capstan as a system that deploys this chart. Each spec is YAML for fields of the Addons' spec.
func (s *stand) addonsOf(chart *harness.Chart, spec ...string) controller {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(s.Addon("template", chart, spec...))
	must(err)
	return controller{stand: s, resource: addons, template: &unstructured.Unstructured{Object: content}}
}

// restart replaces the operator with one that has nothing on disk, as a new pod has, and measures it until it has
// reconciled each of n Addons.
func (s *stand) restart(step step, n int) {
	s.Operator.Stop()
	s.measure(step, func() {
		s.Operator = s.NewOperator(s.Operator.Options)
		s.Operator.Start()
		// A reconcile with nothing to do leaves no trace to watch, but for its Addon's gauge. A scrape costs the operator
		// more with each Addon, so it is made less often.
		pause := max(250*time.Millisecond, time.Duration(n)*100*time.Microsecond)
		Eventually(s.Ctx, func() int { return s.metric("capstan_addon_ready{") }).
			WithTimeout(stepTimeout).WithPolling(pause).Should(Equal(n))
	})
}

// renders returns how many charts the running operator has rendered.
func (s *stand) renders() int {
	if !s.Operator.Running() {
		return 0
	}
	return s.metric(`capstan_worker_task_duration_seconds_count{task="rendering the chart"}`)
}

// metric sums the operator's series that start with prefix.
func (s *stand) metric(prefix string) int {
	sum := 0.0
	for line := range strings.Lines(s.Operator.Metrics()) {
		if strings.HasPrefix(line, prefix) {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
			must(err)
			sum += value
		}
	}
	return int(sum)
}
