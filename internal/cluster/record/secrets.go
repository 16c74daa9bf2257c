package record

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"capstan.dev/capstan/internal/cluster/kube"
	"capstan.dev/capstan/internal/model"
)

// SecretStore keeps the values of one Kind in Secrets, and answers from memory. These rules hold for every Kind:
//
//   - A write or a deletion fails with a conflict unless the Secret is still the one that the value was read from.
//   - An older version of a Secret never replaces a later one, so a watch that lags cannot undo a write.
//   - A Secret that is damaged, or that a newer Capstan wrote, gives an error. It is never taken for a missing one.
//   - A missing Secret gives no value and no error, unless SecretOptions.KeepIfDeleted says otherwise.
//
// It is safe for concurrent use. The values in it are shared, and must not be changed.
type SecretStore[T any] struct {
	kind      Kind[T]
	options   SecretOptions[T]
	client    *kube.Client
	secrets   secretClient
	namespace string

	mu sync.RWMutex
	// entries is by the name of the Secret.
	entries map[string]entry[T]
	echoes  echoes
}

// SecretOptions has the rules that differ from one Kind to another, and the hooks. Each is optional.
type SecretOptions[T any] struct {
	// KeepIfDeleted is given the last value of a Secret that someone else has deleted. What it returns stays in memory
	// until it is written again or deleted. It is for a value whose loss would do harm at once.
	KeepIfDeleted func(last *T) *T
	// ListAfterConflict has a write that conflicts followed by Load, not by Reload. Load passes over a Secret that
	// lacks the Kind's label, so it suits a Kind of few Secrets that are known only by the watch.
	ListAfterConflict bool

	// Index is told of each new value, or of nil, in order and before any reader sees it. It must not call the store.
	Index func(name string, v *T)
	// Changed is told of each change once readers see it. It must not block.
	Changed func(Change[T])
}

// Entry is what is known of one Secret. Both fields are nil if it is missing.
type Entry[T any] struct {
	Value *T
	// Err says why the Secret cannot be read.
	Err error
}

// Change is one change of a SecretStore.
type Change[T any] struct {
	Name          string
	Before, After Entry[T]
	// External says that the store learnt of it from the cluster.
	External bool
}

// secretClient is kube.Secrets.
type secretClient interface {
	Get(ctx context.Context, name string) (*corev1.Secret, error)
	Put(ctx context.Context, secret *corev1.Secret) (*corev1.Secret, error)
	Delete(ctx context.Context, name string, uid types.UID, resourceVersion string) error
}

// NewSecretStore returns an empty store of the Secrets in a namespace. It makes no request.
func NewSecretStore[T any](client *kube.Client, namespace string, kind Kind[T], o SecretOptions[T]) *SecretStore[T] {
	return &SecretStore[T]{
		kind: kind, options: o, client: client, secrets: client.Secrets(namespace), namespace: namespace,
		entries: map[string]entry[T]{},
	}
}

// Get returns what is in memory of one Secret.
func (s *SecretStore[T]) Get(name string) Entry[T] { return s.entry(name).Entry }

// Each calls visit with all that is in memory, in no order. visit must not call the store.
func (s *SecretStore[T]) Each(visit func(name string, e Entry[T])) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for name, e := range s.entries {
		visit(name, e.Entry)
	}
}

// Values returns the values in memory, in no order.
func (s *SecretStore[T]) Values() []*T {
	var values []*T
	s.Each(func(_ string, e Entry[T]) {
		if e.Value != nil {
			values = append(values, e.Value)
		}
	})
	return values
}

// Write puts v in place of the stored copy that it was read from, or creates the Secret if from is empty. It returns
// the new copy's identity, which the caller notes in the value before it passes that to Remember.
func (s *SecretStore[T]) Write(ctx context.Context, name string, from model.Stored, v *T) (model.Stored, error) {
	secret, err := s.kind.Encode(name, from, v)
	if err != nil {
		return model.Stored{}, err
	}
	answered := s.echoes.expect(secret)
	written, err := s.secrets.Put(ctx, secret)
	if echo := answered(); echo != nil && (err != nil || echo.ResourceVersion != written.ResourceVersion) {
		s.observe(echo) // The answer was lost, or the event was of something else.
	}
	if err != nil {
		if outOfDate := apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err); outOfDate {
			_ = s.catchUp(ctx, name) // If this fails, the watch does it.
		}
		return model.Stored{}, err
	}
	stored := storedAs(written)
	stored.Original = true
	return stored, nil
}

func (s *SecretStore[T]) catchUp(ctx context.Context, name string) error {
	if s.options.ListAfterConflict {
		return s.Load(ctx)
	}
	return s.Reload(ctx, name)
}

// Remember makes v the value in memory for one version of a Secret, unless a later version is known.
func (s *SecretStore[T]) Remember(name, resourceVersion string, v *T) {
	s.apply(name, update[T]{source: remembered, entry: entry[T]{Entry: Entry[T]{Value: v}, version: resourceVersion}})
}

// Delete deletes the stored copy that a value was read from, if it has one, and drops the value from memory.
func (s *SecretStore[T]) Delete(ctx context.Context, name string, from model.Stored) error {
	if from.ResourceVersion != "" {
		if err := s.secrets.Delete(ctx, name, from.UID, from.ResourceVersion); err != nil {
			return err
		}
	}
	s.apply(name, update[T]{source: deletedHere, entry: entry[T]{version: from.ResourceVersion, missing: true}})
	return nil
}

// Reload reads one Secret from the cluster.
func (s *SecretStore[T]) Reload(ctx context.Context, name string) error {
	version := s.entry(name).version // Taken first, so that a write during the request is not undone.
	secret, err := s.secrets.Get(ctx, name)
	switch {
	case err != nil:
		return err
	case secret == nil:
		s.apply(name, update[T]{source: notFound, entry: entry[T]{version: version, missing: true}})
	default:
		s.observe(secret)
	}
	return nil
}

// Load reads all of the Kind's Secrets once.
func (s *SecretStore[T]) Load(ctx context.Context) error {
	list, err := s.client.Core.Secrets(s.namespace).List(ctx, metav1.ListOptions{LabelSelector: s.kind.selector()})
	if err != nil {
		return fmt.Errorf("read the %s records: %w", s.kind.Name, err)
	}
	for i := range list.Items {
		s.observe(&list.Items[i])
	}
	return nil
}

// Watch keeps the store current until ctx ends. It returns once every Secret has been read.
func (s *SecretStore[T]) Watch(ctx context.Context) error {
	synced := make(chan struct{})
	go kube.Stream(ctx, s.client.Core.Secrets(s.namespace), s.sink(sync.OnceFunc(func() { close(synced) })))
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-synced:
		return nil
	}
}

// sink feeds a watch into the store, and calls synced after each full list.
func (s *SecretStore[T]) sink(synced func()) kube.Sink {
	listed := map[string]bool{}
	changed := func(o metav1.Object, deleted bool) {
		if deleted {
			s.observeDeletion(o.GetName(), o.GetResourceVersion())
		} else if secret, ok := o.(*corev1.Secret); ok {
			s.observe(secret)
		}
	}
	return kube.Sink{
		Selector: s.kind.selector(),
		Changed:  changed,
		Listed: func(o metav1.Object) {
			listed[o.GetName()] = true
			changed(o, false)
		},
		Synced: func(version string) {
			for _, name := range s.names() {
				if !listed[name] { // It was deleted while the watch was down.
					s.observeDeletion(name, version)
				}
			}
			clear(listed)
			synced()
		},
	}
}

func (s *SecretStore[T]) observe(secret *corev1.Secret) {
	if !kube.Newer(secret.ResourceVersion, s.entry(secret.Name).version) || s.echoes.hold(secret) {
		return // This spares decoding the store's own writes.
	}
	next := entry[T]{version: secret.ResourceVersion}
	next.Value, next.Err = s.kind.Decode(secret)
	s.apply(secret.Name, update[T]{source: observed, entry: next})
}

func (s *SecretStore[T]) observeDeletion(name, resourceVersion string) {
	s.echoes.drop(name)
	s.apply(name, update[T]{source: observed, entry: entry[T]{version: resourceVersion, missing: true}})
}

// apply is the only writer of the entries.
func (s *SecretStore[T]) apply(name string, u update[T]) {
	s.mu.Lock()
	known := s.entries[name]
	next, accepted := u.applyTo(known, s.options.KeepIfDeleted)
	if !accepted {
		s.mu.Unlock()
		return
	}
	if next.missing && next.Value == nil && u.source == observed {
		delete(s.entries, name) // The watch has passed the deletion, so it has nothing older to bring.
	} else {
		s.entries[name] = next
	}
	if s.options.Index != nil {
		s.options.Index(name, next.Value)
	}
	s.mu.Unlock()
	if s.options.Changed != nil {
		s.options.Changed(Change[T]{Name: name, Before: known.Entry, After: next.Entry, External: u.source == observed})
	}
}

func (s *SecretStore[T]) entry(name string) entry[T] {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.entries[name]
}

func (s *SecretStore[T]) names() []string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Collect(maps.Keys(s.entries))
}
