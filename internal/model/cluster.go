// Package model holds the plain types that flow through the engine: an Input is compiled to a Bundle, which is
// planned against the cluster to a Plan, which is applied and kept as a Record.
package model

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"capstan.dev/capstan/internal/object"
)

// Cluster is all that compiling may know of a cluster. A live one reads with the Addon's own rights; an offline
// one answers from the files that the CLI was given.
type Cluster interface {
	// APIs describes what the cluster serves. The result is shared: do not change it.
	APIs(ctx context.Context) (*APIs, error)
	// Read returns an object that the Addon depends on, or nil if it is absent. When that object's content
	// changes, the Addon is compiled again.
	Read(ctx context.Context, ref object.Ref) (*unstructured.Unstructured, error)
	// ReadPlatform is Read with the operator's rights, for an object that a provider names. It is never given
	// a name that an Addon's author chose.
	ReadPlatform(ctx context.Context, ref object.Ref) (*unstructured.Unstructured, error)
	// ReadAll is Read for every object of a kind in a namespace, sorted by name.
	ReadAll(ctx context.Context, kind schema.GroupKind, namespace string) ([]*unstructured.Unstructured, error)
	// Lookup returns the named object, or all of the kind if name is empty, and none if the kind is not served.
	// Unlike Read it makes no dependency: it serves Helm's lookup, and values that are generated once.
	Lookup(ctx context.Context, kind schema.GroupVersionKind, namespace, name string) ([]*unstructured.Unstructured, error)
}

// APIs is a snapshot of discovery.
type APIs struct {
	// KubeVersion is the server's version, such as v1.34.3.
	KubeVersion string
	// Versions lists every group/version and group/version/Kind, sorted, as a chart's .Capabilities has them.
	Versions []string
	// Namespaced has an entry for every kind that is served.
	Namespaced map[schema.GroupKind]bool
	// Assumed says that no cluster was asked. Charts then render as with helm template, not as with helm install.
	Assumed bool
}
