package live_test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/e2e/internal/harness"
)

// shopURL is the route of the frontend of examples/two-services.yaml.
const shopURL = "https://shop." + domain

// twoServices is examples/two-services.yaml, deployed.
type twoServices struct{ frontend, backend *v1alpha1.Addon }

// deployTwoServices applies the example as it is, and returns once a request gets through the gateway to the backend.
// Declare the capabilities under test first: any other that the example asks for is declared External here.
func deployTwoServices() twoServices {
	GinkgoHelper()
	declareBase()
	declareExternal(&v1alpha1.ServiceMesh{}, "istio", "security.istio.io", "PeerAuthentication", "AuthorizationPolicy")
	declareExternal(&v1alpha1.Monitoring{}, "prometheus", "monitoring.coreos.com", "PodMonitor", "PrometheusRule")
	declareExternal(&v1alpha1.Logging{}, "victoria-logs", "")

	example, err := os.ReadFile(harness.Root("examples", "two-services.yaml"))
	Expect(err).NotTo(HaveOccurred())
	env.Apply(string(example))
	s := twoServices{harness.Get[v1alpha1.Addon](env, "shop/frontend"), harness.Get[v1alpha1.Addon](env, "orders/backend")}
	env.AwaitReady(s.backend, s.frontend, routing)
	Eventually(order).WithArguments(newBrowser()).Should(Succeed())
	return s
}

// declareExternal meets the requests for a capability that the platform lacks, until the container ends. No program
// runs for it: Capstan writes objects of these kinds, and nothing reads them.
func declareExternal(capability v1alpha1.Capability, provider, group string, kinds ...string) {
	GinkgoHelper()
	if capability.SetName(v1alpha1.CapabilityName); env.Exists(capability) {
		return
	}
	made := []client.Object{capability}
	for _, kind := range kinds {
		crd := harness.PlaceholderCRD(schema.GroupVersionKind{Group: group, Version: "v1", Kind: kind})
		if !env.Exists(crd.DeepCopy()) {
			env.ApplyObjects(crd)
			made = append(made, crd) // It would be in the way of the provider's own.
		}
	}
	env.Keep(func() { declare(capability, "{management: External, provider: "+provider+"}") })
	DeferCleanup(func() { remove(made...) })
	env.AwaitReady(capability)
}

// startLoad sends 50 orders a second.
func (twoServices) startLoad() *load {
	GinkgoHelper()
	return startRequests(50, order)
}

// expectUnedited checks that both Addons are Ready with the spec that they were made with.
func (s twoServices) expectUnedited() {
	GinkgoHelper()
	env.AwaitReady(s.frontend, s.backend)
	Expect([]int64{s.frontend.Generation, s.backend.Generation}).To(HaveEach(BeEquivalentTo(1)))
}

const orderText = "one teapot"

// order sends one request through the gateway and the frontend to the backend. It is a POST, which neither the browser
// nor the frontend repeats once sent. The frontend answers 200 whatever became of its call, so the body is judged.
func order(b *browser) error {
	page, err := read(b.Post(shopURL+"/echo", "text/plain", strings.NewReader(orderText)))
	if err != nil {
		return err
	}
	var answers []string
	if json.Unmarshal([]byte(page), &answers) != nil || !slices.Equal(answers, []string{orderText}) {
		return fmt.Errorf("the frontend answered %s", strings.Join(strings.Fields(page), " "))
	}
	return nil
}
