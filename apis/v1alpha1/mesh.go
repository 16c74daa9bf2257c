package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

func init() { register(&ServiceMesh{}, &ServiceMeshList{}) }

// ServiceMesh gives pods an identity and encrypts the traffic between them.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,path=servicemeshes,categories=capstan,shortName=mesh
// +kubebuilder:printcolumn:name="Provider",type=string,JSONPath=`.status.provider`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Swap",type=string,JSONPath=`.status.swap.phase`
// +kubebuilder:printcolumn:name="To",type=string,JSONPath=`.status.swap.to`
// +kubebuilder:printcolumn:name="Moved",type=integer,JSONPath=`.status.swap.moved`
// +kubebuilder:printcolumn:name="Total",type=integer,JSONPath=`.status.swap.total`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:validation:XValidation:rule="self.metadata.name == 'default'",message="a cluster has one ServiceMesh, named default"
type ServiceMesh struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ServiceMeshSpec `json:"spec"`
	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status CapabilityStatus `json:"status,omitzero"`
}

// Key implements Capability.
func (*ServiceMesh) Key() string { return KeyMesh }

// CommonSpec implements Capability.
func (c *ServiceMesh) CommonSpec() *CapabilitySpec { return &c.Spec.CapabilitySpec }

// CommonStatus implements Capability.
func (c *ServiceMesh) CommonStatus() *CapabilityStatus { return &c.Status }

// ServiceMeshList is a list of ServiceMesh objects.
//
// +kubebuilder:object:root=true
type ServiceMeshList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ServiceMesh `json:"items"`
}

// ServiceMeshSpec chooses a provider, and holds the settings that every provider understands.
type ServiceMeshSpec struct {
	CapabilitySpec      `json:",inline"`
	ServiceMeshSettings `json:",inline"`
}

// MTLSMode says whether meshed pods accept plaintext.
//
// +kubebuilder:validation:Enum=Strict;Permissive
type MTLSMode string

// The modes of mutual TLS.
const (
	MTLSStrict     MTLSMode = "Strict"
	MTLSPermissive MTLSMode = "Permissive"
)

// ServiceMeshSettings are the settings of a mesh that hold under every provider.
type ServiceMeshSettings struct {
	// MTLS says whether meshed pods accept plaintext. Permissive also accepts callers outside the mesh, on every port.
	// The default is Strict.
	// +optional
	MTLS MTLSMode `json:"mtls,omitempty"`
	// Drain keeps each meshed pod behind a Service serving for this long after it is told to stop, as Routing's drain
	// does for routed pods. A swap, which restarts them all, waits as long between its phases. At most 1h. Changing it
	// restarts those pods.
	// +optional
	Drain Duration `json:"drain,omitempty"`
	// Require puts every Addon of some namespaces in the mesh, whether it asks or not.
	// +optional
	Require *Requirement `json:"require,omitempty"`
}

// MeshRequest puts an app's pods in the mesh. Who may call them follows from network.ingress.
type MeshRequest struct {
	Request `json:",inline"`
	// PlaintextPorts accept callers outside the mesh. Those for the API server, a scraper and a gateway are derived.
	// +kubebuilder:validation:MaxProperties=64
	// +optional
	PlaintextPorts map[string]PlaintextPort `json:"plaintextPorts,omitempty"`
	// Exclude keeps workloads out of the mesh. Such a workload can call its siblings only on plaintext ports.
	// +kubebuilder:validation:MaxProperties=64
	// +optional
	Exclude map[string]MeshExclusion `json:"exclude,omitempty"`
}

// PlaintextPort is a port that accepts callers outside the mesh.
type PlaintextPort struct {
	Toggle `json:",inline"`
	Target `json:",inline"`
}

// MeshExclusion keeps one workload out of the mesh.
type MeshExclusion struct {
	Toggle `json:",inline"`
	// Workload is a glob that matches the name of exactly one of the app's workloads. It is required.
	// +optional
	Workload string `json:"workload,omitempty"`
}
