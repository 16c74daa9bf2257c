// Package v1alpha1 holds the kinds of capstan.dev/v1alpha1, with the reasons and marks that go with them.
//
// +kubebuilder:object:generate=true
// +groupName=capstan.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion identifies this API.
var GroupVersion = schema.GroupVersion{Group: "capstan.dev", Version: "v1alpha1"}

var schemeBuilder runtime.SchemeBuilder

// AddToScheme registers every kind of this API.
func AddToScheme(s *runtime.Scheme) error {
	metav1.AddToGroupVersion(s, GroupVersion)
	return schemeBuilder.AddToScheme(s)
}

func register(kinds ...runtime.Object) {
	schemeBuilder.Register(func(s *runtime.Scheme) error {
		s.AddKnownTypes(GroupVersion, kinds...)
		return nil
	})
}
