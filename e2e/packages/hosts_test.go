package packages_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/capabilities"
	"capstan.dev/capstan/e2e/internal/harness"
	"capstan.dev/capstan/internal/cluster/record"
	"capstan.dev/capstan/internal/provider"
)

// routedTo is the spec of an Addon with one route. where is its subdomain or host, as a field.
func routedTo(where string) string {
	return "integrations: {routing: {routes: {web: {service: '*', port: http, " + where + "}}}}"
}

// serving returns a function that lists the namespace of each live route on a host.
func serving(host string) func() []string {
	return func() (namespaces []string) {
		for _, route := range env.List("gateway.networking.k8s.io/v1", "HTTPRoute", client.InNamespace("")) {
			if hosts, _, _ := unstructured.NestedStringSlice(route.Object, "spec", "hostnames"); hosts[0] == host {
				namespaces = append(namespaces, route.GetNamespace())
			}
		}
		return namespaces
	}
}

func recordOf(addon *v1alpha1.Addon) *corev1.Secret {
	return harness.Get[corev1.Secret](env, harness.OperatorNamespace+"/"+record.Name(client.ObjectKeyFromObject(addon)))
}

// restore creates an object again as a backup holds it.
func restore(o client.Object) {
	GinkgoHelper()
	o.SetUID("")
	o.SetResourceVersion("")
	o.SetManagedFields(nil)
	Expect(env.Client.Create(env.Ctx, o)).To(Succeed())
}

var _ = Describe("A host", func() {
	chart := harness.AppChart("1.0.0")
	// Each spec has a host of its own, named after its namespace, because routes are left behind.
	var host, onHost string
	BeforeEach(func() { host, onHost = env.Namespace+".apps.example.com", routedTo("subdomain: "+env.Namespace) })

	neighbour := func() *v1alpha1.Addon {
		GinkgoHelper()
		addon := env.Addon(env.NewNamespace()+"/web", chart, onHost)
		env.Create(addon)
		return addon
	}

	It("stays with the route that an Addon left, until that Addon is back or the route is gone", func() {
		leave := func() *unstructured.Unstructured {
			owner := env.Deploy("web", chart, onHost, "lifecycle: {delete: Orphan}")
			route := routes(owner)[0]
			env.Delete(owner)
			env.AwaitGone(owner)
			return &route
		}
		route := leave()
		second := neighbour()
		Expect(env.AwaitReason(second, v1alpha1.ReasonHostTaken)).To(And(
			ContainSubstring(route.GetName()), ContainSubstring("which Addon "+env.Namespace+"/web left")))
		file, err := json.Marshal(env.Addon("third", chart, onHost))
		Expect(err).NotTo(HaveOccurred())
		Expect(env.Capstan("plan", "-f", env.File("third.json", string(file))).Stdout).To(ContainSubstring("HostTaken"))

		leave()
		Expect(serving(host)()).To(ConsistOf(env.Namespace))
		env.Delete(route)
		env.AwaitReady(second)
		Expect(serving(host)()).To(ConsistOf(second.Namespace))
	})

	It("stays with a route that a keep mark saved from pruning", func() {
		owner := env.Deploy("web", chart, onHost)
		env.Patch(&routes(owner)[0], "metadata: {annotations: {helm.sh/resource-policy: keep}}")
		env.Patch(owner, "spec: {integrations: null}")
		env.AwaitReady(owner)
		env.AwaitReason(neighbour(), v1alpha1.ReasonHostTaken)
		Expect(serving(host)()).To(ConsistOf(env.Namespace))
	})

	It("stays with an Addon whose Record is damaged or missing, across a restart too", func() {
		owner := env.Deploy("web", chart, onHost)
		env.Patch(owner, "spec: {suspend: true}")
		env.AwaitReady(owner)
		backup := recordOf(owner)
		env.Patch(backup.DeepCopy(), "data: {record: ZGFtYWdlZA==}")
		env.AwaitReason(owner, v1alpha1.ReasonRecordUnusable)
		second := neighbour()
		Expect(env.AwaitReason(second, v1alpha1.ReasonHostTaken)).To(ContainSubstring("Addon " + env.Namespace + "/web"))

		env.Operator.Stop()
		env.Delete(backup)
		env.StripStatus(second)
		env.Operator.Start()
		env.AwaitReason(second, v1alpha1.ReasonHostTaken)
		Expect(serving(host)()).To(ConsistOf(env.Namespace))
		restore(backup)
	})

	It("goes back to its owner when a restore brings the owner last", func() {
		owner := env.Deploy("web", chart, onHost)
		env.Operator.Stop()
		backup, route := recordOf(owner), &routes(owner)[0]
		env.Patch(owner, "metadata: {finalizers: null}")
		env.Delete(owner, backup, route)
		env.Operator.Start()
		second := neighbour()
		env.AwaitReady(second)

		restore(route)
		Expect(env.AwaitReason(second, v1alpha1.ReasonHostTaken)).To(ContainSubstring(route.GetName()))
		restore(backup)
		restore(owner)
		Eventually(serving(host)).Should(ConsistOf(env.Namespace))
		env.AwaitReady(owner)
		Eventually(env.Live(second)).Should(HaveField("Status.URLs", BeEmpty()))
		env.AwaitReason(second, v1alpha1.ReasonHostTaken)
	})

	It("ends up with one Addon when the installer and the operator grant it at the same moment", func() {
		env.Operator.Options.Proxied = true
		env.Operator.Restart()
		held, release := env.Proxy.HoldFirst(func(r *http.Request) bool {
			// The operator has granted the host in memory, and is about to store that.
			return r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, harness.OperatorNamespace+"/secrets")
		})
		first := neighbour()
		Eventually(held).Should(BeTrue())
		local := env.Addon("local", nil, "source: {path: "+chart.Unpack(env.TempDir())+"}", onHost)
		file, err := json.Marshal(local)
		Expect(err).NotTo(HaveOccurred())
		result := env.Capstan("install", "--yes", "-f", env.File("local.json", string(file)))
		release()
		result.OK()

		Eventually(serving(host)).Should(ConsistOf(first.Namespace))
		env.AwaitReady(first)
		Eventually(env.Live(local)).Should(HaveField("Status.Warnings", ContainElement(ContainSubstring("belongs to Addon"))))
	})

	It("is taken from a tenant that had it before SingleSignOn was declared, even if it is suspended", func() {
		sso := harness.Get[v1alpha1.SingleSignOn](env, "default")
		env.Delete(sso.DeepCopy())
		env.AwaitGone(sso.DeepCopy())
		squatter := env.Addon("web", chart, routedTo("subdomain: web"),
			"integrations: {routing: {routes: {login: {service: web, port: http, subdomain: sso}}}}",
			"integrations: {pki: {certificates: {login: {route: login}}}}")
		env.Create(squatter)
		env.AwaitReady(squatter)
		env.Patch(squatter, "spec: {suspend: true}")
		env.AwaitReady(squatter)

		sso.Finalizers = nil // It is declared anew, and is no copy from a backup.
		restore(sso)
		Eventually(serving("sso.apps.example.com")).Should(BeEmpty())
		Eventually(env.Live(squatter)).Should(HaveField("Status.Warnings", ContainElement(ContainSubstring("SingleSignOn"))))
		Expect(made(squatter, "cert-manager.io/v1", "Certificate")).To(BeEmpty())

		env.Patch(squatter, "spec: {suspend: false}")
		env.AwaitReason(squatter, v1alpha1.ReasonHostTaken)
		env.AwaitIdle()
		Expect(serving("sso.apps.example.com")()).To(BeEmpty())
		Expect(squatter.Status.URLs).To(ConsistOf("http://web.apps.example.com"))
		Expect(serving("web.apps.example.com")()).To(ConsistOf(env.Namespace))

		env.Patch(squatter, "spec: {integrations: {routing: {routes: {login: {subdomain: "+env.Namespace+"}}}}}")
		env.AwaitReady(squatter, sso)
	})

	It("is not served for a new component beside the route that a tenant left on it", func() {
		squatter := env.Deploy("web", chart, onHost, "lifecycle: {delete: Orphan}")
		route := &routes(squatter)[0]
		env.Delete(squatter)
		env.AwaitGone(squatter)

		source, err := json.Marshal(env.Registry.Push(chart))
		Expect(err).NotTo(HaveOccurred())
		home := env.NewNamespace()
		kind, _ := capabilities.ByKey(v1alpha1.KeyLogging)
		logging := &v1alpha1.Logging{ObjectMeta: metav1.ObjectMeta{Name: "default"}}
		logging.Spec.Provider = "small"
		env.Create(provider.NewDefinition(kind, "small", map[string]string{"provider.cue": fmt.Sprintf(`
			package provider

			contract:   "v1"
			capability: "logging"
			#Install: out: {
				components: server: {
					source:          %s
					targetNamespace: %q
					integrations: routing: routes: web: {service: "*", port: "http", host: %q}
				}
				facts: query: {url: "http://logging.example", api: "LogQL"}
				peers: query: {namespace: %[2]q, podLabels: app: "logging"}
			}
			#Integrate: {}
		`, source, home, host)}), logging)
		Expect(env.AwaitReason(logging, v1alpha1.ReasonComponentFailed)).To(ContainSubstring(route.GetName()))

		env.Delete(route)
		env.AwaitReady(logging)
		Expect(serving(host)()).To(ConsistOf(home))
	})

	It("is refused, with its certificate, where it names a Service of the cluster", func() {
		env.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: store}}`)
		env.Apply(`{apiVersion: v1, kind: Service, metadata: {name: db, namespace: store}, spec: {ports: [{port: 80}]}}`)
		for i, inside := range []string{"kubernetes.default", "db.store", "db-0.db.store"} {
			addon := env.Addon(fmt.Sprint("inside-", i), chart, routedTo("host: "+inside),
				"integrations: {pki: {certificates: {tls: {route: web}}}}")
			env.Create(addon)
			Expect(env.AwaitReason(addon, v1alpha1.ReasonNotAllowed)).To(ContainSubstring("a name inside the cluster"))
		}
		Expect(env.List("cert-manager.io/v1", "Certificate")).To(BeEmpty())
		env.Deploy("outside", chart, routedTo("host: www.example.store"))
	})
})
