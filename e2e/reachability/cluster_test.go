package reachability

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"
)

// endpoint is one end of a connection: a pod, or an address outside the cluster, which has no namespace.
type endpoint struct {
	namespace   string
	labels      labels.Set
	annotations map[string]string
	account     string
	address     netip.Addr
}

// connection goes to a pod's own port, as it does once a Service has been resolved.
type connection struct {
	from, to endpoint
	port     int32
	protocol corev1.Protocol
}

// scoped is the spec of a namespaced object.
type scoped[Spec any] struct {
	namespace, name string
	spec            Spec
}

// cluster holds the pods and the policies of a render, and decides connections as the data planes would.
type cluster struct {
	// pods has one pod of each workload, by namespace/name.
	pods    map[string]endpoint
	network networkPolicies
	istio   istioPolicies
	linkerd linkerdPolicies
}

func newCluster(objects []unstructured.Unstructured) (*cluster, error) {
	c := &cluster{pods: map[string]endpoint{}}
	for _, o := range objects {
		if err := c.add(&o); err != nil {
			return nil, fmt.Errorf("%s %s/%s: %w", o.GetKind(), o.GetNamespace(), o.GetName(), err)
		}
	}
	return c, nil
}

func (c *cluster) add(o *unstructured.Unstructured) error {
	gk := o.GroupVersionKind().GroupKind()
	switch gk.String() {
	case "Deployment.apps", "StatefulSet.apps", "DaemonSet.apps":
		return c.addWorkload(o)
	case "Pod":
		workload := o.DeepCopy()
		workload.Object["spec"] = map[string]any{"template": o.Object}
		return c.addWorkload(workload)
	case "NetworkPolicy." + networkingv1.GroupName:
		return collect(&c.network, o)
	case "PeerAuthentication.security.istio.io":
		return collect(&c.istio.authentications, o)
	case "AuthorizationPolicy.security.istio.io":
		return collect(&c.istio.authorizations, o)
	case "Server.policy.linkerd.io":
		return collect(&c.linkerd.servers, o)
	case "AuthorizationPolicy.policy.linkerd.io":
		return collect(&c.linkerd.authorizations, o)
	case "MeshTLSAuthentication.policy.linkerd.io":
		return collect(&c.linkerd.authentications, o)
	}
	if gk.Group == "security.istio.io" || gk.Group == "policy.linkerd.io" {
		return fmt.Errorf("the evaluator does not know what %s means", gk)
	}
	return nil
}

func (c *cluster) addWorkload(o *unstructured.Unstructured) error {
	var workload struct {
		Spec struct{ Template corev1.PodTemplateSpec }
	}
	data, err := o.MarshalJSON()
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, &workload); err != nil {
		return err
	}
	template := workload.Spec.Template
	c.pods[o.GetNamespace()+"/"+o.GetName()] = endpoint{
		namespace:   o.GetNamespace(),
		labels:      template.Labels,
		annotations: template.Annotations,
		account:     template.Spec.ServiceAccountName,
		address:     podAddress,
	}
	return nil
}

// podAddress stands for every pod's. Some network plugins match pods against address ranges, so the evaluator does.
var podAddress = netip.MustParseAddr("10.244.0.7")

// collect decodes the spec strictly, so that a field that the evaluator does not model fails the test.
func collect[List ~[]scoped[Spec], Spec any](list *List, o *unstructured.Unstructured) error {
	data, err := json.Marshal(o.Object["spec"])
	if err != nil {
		return err
	}
	item := scoped[Spec]{namespace: o.GetNamespace(), name: o.GetName()}
	if err := yaml.UnmarshalStrict(data, &item.spec); err != nil {
		return err
	}
	*list = append(*list, item)
	return nil
}

// verdict says what becomes of a connection.
type verdict string

const (
	allowed         verdict = "allowed"
	deniedOnEgress  verdict = "denied by the caller's NetworkPolicies"
	deniedOnIngress verdict = "denied by the callee's NetworkPolicies"
	deniedByMesh    verdict = "denied by the callee's proxy"
	// ambiguous means that two policies claim one pod or port, so the mesh would obey whichever is older.
	ambiguous verdict = "decided by the age of two policies"
)

// decide follows a connection out of the caller, into the callee, and through the callee's proxy.
func (c *cluster) decide(conn connection) verdict {
	wire := conn
	if conn.protocol == corev1.ProtocolTCP && inLinkerd(conn.from) && behindLinkerd(conn) {
		wire.port = linkerdInboundPort
	}
	if conn.protocol == corev1.ProtocolTCP && inIstio(conn.from) && inAmbient(conn.to) {
		wire.port = hbonePort
	}
	switch {
	case !c.network.allowEgress(wire):
		return deniedOnEgress
	case !c.network.allowIngress(wire):
		return deniedOnIngress
	}
	return c.decideInProxy(conn)
}

// decideInProxy is the mesh's own verdict, as on a cluster whose network plugin ignores NetworkPolicies.
func (c *cluster) decideInProxy(conn connection) verdict {
	switch {
	case conn.protocol != corev1.ProtocolTCP, inAmbient(conn.to) && slices.Contains(ambientProbes, conn.from.address):
		return allowed
	case inIstio(conn.to):
		return c.istio.decide(conn)
	case behindLinkerd(conn):
		return c.linkerd.decide(conn)
	}
	return allowed
}

// matches panics on a selector that the API server would refuse.
func matches(selector *metav1.LabelSelector, set labels.Set) bool {
	s, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		panic(err)
	}
	return s.Matches(set)
}
