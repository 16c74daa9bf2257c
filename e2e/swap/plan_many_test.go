package swap_test

import (
	"regexp"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("capstan plan for a capability with many users", func() {
	It("asks only about the objects that would change, and still finds drift and what is in the way", func() {
		const users = 20
		define(logging, "alpha")
		define(logging, "beta")
		capability := declare(logging, "provider: alpha")
		deployAll(users, plainChart(), wantsLogging)
		Eventually(aggregated).WithArguments("alpha").Should(HaveLen(users))
		env.AwaitReady(capability)
		env.AwaitIdle()
		env.Operator.Stop()
		env.Patch(env.Ref("v1", "ConfigMap", "app-03"), "data: {message: edited}")

		mark := time.Now()
		result := plan("Logging", "provider: beta")
		Expect(result.Code).To(Equal(1), result.Stderr)
		Expect(strings.Count(result.Stdout, "+ create    ConfigMap "+env.Namespace)).To(Equal(users))
		Expect(strings.Count(result.Stdout, "a repair of drift")).To(Equal(1))
		Expect(result.Stdout).To(MatchRegexp(`update +ConfigMap \S+/app-03 +\(a repair of drift\)`))
		requests := env.Requests(mark).In(env.Namespace)
		Expect(requests.Named("app-04")).To(BeEmpty())
		Expect(requests.Resource("secrets").Verb("get")).To(HaveLen(1), "one asks whether the tenant has its rights")
		Expect(requests.Resource("secrets").Verb("list")).To(HaveLen(2), "the Helm records of the two components")

		taken := regexp.MustCompile(`create +ConfigMap ` + env.Namespace + `/(\S+)`).FindStringSubmatch(result.Stdout)[1]
		env.Create(env.Ref("v1", "ConfigMap", taken))
		result = plan("Logging", "provider: beta")
		Expect(result.Code).To(Equal(2))
		Expect(result.Stdout).To(MatchRegexp(`PreexistingObjects.*` + taken))
	})
})
