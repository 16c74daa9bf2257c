package lifecycle_test

import (
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/e2e/internal/harness"
)

var _ = Describe("Two Addons that race for one release name", func() {
	It("leave it to the first, and the other names it", func() {
		first := create("first", chartOf(configMap("a", "1"), pod(hook("wait", "pre-install"), "hang")), "releaseName: web")
		env.AwaitExists(ref(pod("wait", "")))
		second := create("second", chartOf(configMap("b", "1")), "releaseName: web")
		says := And(ContainSubstring("belongs to Addon %s/first", env.Namespace), Not(MatchRegexp("delete|remove")))
		Expect(env.AwaitReason(second, v1alpha1.ReasonPreexistingObjects)).To(says)

		env.SetPods("")
		env.AwaitReady(first)
		Expect(env.AwaitReason(second, v1alpha1.ReasonPreexistingObjects)).To(says)
		uninstall(first)
		env.AwaitReady(second)
	})

	It("write the objects of only one, although neither has a hook to lock the release for", func() {
		env.Operator.Stop()
		first := create("first", chartOf(configMap("first", "1")), "releaseName: web")
		second := create("second", chartOf(configMap("second", "1")), "releaseName: web")
		env.Operator.Start()
		reasons := func() (all []v1alpha1.Reason) {
			for _, addon := range []*v1alpha1.Addon{first, second} {
				env.Refresh(addon)
				if ready := harness.Condition(addon, v1alpha1.ConditionReady); ready != nil {
					all = append(all, v1alpha1.Reason(ready.Reason))
				}
			}
			return all
		}
		Eventually(reasons).Should(ConsistOf(v1alpha1.ReasonReady, v1alpha1.ReasonPreexistingObjects))
		Expect(env.Exists(ref(configMap("first", "")))).NotTo(Equal(env.Exists(ref(configMap("second", "")))))
	})

	It("write the objects of only one, although it begins and ends while the other is being planned", func() {
		env.Operator.Options.Proxied = true
		env.Operator.Restart()
		held, release := env.Proxy.HoldFirst(func(r *http.Request) bool {
			return strings.HasSuffix(r.URL.Path, "/configmaps/slow")
		})
		slow := create("slow", chartOf(configMap("slow", "1")), "releaseName: web")
		Eventually(held).Should(BeTrue())
		env.AwaitReady(create("quick", chartOf(configMap("quick", "1")), "releaseName: web"))
		release()

		Expect(env.AwaitReason(slow, v1alpha1.ReasonPreexistingObjects)).
			To(ContainSubstring("belongs to Addon %s/quick", env.Namespace))
		Expect(env.Exists(ref(configMap("slow", "")))).To(BeFalse())
	})
})
