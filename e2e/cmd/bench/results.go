package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/prometheus/procfs"

	"capstan.dev/capstan/e2e/internal/harness"
)

// step is what a sample measures.
type step string

const (
	stepInstall           step = "install"
	stepUpgrade           step = "upgrade"
	stepIdle              step = "idle"
	stepRestart           step = "restart"
	stepClutter           step = "clutter arrives"
	stepClutteredRestart  step = "restart in clutter"
	stepInstallOne        step = "install the first"
	stepChangeAlone       step = "change alone"
	stepChangeCrowded     step = "change while others wait"
	stepRepair            step = "repair drift while others wait"
	stepHostile           step = "a hostile namespace"
	stepNeighbourEdit     step = "edit beside it"
	stepNeighbourRepair   step = "repair drift beside it"
	stepNeighbourDeletion step = "delete beside it"
	stepNeighbourGone     step = "finish deleting beside it"
	stepInstallIntegrated step = "install with integrations"
	stepIntegratedIdle    step = "idle with them"
	stepIntegratedRestart step = "restart with them"
	stepStatus            step = "status -A"
	stepPlanSwap          step = "plan a swap"
	stepSwap              step = "swap monitoring"
	stepRenderStack       step = "render the stack"
	stepInstallStack      step = "install the stack"
)

// steps is the order of the report.
var steps = []step{
	stepInstall, stepUpgrade, stepIdle, stepRestart, stepClutter, stepClutteredRestart, stepInstallOne, stepChangeAlone,
	stepChangeCrowded, stepRepair, stepHostile, stepNeighbourEdit, stepNeighbourRepair, stepNeighbourDeletion,
	stepNeighbourGone, stepInstallIntegrated, stepIntegratedIdle, stepIntegratedRestart, stepStatus, stepPlanSwap,
	stepSwap, stepRenderStack, stepInstallStack,
}

// timedOnly are the steps whose cost cannot be told from that of stepHostile, which goes on around them.
var timedOnly = []step{stepNeighbourEdit, stepNeighbourRepair, stepNeighbourDeletion, stepNeighbourGone}

// subject is what the samples of one median have in common.
type subject struct {
	Step             step
	System           string
	Size, Namespaces int
}

func (s subject) load() string {
	if s.Namespaces > 1 {
		return fmt.Sprintf("%d in %d namespaces", s.Size, s.Namespaces)
	}
	return fmt.Sprint(s.Size)
}

// sample is one measurement of one step.
type sample struct {
	subject
	usage
	Seconds float64
	// Requests counts everyone's but the control plane's, so also the one that creates or edits each release.
	Requests, Writes int
	Breakdown        map[string]int
	// NeedlessWrites counts an upgrade's writes to objects that it does not change.
	NeedlessWrites int
	// Downloads counts requests to the registry, and Renders those of Capstan's operator.
	Downloads, Renders int
}

// resultsFormat is the version of results.json.
const resultsFormat = 1

// results is all that a report is made from.
type results struct {
	Format int
	conditions
	// Trials names those that are done.
	Trials  []string
	Samples []sample
}

// conditions must be the same for samples to be compared.
type conditions struct {
	Machine                                                      string
	Size, Large, Huge, Namespaces, Clutter, Waiting, Concurrency int
}

func newResults(s settings) *results {
	return &results{Format: resultsFormat, conditions: conditions{
		Machine: machine(), Size: s.size, Large: s.large, Huge: s.huge, Namespaces: s.namespaces,
		Clutter: s.clutter, Waiting: s.waiting, Concurrency: s.concurrency,
	}}
}

func machine() string {
	proc, err := procfs.NewDefaultFS()
	must(err)
	memory, err := proc.Meminfo()
	must(err)
	model := runtime.GOARCH
	if cpus, err := proc.CPUInfo(); err == nil && len(cpus) > 0 && cpus[0].ModelName != "" {
		model = cpus[0].ModelName
	}
	return fmt.Sprintf("%d CPUs (%s) and %.0f GiB", runtime.NumCPU(), model, float64(*memory.MemTotalBytes)/(1<<30))
}

// load takes over the samples of an earlier run, if there was one.
func (r *results) load(dir string) {
	file := filepath.Join(dir, "results.json")
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return
	}
	must(err)
	var earlier results
	must(json.Unmarshal(data, &earlier))
	if earlier.Format != r.Format || earlier.conditions != r.conditions {
		must(fmt.Errorf("%s was measured with %+v; use the same flags, or leave out -resume", file, earlier.conditions))
	}
	*r = earlier
}

func (r *results) save(dir string) {
	data, err := json.MarshalIndent(r, "", "  ")
	must(err)
	harness.WriteFile(dir, "results.json", string(data))
	harness.WriteFile(dir, "results.md", r.markdown())
	harness.WriteFile(dir, "performance.svg", r.plot())
}

// figure picks one number from a sample.
type figure func(sample) float64

func seconds(s sample) float64         { return s.Seconds }
func requestsEach(s sample) float64    { return float64(s.Requests) / float64(s.Size) }
func writes(s sample) float64          { return float64(s.Writes) }
func cpu(s sample) float64             { return s.CPU }
func controlPlaneCPU(s sample) float64 { return s.ControlPlaneCPU }
func memory(s sample) float64          { return s.MiB }

// values returns a figure of each sample of a subject, in ascending order.
func (r *results) values(of subject, pick figure) []float64 {
	var values []float64
	for _, s := range r.Samples {
		if s.subject == of {
			values = append(values, pick(s))
		}
	}
	slices.Sort(values)
	return values
}

// median is NaN for a subject that was not measured, and so is whatever is computed from it.
func (r *results) median(of subject, pick figure) float64 {
	values := r.values(of, pick)
	if len(values) == 0 {
		return math.NaN()
	}
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// worst is the highest figure of any run, or NaN. It is for what must never happen, which a median could hide.
func (r *results) worst(of subject, pick figure) float64 {
	values := r.values(of, pick)
	if len(values) == 0 {
		return math.NaN()
	}
	return values[len(values)-1]
}
