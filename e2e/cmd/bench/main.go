// Bench gives Capstan and its peers the same work, each in a sandbox of its own, and holds the figures against
// Capstan's targets. docs/performance.md describes the method. It reads /proc, so it needs Linux.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	. "github.com/onsi/gomega"

	"capstan.dev/capstan/e2e/internal/harness"
)

// settings say what to measure.
type settings struct {
	scenarios, systems []string
	// size is the number of releases that the targets speak of. sizes are further points of the plot.
	size  int
	sizes []int
	// large Addons are installed in one namespace and across namespaces, and then joined by clutter objects.
	large, namespaces, clutter int
	// huge is the most Addons that the platform scenario has, after size and large.
	huge int
	// waiting is how many Addons wait while another changes.
	waiting                     int
	concurrency, runs, slowRuns int
	// hostileTime is how long a neighbour is served beside a hostile namespace.
	hostileTime time.Duration

	helm, flux, mirror string
	operatorFlags      []string
	out                string
	resume             bool
}

func main() {
	s, err := parseFlags(os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(2)
	}
	harness.Main(func(ctx context.Context) { fmt.Print(run(ctx, s, os.Stderr).markdown()) })
}

func parseFlags(args []string) (settings, error) {
	s := settings{scenarios: scenarioNames, systems: systemNames, sizes: []int{50}}
	helm, _ := exec.LookPath("helm") // Without one, Helm is left out.
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	flags.Func("scenarios", "some of "+strings.Join(scenarioNames, ",")+" (default all)",
		choose(&s.scenarios, scenarioNames))
	flags.Func("systems", "some of "+strings.Join(systemNames, ",")+" (default all)", choose(&s.systems, systemNames))
	flags.IntVar(&s.size, "size", 200, "releases to install, upgrade and swap")
	flags.Func("sizes", "further numbers of releases, for the plot (default 50)", numbers(&s.sizes))
	flags.IntVar(&s.large, "large", 2000, "releases in the scale scenario, and the platform scenario's middle size")
	flags.IntVar(&s.huge, "huge", 10000, "the platform scenario's largest size")
	flags.IntVar(&s.namespaces, "namespaces", 200, "namespaces that the scale scenario spreads them over")
	flags.IntVar(&s.clutter, "clutter", 20000, "unrelated Secrets and ConfigMaps in the scale scenario")
	flags.IntVar(&s.waiting, "waiting", 50, "Addons that wait on hooks or health in the queue scenario")
	flags.DurationVar(&s.hostileTime, "hostile-time", 90*time.Second,
		"how long the hostile scenario goes on, once its Addons exist")
	flags.IntVar(&s.concurrency, "concurrency", 10, "releases that every system works on at once")
	flags.IntVar(&s.runs, "runs", 3, "runs of each trial")
	flags.IntVar(&s.slowRuns, "slow-runs", 1,
		"runs of each slow trial: those of Flux, of Helm's fleets, at scale, and the hostile one")
	flags.StringVar(&s.helm, "helm", cmp.Or(os.Getenv("CAPSTAN_TEST_HELM4"), helm), "the Helm CLI")
	flags.StringVar(&s.flux, "flux", "", "a folder with helm-controller, source-controller and crds/*.yaml")
	flags.StringVar(&s.mirror, "mirror", os.Getenv("CAPSTAN_TEST_MIRROR"),
		"a folder of packaged charts, for the stack scenario")
	flags.Func("operator-flag", "a further flag for Capstan's operator; may be repeated", func(value string) error {
		s.operatorFlags = append(s.operatorFlags, value)
		return nil
	})
	flags.StringVar(&s.out, "out", "bin/benchmark", "the folder for results.json, results.md and performance.svg")
	flags.BoolVar(&s.resume, "resume", false, "keep the trials that results.json has, and run only the others")
	if err := flags.Parse(args); err != nil {
		return s, err
	}
	if flags.NArg() > 0 {
		return s, fmt.Errorf("%q is not a flag; see -help", flags.Arg(0))
	}
	if min(s.size, s.large, s.huge, s.namespaces, s.clutter, s.waiting, s.concurrency, s.runs, s.slowRuns) < 1 {
		return s, errors.New("every number must be at least 1; leave work out with -scenarios and -systems")
	}
	// The programs run in the sandbox's folder.
	for _, path := range []*string{&s.helm, &s.flux, &s.mirror} {
		if *path == "" {
			continue
		}
		if _, err := os.Stat(*path); err != nil {
			return s, err
		}
		var err error
		if *path, err = filepath.Abs(*path); err != nil {
			return s, err
		}
	}
	return s, nil
}

func choose(chosen *[]string, known []string) func(string) error {
	return func(list string) error {
		*chosen = strings.Split(list, ",")
		for _, name := range *chosen {
			if !slices.Contains(known, name) {
				return fmt.Errorf("%q is not one of %s", name, strings.Join(known, ", "))
			}
		}
		return nil
	}
}

func numbers(into *[]int) func(string) error {
	return func(list string) error {
		*into = nil
		for field := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
			n, err := strconv.Atoi(field)
			if err != nil || n < 1 {
				return fmt.Errorf("%q is not a number above 0", field)
			}
			*into = append(*into, n)
		}
		return nil
	}
}

// run makes the trials in rounds, so that a spell of noise does not fall on every run of one system. It saves the
// results after each trial.
func run(ctx context.Context, s settings, progress io.Writer) *results {
	r := newResults(s)
	if s.resume {
		r.load(s.out)
	}
	trials, skipped := plan(s)
	for _, why := range skipped {
		fmt.Fprintln(progress, "SKIPPED:", why)
	}
	for round := range max(s.runs, s.slowRuns) {
		for _, t := range trials {
			runs, name := s.runs, fmt.Sprintf("%s, run %d", t.name, round+1)
			if t.slow {
				runs = s.slowRuns
			}
			if round >= runs || slices.Contains(r.Trials, name) {
				continue
			}
			fmt.Fprintln(progress, name)
			r.Samples, r.Trials = append(r.Samples, t.make(ctx, s, progress)...), append(r.Trials, name)
			r.save(s.out)
		}
	}
	r.save(s.out)
	return r
}

// must ends the benchmark on an error.
func must(err error) {
	if err != nil {
		ExpectWithOffset(1, err.Error()).To(BeEmpty())
	}
}
