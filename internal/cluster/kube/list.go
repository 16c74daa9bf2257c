package kube

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
)

// List returns the objects of a kind in a namespace, or in all of them, sorted by name. It returns none if the
// kind is not served.
func (c *Client) List(
	ctx context.Context, kind schema.GroupVersionKind, namespace string,
) ([]*unstructured.Unstructured, error) {
	resource, err := c.Find(ctx, kind.GroupKind(), kind.Version)
	if IsNotServed(err) {
		return nil, c.confirmGone(ctx, kind.GroupKind())
	}
	if err != nil {
		return nil, err
	}
	list, err := Objects{c, resource, kind.Kind}.list(ctx, namespace, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	objects := make([]*unstructured.Unstructured, len(list.Items))
	for i := range list.Items {
		objects[i] = &list.Items[i]
	}
	slices.SortStableFunc(objects, func(a, b *unstructured.Unstructured) int {
		return strings.Compare(a.GetName(), b.GetName())
	})
	return objects, nil
}

// OpenList returns the JSON of a list as it arrives. The caller closes it.
func (c *Client) OpenList(
	ctx context.Context, kind schema.GroupVersionKind, namespace string, options metav1.ListOptions,
) (io.ReadCloser, error) {
	resource, err := c.Exact(ctx, kind)
	if err != nil {
		return nil, err
	}
	return c.listRequest(resource, namespace, options).Stream(ctx)
}

func (c *Client) listRequest(resource Resource, namespace string, options metav1.ListOptions) *rest.Request {
	return c.request(http.MethodGet, resource, namespace, "").
		SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion)
}

// Objects is the Collection of a kind's whole objects, in all namespaces. It lists what the dynamic client would at
// half the cost, because it goes over the answer once and not once for each layer of a codec.
type Objects struct {
	client   *Client
	resource Resource
	kind     string
}

// Objects returns those of the resource that serves a kind, with the connection's own rights.
func (c *Client) Objects(resource Resource, kind string) Objects {
	return Objects{c.As(""), resource, kind}
}

// List implements Collection.
func (o Objects) List(ctx context.Context, options metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	return o.list(ctx, metav1.NamespaceAll, options)
}

// Watch implements Collection.
func (o Objects) Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	return o.client.Dynamic.Resource(o.resource.GroupVersionResource).Watch(ctx, options)
}

func (o Objects) list(
	ctx context.Context, namespace string, options metav1.ListOptions,
) (*unstructured.UnstructuredList, error) {
	var answer struct {
		metav1.ListMeta `json:"metadata"`
		Items           []map[string]any `json:"items"`
	}
	if err := sendInto(ctx, o.client.listRequest(o.resource, namespace, options), &answer); err != nil {
		return nil, err
	}
	list := &unstructured.UnstructuredList{Items: make([]unstructured.Unstructured, len(answer.Items))}
	list.SetResourceVersion(answer.ResourceVersion)
	list.SetContinue(answer.Continue)
	for i, content := range answer.Items {
		list.Items[i].Object = content
		list.Items[i].SetGroupVersionKind(o.resource.GroupVersion().WithKind(o.kind)) // Built-in kinds leave it out.
	}
	return list, nil
}
