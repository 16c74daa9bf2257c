package live_test

import (
	"net"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/e2e/internal/harness"
)

// It begins with an empty cluster, so it comes before any other container has declared the base.
var _ = Describe("The tutorial", Ordered, SpecPriority(1), Label("tutorial"), func() {
	BeforeAll(func() {
		if !env.OnRealNode() {
			Skip("THIS HAS NOT RUN, because it removes Capstan and listens on port 80")
		}
		harness.Program("curl")
		need(podinfo, traefik, dex, oauth2Proxy, envoyGateway)
		serveImagesAt("127.0.0.1:5001")
		env.Uninstall()
		DeferCleanup(env.Reinstall)
		DeferCleanup(func() {
			ours := v1alpha1.GroupVersion.String()
			remove(env.Ref(ours, "Addon", "default/podinfo"), env.Ref(ours, "SingleSignOn", v1alpha1.CapabilityName),
				env.Ref(ours, "Routing", v1alpha1.CapabilityName), env.Ref("v1", "Namespace", "localhost"))
		})
	})

	// The node has no link out, so its charts come from a mirror. The test is root already.
	It("is true", func() {
		env.Follow("tutorial.md", `
			unset HTTP_PROXY HTTPS_PROXY
			capstan() {
				if [ "$1" = install ]; then set -- "$@" --mirror `+env.Operator.Options.Mirror+`; fi
				command capstan "$@"
			}
			sudo() { "$@"; }
			mkdir -p ~/.kube && ln -sf "$KUBECONFIG" ~/.kube/config
		`)
	})
})

// serveImagesAt gives the sandbox's registry a second address, until the container ends.
func serveImagesAt(address string) {
	GinkgoHelper()
	host, _, _ := strings.Cut(env.Images.Repository, "/")
	listener, err := new(net.ListenConfig).Listen(env.Ctx, "tcp", address)
	Expect(err).NotTo(HaveOccurred())
	server := httptest.NewUnstartedServer(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: host}))
	Expect(server.Listener.Close()).To(Succeed())
	server.Listener = listener
	server.Start()
	DeferCleanup(server.Close)
}
