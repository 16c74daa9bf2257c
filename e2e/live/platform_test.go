package live_test

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/e2e/internal/harness"
	"capstan.dev/capstan/e2e/internal/sandbox"
)

// domain is the platform's. No name under it resolves: a browser connects to the gateway whatever the name.
const domain = "apps.example.test"

// The capabilities of the base, which last until the suite ends.
var (
	network = &v1alpha1.NetworkIsolation{}
	pki     = &v1alpha1.PKI{}
	routing = &v1alpha1.Routing{}
)

// declareNetwork brings up enforced network isolation, once.
func declareNetwork() {
	GinkgoHelper()
	need(kubeRouter)
	if network.UID == "" {
		env.Keep(func() {
			if env.OnRealNode() {
				startNetworkPlugin()
			}
			declare(network, `
				provider: kubernetes
				peers: {corporate: {namespace: `+corporate+`}}
				providerSettings: {kubernetes: {config: {apiServer: `+apiServer()+`}}}
			`)
		})
	}
	env.AwaitReady(network)
}

// declareBase brings up enforced network isolation, cert-manager and a gateway, once. It needs podinfo too.
func declareBase() {
	GinkgoHelper()
	need(certManager, baseGateway().program, podinfo)
	declareNetwork()
	if routing.UID == "" {
		env.Keep(func() {
			declare(pki, "{provider: cert-manager, defaultIssuer: internal, issuers: {internal: {selfSigned: {}}}}")
			declare(routing, `
				provider: `+baseGateway().provider+`
				domain: `+domain+`
				gateways: {public: {tls: {fromPKI: true}}}
				providerSettings: {traefik: {config: {replicas: 1}}, envoy-gateway: {config: {replicas: 1}}}
			`)
		})
	}
	env.AwaitReady(network, pki, routing)
}

// On a cluster that outlasts the suite, removing Capstan would leave the providers running.
var _ = AfterSuite(func() {
	if !env.OnRealNode() && routing.UID != "" {
		remove(routing, pki)
	}
	if !env.OnRealNode() && network.UID != "" {
		remove(network)
	}
})

// declare creates a capability with this spec.
func declare(capability v1alpha1.Capability, spec string) {
	GinkgoHelper()
	whole := fmt.Appendf(nil, `{"metadata": {"name": %q}, "spec": %s}`, v1alpha1.CapabilityName, harness.JSON(spec).Raw)
	Expect(yaml.UnmarshalStrict(whole, capability)).To(Succeed())
	env.Create(capability)
}

// remove deletes objects one after the other. Real providers take longer than the harness would give them.
func remove(objects ...client.Object) {
	GinkgoHelper()
	for _, obj := range objects {
		env.Delete(obj)
		env.AwaitGone(obj)
	}
}

// apiServer returns the network provider's setting for this cluster.
func apiServer() string {
	GinkgoHelper()
	var setting struct {
		CIDRs []string `json:"cidrs"`
		Ports []int32  `json:"ports"`
	}
	slice := harness.Get[discoveryv1.EndpointSlice](env, "default/kubernetes")
	for _, endpoint := range slice.Endpoints {
		address := netip.MustParseAddr(endpoint.Addresses[0])
		setting.CIDRs = append(setting.CIDRs, netip.PrefixFrom(address, address.BitLen()).String())
	}
	for _, port := range slice.Ports {
		setting.Ports = append(setting.Ports, *port.Port)
	}
	text, err := json.Marshal(setting)
	Expect(err).NotTo(HaveOccurred())
	return string(text)
}

// startNetworkPlugin has kube-router enforce NetworkPolicies on the sandbox's node, and do nothing else.
func startNetworkPlugin() {
	GinkgoHelper()
	node := &env.List("v1", "Node")[0]
	env.Patch(node, "spec: {podCIDR: "+sandbox.PodRange+"}")
	env.Apply(fmt.Sprintf(`
		apiVersion: v1
		kind: ServiceAccount
		metadata: {name: kube-router, namespace: kube-system}
		---
		apiVersion: rbac.authorization.k8s.io/v1
		kind: ClusterRole
		metadata: {name: kube-router}
		rules:
		- {apiGroups: [""], resources: [namespaces, nodes, pods, services], verbs: [get, list, watch]}
		- {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
		- {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [list, watch]}
		---
		apiVersion: rbac.authorization.k8s.io/v1
		kind: ClusterRoleBinding
		metadata: {name: kube-router}
		roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kube-router}
		subjects: [{kind: ServiceAccount, name: kube-router, namespace: kube-system}]
		---
		apiVersion: apps/v1
		kind: DaemonSet
		metadata: {name: kube-router, namespace: kube-system}
		spec:
		  selector: {matchLabels: {app: kube-router}}
		  template:
		    metadata: {labels: {app: kube-router}}
		    spec:
		      serviceAccountName: kube-router
		      hostNetwork: true
		      containers:
		      - name: firewall
		        image: %s
		        args: [--run-firewall, --run-router=false, --run-service-proxy=false, --hostname-override=%s]
		        securityContext: {capabilities: {add: [NET_ADMIN, NET_RAW]}}
		        resources: {requests: {cpu: 100m}}
		        readinessProbe: {httpGet: {path: /healthz, port: 20244}, periodSeconds: 5, timeoutSeconds: 5}
	`, kubeRouter.images[0], node.GetName()))
	daemons := harness.Get[appsv1.DaemonSet](env, "kube-system/kube-router")
	env.Await(daemons, "be ready", func() bool { return daemons.Status.NumberReady == 1 })
}

// deployPodinfo deploys the Addon podinfo in the spec's namespace, isolated and with a route. Each spec is YAML for
// further fields. It returns once the gateway serves the route, whose URL it gives.
func deployPodinfo(spec ...string) (*v1alpha1.Addon, string) {
	GinkgoHelper()
	base := fmt.Sprintf(`
		integrations:
		  network: {}
		  routing: {routes: {web: {service: podinfo, port: http, subdomain: %s}}}
	`, env.Namespace)
	addon := deploy("podinfo", "podinfo", slices.Insert(spec, 0, base)...)
	url := "https://" + env.Namespace + "." + domain
	Eventually(newBrowser().get).WithArguments(url + "/version").Should(ContainSubstring("6.14.1"))
	return addon, url
}

// deploy is env.Deploy for an upstream chart.
func deploy(name, chartName string, spec ...string) *v1alpha1.Addon {
	GinkgoHelper()
	addon := env.Addon(name, nil, spec...)
	addon.Spec.Source = new(chart(chartName).Source)
	env.Create(addon)
	env.AwaitReady(addon)
	return addon
}
