// Package kube reaches a cluster: one transport and one discovery cache for every identity that Capstan acts as.
package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"capstan.dev/capstan/internal/cluster/fields"
	"capstan.dev/capstan/internal/object"
)

// requestTimeout is a little over the API server's own, so that only a lost connection meets it.
const requestTimeout = 70 * time.Second

// Client reads and writes objects of any kind, as one identity.
type Client struct {
	*Discovery
	// Dynamic and Metadata list and watch with the connection's own rights, whatever the identity.
	Dynamic  dynamic.Interface
	Metadata metadata.Interface
	// Core has the connection's own rights too.
	Core corev1client.CoreV1Interface

	rest rest.Interface
	user string
}

// Connect returns a Client with the rights of config. It makes no request.
func Connect(config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1 // The API server's priority and fairness does the throttling.
	config.WarningHandlerWithContext = rest.NoWarnings{}
	if config.UserAgent == "" {
		config.UserAgent = rest.DefaultKubernetesUserAgent() // An audit log would otherwise show only Go's.
	}
	transport, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	c := &Client{}
	raw := dynamic.ConfigFor(config)
	raw.GroupVersion = nil
	if c.rest, err = rest.UnversionedRESTClientForConfigAndClient(raw, transport); err != nil {
		return nil, err
	}
	c.Dynamic = dynamic.New(c.rest)
	if c.Metadata, err = metadata.NewForConfigAndClient(config, transport); err != nil {
		return nil, err
	}
	discover, err := discovery.NewDiscoveryClientForConfigAndClient(config, transport)
	if err != nil {
		return nil, err
	}
	c.Discovery = &Discovery{client: discover}
	config.ContentType = runtime.ContentTypeProtobuf
	c.Core, err = corev1client.NewForConfigAndClient(config, transport)
	return c, err
}

// As returns a Client that impersonates user. It costs nothing: the two share all but a header.
func (c *Client) As(user string) *Client {
	as := *c
	as.user = user
	return &as
}

// User is the identity that c impersonates, or "" if it acts with the connection's own rights.
func (c *Client) User() string { return c.user }

func (c *Client) identify(r *rest.Request) *rest.Request {
	if c.user != "" {
		r.SetHeader(authenticationv1.ImpersonateUserHeader, c.user)
	}
	return r.Timeout(requestTimeout)
}

func (c *Client) request(verb string, resource Resource, namespace, name string) *rest.Request {
	root := "/apis/" + resource.Group
	if resource.Group == "" {
		root = "/api"
	}
	r := c.rest.Verb(verb).AbsPath(root, resource.Version).Resource(resource.Resource).
		NamespaceIfScoped(namespace, resource.Namespaced && namespace != "")
	if name != "" {
		r.Name(name)
	}
	return c.identify(r)
}

func send(ctx context.Context, r *rest.Request) (*unstructured.Unstructured, error) {
	u := &unstructured.Unstructured{}
	if err := sendInto(ctx, r, &u.Object); err != nil {
		return nil, err
	}
	return u, nil
}

func sendInto[T any](ctx context.Context, r *rest.Request, answer *T) error {
	result := r.Do(ctx)
	if err := result.Error(); err != nil {
		return err
	}
	raw, _ := result.Raw() // Its error is the one checked above.
	if err := utiljson.Unmarshal(raw, answer); err != nil {
		return fmt.Errorf("decode the API server's answer: %w", err)
	}
	return nil
}

// Get returns a live object, or nil if it is absent or its kind is no longer served. It reads at the given
// version if that is served, and otherwise at the preferred one.
func (c *Client) Get(ctx context.Context, ref object.Ref, version string) (*unstructured.Unstructured, error) {
	resource, err := c.Find(ctx, ref.GroupKind(), version)
	if IsNotServed(err) {
		return nil, c.confirmGone(ctx, ref.GroupKind())
	}
	if err != nil {
		return nil, err
	}
	live, err := send(ctx, c.request(http.MethodGet, resource, ref.Namespace, ref.Name))
	if !apierrors.IsNotFound(err) {
		return live, err
	}
	// A 404 that names no object is about the version, not the object: discovery is out of date.
	if !namesObject(err) {
		c.Invalidate()
		if now, findErr := c.Find(ctx, ref.GroupKind(), version); findErr == nil && now == resource {
			return nil, fmt.Errorf("the API server lists %s but does not serve it", resource.GroupVersionResource)
		}
		return c.Get(ctx, ref, version)
	}
	return nil, nil
}

func namesObject(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || apierrors.IsUnexpectedServerError(err) {
		return false
	}
	details := status.ErrStatus.Details
	return details != nil && details.Name != ""
}

// ApplyOptions says how an object is applied. Conflicts with other field managers are always forced.
type ApplyOptions struct {
	// Manager defaults to fields.Manager.
	Manager string
	DryRun  bool
	// Create makes the apply fail with a conflict if the object exists.
	Create bool
	// UID and ResourceVersion, if set, make it fail unless the object is still that one.
	UID             types.UID
	ResourceVersion string
}

// Apply performs a server-side apply, and returns the object as it then is. It does not change u.
func (c *Client) Apply(
	ctx context.Context, u *unstructured.Unstructured, o ApplyOptions,
) (*unstructured.Unstructured, error) {
	resource, err := c.Exact(ctx, u.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	if o.Create {
		// No stored object has this version, and an absent one is created whatever the version. Unlike a POST,
		// this leaves no Update entry, whose fields a later apply could never remove.
		o.ResourceVersion = "1"
	}
	guarded := shallowCopy(u)
	guarded.SetUID(o.UID)
	guarded.SetResourceVersion(o.ResourceVersion)
	body, err := json.Marshal(guarded.Object)
	if err != nil {
		return nil, err
	}
	if o.Manager == "" {
		o.Manager = fields.Manager
	}
	r := c.request(http.MethodPatch, resource, u.GetNamespace(), u.GetName()).
		SetHeader("Content-Type", string(types.ApplyPatchType)).
		Param("fieldManager", o.Manager).Param("force", "true").Body(body)
	// An apply refuses an unknown field whatever this says. The default would have the server parse the body a
	// second time, to warn of duplicate keys, which marshalled JSON cannot have.
	r.Param("fieldValidation", metav1.FieldValidationIgnore)
	if o.DryRun {
		r.Param("dryRun", metav1.DryRunAll)
	}
	return send(ctx, r)
}

// shallowCopy copies just enough of u that its metadata's own fields can be set.
func shallowCopy(u *unstructured.Unstructured) *unstructured.Unstructured {
	content := maps.Clone(u.Object)
	if metadata, ok := content["metadata"].(map[string]any); ok {
		content["metadata"] = maps.Clone(metadata)
	}
	return &unstructured.Unstructured{Object: content}
}

// MetadataPatch changes an object's metadata. An annotation set to nil is removed.
type MetadataPatch struct {
	Annotations   map[string]*string          `json:"annotations,omitempty"`
	ManagedFields []metav1.ManagedFieldsEntry `json:"managedFields,omitempty"`
}

// PatchMetadata patches an object, unless it has changed since it was read.
func (c *Client) PatchMetadata(
	ctx context.Context, live *unstructured.Unstructured, patch MetadataPatch,
) (*unstructured.Unstructured, error) {
	resource, err := c.Exact(ctx, live.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	type guarded struct {
		MetadataPatch
		ResourceVersion string `json:"resourceVersion"`
	}
	body, err := json.Marshal(map[string]guarded{"metadata": {patch, live.GetResourceVersion()}})
	if err != nil {
		return nil, err
	}
	return send(ctx, c.request(http.MethodPatch, resource, live.GetNamespace(), live.GetName()).
		SetHeader("Content-Type", string(types.MergePatchType)).Param("fieldManager", fields.Manager).Body(body))
}

// Empty removes all items from the given maps and lists of an object, unless it has changed since it was read.
func (c *Client) Empty(ctx context.Context, live *unstructured.Unstructured, places []fields.Pointer) error {
	resource, err := c.Exact(ctx, live.GroupVersionKind())
	if err != nil {
		return err
	}
	emptied := live.DeepCopy()
	for _, place := range places {
		value, _ := place.Get(live.Object)
		if _, isList := value.([]any); isList {
			place.Set(emptied.Object, []any{})
		} else {
			place.Set(emptied.Object, map[string]any{})
		}
	}
	body, err := client.MergeFromWithOptions(live, client.MergeFromWithOptimisticLock{}).Data(emptied)
	if err != nil {
		return err
	}
	_, err = send(ctx, c.request(http.MethodPatch, resource, live.GetNamespace(), live.GetName()).
		SetHeader("Content-Type", string(types.MergePatchType)).Param("fieldManager", fields.Manager).Body(body))
	return err
}

// Delete deletes an object, unless it has changed since it was read: someone may have marked it to be kept.
// It reports whether the object is gone, rather than held by a finalizer or a grace period.
func (c *Client) Delete(ctx context.Context, live *unstructured.Unstructured) (gone bool, err error) {
	resource, err := c.Exact(ctx, live.GroupVersionKind())
	if err != nil {
		return false, err
	}
	body, err := json.Marshal(metav1.DeleteOptions{
		TypeMeta:          metav1.TypeMeta{APIVersion: "v1", Kind: "DeleteOptions"},
		Preconditions:     &metav1.Preconditions{UID: new(live.GetUID()), ResourceVersion: new(live.GetResourceVersion())},
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	})
	if err != nil {
		return false, err
	}
	answer, err := send(ctx, c.request(http.MethodDelete, resource, live.GetNamespace(), live.GetName()).
		SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body))
	if apierrors.IsNotFound(err) {
		return true, nil
	}
	if err != nil {
		return false, err
	}
	return answer.GetDeletionTimestamp() == nil, nil
}

// TryCreate dry-runs creating u, although an object of its name exists. That tells an update of an immutable field
// from a mistake, before anything is deleted.
func (c *Client) TryCreate(ctx context.Context, u *unstructured.Unstructured) error {
	resource, err := c.Exact(ctx, u.GroupVersionKind())
	if err != nil {
		return err
	}
	body, err := json.Marshal(u.Object)
	if err != nil {
		return err
	}
	_, err = send(ctx, c.request(http.MethodPost, resource, u.GetNamespace(), "").
		SetHeader("Content-Type", runtime.ContentTypeJSON).Param("dryRun", metav1.DryRunAll).Body(body))
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// TryUpdate dry-runs changing the content of live to that of want, and returns the object as it would be. Unlike the
// dry run of an apply, it can show the removal of fields that are not Capstan's.
func (c *Client) TryUpdate(
	ctx context.Context, live, want *unstructured.Unstructured,
) (*unstructured.Unstructured, error) {
	resource, err := c.Exact(ctx, want.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	patch, err := client.MergeFrom(fields.Content(live)).Data(fields.Content(want))
	if err != nil {
		return nil, err
	}
	return send(ctx, c.request(http.MethodPatch, resource, live.GetNamespace(), live.GetName()).
		SetHeader("Content-Type", string(types.MergePatchType)).
		Param("fieldManager", fields.Manager).Param("dryRun", metav1.DryRunAll).Body(patch))
}
