package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
)

// titles name the systems for people.
var titles = map[string]string{capstan: "Capstan", bare: "Bare creates", flux: "Flux", helm: "Helm CLI"}

// bound is how a figure must compare with its limit.
type bound string

const (
	atLeast bound = "at least"
	atMost  bound = "at most"
	under   bound = "under"
)

// target is a figure that Capstan is held to.
type target struct {
	what  string
	value float64
	bound bound
	limit float64
	unit  string
}

func (t target) verdict() string {
	switch {
	case math.IsNaN(t.value):
		return "not measured"
	case t.bound == atLeast && t.value >= t.limit,
		t.bound == atMost && t.value <= t.limit,
		t.bound == under && t.value < t.limit:
		return "met"
	default:
		return "**missed**"
	}
}

func (r *results) targets() []target {
	fleet := func(step step, system string) subject { return subject{step, system, r.Size, 1} }
	large := func(step step) subject { return subject{step, capstan, r.Large, 1} }
	single := func(step step, system string) subject { return subject{step, system, 1, 1} }
	ratio := func(a, b subject, pick figure) float64 { return r.median(a, pick) / r.median(b, pick) }
	peak := func(system string) float64 {
		return max(r.median(fleet(stepInstall, system), memory), r.median(fleet(stepUpgrade, system), memory))
	}
	overBare := func(size, namespaces int) float64 {
		return ratio(subject{stepInstall, capstan, size, namespaces}, subject{stepInstall, bare, size, namespaces}, seconds)
	}
	atRest := func(pick figure) float64 {
		return max(r.worst(large(stepIdle), pick), r.worst(large(stepRestart), pick),
			r.worst(large(stepClutteredRestart), pick))
	}
	spread := subject{stepInstall, capstan, r.Large, r.Namespaces}
	cluttered := max(r.median(large(stepClutter), memory), r.median(large(stepClutteredRestart), memory))
	f := fmt.Sprintf

	needlessWrites := func(s sample) float64 { return float64(s.NeedlessWrites) }
	renders := func(s sample) float64 { return float64(s.Renders) }
	downloads := func(s sample) float64 { return float64(s.Downloads) }

	return append([]target{
		{
			f("Install %d: Flux's time over Capstan's", r.Size),
			ratio(fleet(stepInstall, flux), fleet(stepInstall, capstan), seconds), atLeast, 5, "×",
		},
		{f("Install %d: requests for each", r.Size), r.median(fleet(stepInstall, capstan), requestsEach), atMost, 14, ""},
		{
			f("Upgrade %d: Flux's time over Capstan's", r.Size),
			ratio(fleet(stepUpgrade, flux), fleet(stepUpgrade, capstan), seconds), atLeast, 15, "×",
		},
		{
			f("Upgrade %d: writes to unchanged objects", r.Size),
			r.worst(fleet(stepUpgrade, capstan), needlessWrites), atMost, 0, "",
		},
		{f("Peak memory at %d, over Flux's", r.Size), peak(capstan) / peak(flux), atMost, 1, "×"},
		{
			f("%d in one namespace: time relative to bare creates, over that at %d", r.Large, r.Size),
			overBare(r.Large, 1) / overBare(r.Size, 1), atMost, 1.3, "×",
		},
		{f("%s: the same", spread.load()), overBare(r.Large, r.Namespaces) / overBare(r.Size, 1), atMost, 1.3, "×"},
		{
			f("Peak memory at %d", r.Large),
			max(r.median(large(stepInstall), memory), r.median(spread, memory)), under, 500, " MiB",
		},
		{
			f("Memory with %d unrelated Secrets and ConfigMaps, over that without", r.Clutter),
			cluttered / r.median(large(stepRestart), memory), under, 1.1, "×",
		},
		{f("Idle and restarted with %d: writes", r.Large), atRest(writes), atMost, 0, ""},
		{f("Idle and restarted with %d: renders", r.Large), atRest(renders), atMost, 0, ""},
		{f("Idle and restarted with %d: requests to the registry", r.Large), atRest(downloads), atMost, 0, ""},
		{
			f("One Addon from edit to Ready, while %d wait", r.Waiting),
			1000 * r.median(single(stepChangeCrowded, capstan), seconds), under, 100, " ms",
		},
		{"Drift, from an edit to its repair", 1000 * r.median(single(stepRepair, capstan), seconds), under, 1000, " ms"},
		{
			f("Beside %d hostile Addons: the slowest edit", r.Size),
			r.worst(fleet(stepNeighbourEdit, capstan), seconds), under, 2, " s",
		},
		{"Beside them: the slowest repair of drift", r.worst(fleet(stepNeighbourRepair, capstan), seconds), under, 2, " s"},
		{"Beside them: the slowest deletion", r.worst(fleet(stepNeighbourDeletion, capstan), seconds), under, 2, " s"},
		{"Peak memory with them", r.worst(fleet(stepHostile, capstan), memory), under, 2048, " MiB"},
		{
			f("Install %s, over `helm install --wait`", stackChart),
			ratio(single(stepInstallStack, capstan), single(stepInstallStack, helm), seconds), under, 1, "×",
		},
		{
			"`capstan render` of it, over `helm template`",
			ratio(single(stepRenderStack, capstan), single(stepRenderStack, helm), seconds), atMost, 1.5, "×",
		},
	}, r.platformTargets()...)
}

func (r *results) platformTargets() []target {
	took := func(step step, size int) float64 { return r.median(inNamespaces(step, capstan, size), seconds) }
	overBare := func(size int) float64 {
		return took(stepInstallIntegrated, size) / r.median(inNamespaces(stepInstallIntegrated, bare, size), seconds)
	}
	swapEach := func(size int) float64 { return took(stepSwap, size) / float64(size) }
	worst := func(pick figure, steps ...step) (highest float64) {
		for _, step := range steps {
			highest = max(highest, r.worst(inNamespaces(step, capstan, r.Huge), pick))
		}
		return highest
	}
	f := fmt.Sprintf

	return []target{
		{
			f("%d with a route, metrics and isolation: time relative to bare creates, over that at %d", r.Huge, r.Size),
			overBare(r.Huge) / overBare(r.Size), atMost, 1.3, "×",
		},
		{"Their peak memory", worst(memory, stepInstallIntegrated, stepIntegratedRestart, stepSwap), under, 1024, " MiB"},
		{"Idle and restarted with those: writes", worst(writes, stepIntegratedIdle, stepIntegratedRestart), atMost, 0, ""},
		{"A restart with those", took(stepIntegratedRestart, r.Huge), atMost, 15, " s"},
		{"`capstan status -A` of those", took(stepStatus, r.Huge), atMost, 2, " s"},
		{"`capstan plan` of a swap under those", took(stepPlanSwap, r.Huge), atMost, 30, " s"},
		{
			f("Swap monitoring under %d, over the time to install them", r.Size),
			took(stepSwap, r.Size) / took(stepInstallIntegrated, r.Size), under, 1, "×",
		},
		{
			f("Under %d: time for each, over that at %d", r.Large, r.Size),
			swapEach(r.Large) / swapEach(r.Size), atMost, 1.3, "×",
		},
		{f("Under %d: the same", r.Huge), swapEach(r.Huge) / swapEach(r.Size), atMost, 1.3, "×"},
	}
}

// subjects lists what was measured, in the order of the report.
func (r *results) subjects() []subject {
	var subjects []subject
	for _, s := range r.Samples {
		subjects = append(subjects, s.subject)
	}
	slices.SortFunc(subjects, func(a, b subject) int {
		return cmp.Or(
			slices.Index(steps, a.Step)-slices.Index(steps, b.Step), a.Size-b.Size, a.Namespaces-b.Namespaces,
			slices.Index(systemNames, a.System)-slices.Index(systemNames, b.System))
	})
	return slices.Compact(subjects)
}

// markdown returns the targets and the figures as two tables.
func (r *results) markdown() string {
	var b strings.Builder
	row := func(cells ...string) { fmt.Fprintf(&b, "| %s |\n", strings.Join(cells, " | ")) }
	fmt.Fprintf(&b, "Medians on %s, %d releases at a time.\n\n", r.Machine, r.Concurrency)

	row("What", "Measured", "Target", "Result")
	row("---", "--:", "---", "---")
	for _, t := range r.targets() {
		row(t.what, number(t.value, t.unit), fmt.Sprintf("%s %s", t.bound, number(t.limit, t.unit)), t.verdict())
	}

	b.WriteString("\n")
	row("Step", "Releases", "System", "Samples", "Seconds (range)", "Over Capstan", "Requests each", "CPU s",
		"Control plane CPU s", "Peak MiB")
	row("---", "---", "---", "--:", "--:", "--:", "--:", "--:", "--:", "--:")
	for _, of := range r.subjects() {
		times, ours := r.values(of, seconds), of
		ours.System = capstan
		took := number(r.median(of, seconds), "")
		if len(times) > 1 {
			took += fmt.Sprintf(" (%s–%s)", number(times[0], ""), number(times[len(times)-1], ""))
		}
		over, used, peak := r.median(of, seconds)/r.median(ours, seconds), r.median(of, cpu), r.median(of, memory)
		if of.System == capstan {
			over = math.NaN()
		}
		if of.System == bare { // It runs inside the benchmark.
			used, peak = math.NaN(), math.NaN()
		}
		requests, cluster := r.median(of, requestsEach), r.median(of, controlPlaneCPU)
		if slices.Contains(timedOnly, of.Step) {
			requests, used, cluster, peak = math.NaN(), math.NaN(), math.NaN(), math.NaN()
		}
		row(string(of.Step), of.load(), titles[of.System], fmt.Sprint(len(times)), took, number(over, "×"),
			number(requests, ""), number(used, ""), number(cluster, ""), number(math.Round(peak), ""))
	}
	return b.String()
}

// number gives about three significant digits, and nothing for NaN.
func number(value float64, unit string) string {
	switch {
	case math.IsNaN(value):
		return ""
	case value >= 100 || value == math.Trunc(value):
		return fmt.Sprintf("%.0f%s", value, unit)
	case value >= 10:
		return fmt.Sprintf("%.1f%s", value, unit)
	default:
		return fmt.Sprintf("%.2f%s", value, unit)
	}
}
