package main

import (
	"context"
	"encoding/xml"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"capstan.dev/capstan/e2e/internal/harness"
)

func TestBench(t *testing.T) { harness.Run(t, "Benchmark") }

var _ = Describe("A tiny run", func() {
	measure := func(flags string) *results {
		GinkgoHelper()
		const small = "-size=2 -sizes= -large=2 -huge=2 -namespaces=1 -clutter=4 -waiting=2 -concurrency=2 -runs=1 "
		s, err := parseFlags(strings.Fields(small + flags))
		Expect(err).NotTo(HaveOccurred())
		s.out = GinkgoT().TempDir()
		r := run(context.Background(), s, GinkgoWriter)

		plot, err := os.ReadFile(filepath.Join(s.out, "performance.svg"))
		Expect(err).NotTo(HaveOccurred())
		Expect(xml.Unmarshal(plot, new(struct{}))).To(Succeed())
		Expect(string(plot)).To(And(ContainSubstring("<polyline"), Not(ContainSubstring("NaN"))))
		s.resume = true
		Expect(run(context.Background(), s, GinkgoWriter)).To(Equal(r), "resuming has nothing left to measure")
		return r
	}

	It("measures Capstan, and finds no needless work", func() {
		r := measure("-systems=capstan,bare -scenarios=fleet,scale,queue,hostile,platform -hostile-time=1s")
		for _, t := range r.targets() {
			if !strings.Contains(t.what, "Flux") && !strings.Contains(t.what, "helm") {
				Expect(math.IsNaN(t.value)).To(BeFalse(), t.what)
			}
			if t.limit == 0 {
				Expect(t.value).To(BeZero(), t.what)
			}
		}
		// The counters that must stay at zero do count.
		Expect(r.Samples[0]).To(And(
			HaveField("Renders", 2), HaveField("Downloads", BeNumerically(">", 0)), HaveField("Writes", BeNumerically(">", 8)),
			HaveField("MiB", BeNumerically(">", 1)), HaveField("CPU", BeNumerically(">", 0)),
		))
		Expect(r.median(subject{stepInstall, bare, 2, 1}, requestsEach)).To(BeEquivalentTo(5))
	})

	It("measures the Helm CLI", func() {
		r := measure("-systems=helm -scenarios=fleet -helm=" + harness.HelmProgram(4))
		Expect(r.Samples).To(HaveExactElements(HaveField("Step", stepInstall), HaveField("Step", stepUpgrade)))
		Expect(r.Samples).To(HaveEach(HaveField("CPU", BeNumerically(">", 0))))
	})
})

var _ = Describe("The report", func() {
	It("holds medians against targets, and leaves out what was not measured", func() {
		r := &results{conditions: conditions{Size: 200}}
		for system, times := range map[string][]float64{capstan: {9, 4, 100}, flux: {40, 50}} {
			for _, took := range times {
				r.Samples = append(r.Samples, sample{subject: subject{stepInstall, system, 200, 1}, Seconds: took, Requests: 4600})
			}
		}
		Expect(r.markdown()).To(And(
			ContainSubstring("| Install 200: Flux's time over Capstan's | 5× | at least 5× | met |"),
			ContainSubstring("| Install 200: requests for each | 23 | at most 14 | **missed** |"),
			ContainSubstring("| Upgrade 200: Flux's time over Capstan's |  | at least 15× | not measured |"),
			ContainSubstring("| install | 200 | Capstan | 3 | 9 (4–100) |"),
		))
	})
})
