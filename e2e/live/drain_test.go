package live_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"capstan.dev/capstan/apis/v1alpha1"
)

var _ = Describe("Twenty upgrades under 100 requests a second", Ordered, ContinueOnFailure, Label("drain"), func() {
	var (
		addon    *v1alpha1.Addon
		url      string
		upgrades int
	)

	BeforeAll(func() {
		declareBase()
		// Its chart allows one pod to be unavailable, so a single one would be stopped before the next is ready.
		addon, url = deployPodinfo("values: {replicaCount: 2}")
	})

	// settled waits until the old pods have gone, since that is when requests are lost.
	settled := func() {
		GinkgoHelper()
		env.AwaitReady(addon)
		Eventually(func() int { return len(env.Pods(env.Namespace, nil)) }).Should(Equal(2))
	}
	// upgradeUnderLoad returns the requests that failed.
	upgradeUnderLoad := func() []string {
		GinkgoHelper()
		settled()
		requests, b, lossy := startLoad(url+"/version", 100), newBrowser(), 0
		for range 20 {
			upgrades++
			before, message := requests.failed(), fmt.Sprintf("upgrade %d.", upgrades)
			env.Patch(addon, fmt.Sprintf("spec: {values: {ui: {message: %q}}}", message))
			settled()
			Eventually(b.get).WithArguments(url + "/api/info").Should(ContainSubstring(message))
			if requests.failed() > before {
				lossy++
			}
		}
		AddReportEntry("Upgrades", fmt.Sprintf("%d of 20 lost requests", lossy))
		return requests.end()
	}

	It("lose none with drain", func() {
		env.Patch(routing, "spec: {drain: 10s}")
		DeferCleanup(func() {
			env.Patch(routing, "spec: {drain: null}")
			env.AwaitReady(routing)
		})
		env.AwaitReady(routing)
		Expect(upgradeUnderLoad()).To(BeEmpty())
	})

	// How many are lost is a matter of timing, so it is reported and not judged.
	It("all take effect without it", func() { upgradeUnderLoad() })
})
