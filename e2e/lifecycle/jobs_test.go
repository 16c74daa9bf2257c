package lifecycle_test

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/e2e/internal/audit"
	"capstan.dev/capstan/e2e/internal/harness"
)

var _ = Describe("A Job that deletes itself", func() {
	const expires = "ttlSecondsAfterFinished: 0"
	finish := func(name string) { env.SetPods("", client.MatchingLabels{"job-name": name}) }
	expectOneRun := func(addon *v1alpha1.Addon, mark time.Time) {
		GinkgoHelper()
		env.AwaitGone(ref(job("seed", "")))
		env.AwaitReady(addon)
		settle(addon)
		Expect(appWrites(mark).Resource("jobs").Where(func(r audit.Request) bool { return r.Name == "seed" })).To(HaveLen(1))
		Expect(harness.Condition(addon, v1alpha1.ConditionDrifted)).To(BeNil())
	}

	It("runs once, although it is gone before the deploy ends", func() {
		mark := time.Now()
		addon := create("web", chartOf(job("seed", "hang", expires), job(hook("after", "post-install"), "hang")))
		Expect(env.AwaitReason(addon, v1alpha1.ReasonProgressing)).To(ContainSubstring("post-install hook"))
		finish("seed")
		env.AwaitGone(ref(job("seed", "")))
		finish("after")
		expectOneRun(addon, mark)
	})

	DescribeTable("runs once, although it was admission that made it expire", func(metadata string) {
		env.Proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.Method == http.MethodPatch && strings.Contains(r.URL.Path, "/jobs/") {
				body, _ := io.ReadAll(r.Body) // A body that is cut short is refused.
				body = bytes.Replace(body, []byte(`"backoffLimit"`), []byte(`"ttlSecondsAfterFinished":0,"backoffLimit"`), 1)
				r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
			}
			next.ServeHTTP(w, r)
		})
		env.Operator.Options.Proxied = true
		env.Operator.Restart()
		mark := time.Now()
		expectOneRun(env.Deploy("web", chartOf(job(metadata, "ok"))), mark)
	}, Entry("as an object", "seed"), Entry("as a hook", hook("seed", "pre-install")))

	It("runs again in the next upgrade, as under Helm", func() {
		addon := env.Deploy("web", chartOf(job("seed", "ok", expires)))
		env.AwaitGone(ref(job("seed", "")))
		mark := time.Now()
		upgrade(addon, chartOf(job("seed", "ok", expires)))
		expectOneRun(addon, mark)
	})
})
