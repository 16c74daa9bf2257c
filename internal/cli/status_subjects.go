package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/capabilities"
	"capstan.dev/capstan/internal/cli/progress"
	"capstan.dev/capstan/internal/platform"
)

// statusSubject is what capstan status is asked about.
type statusSubject interface {
	// read returns all that has to be Ready for the subject to be.
	read(context.Context) (overview, error)
	show(context.Context, io.Writer) error
}

// find takes a name for an Addon's if there is one, and otherwise for a capability's kind or key.
func (o *statusOptions) find(ctx context.Context, c *connection, args []string) (statusSubject, error) {
	if len(args) == 0 {
		return everything{o, c}, nil
	}
	addon, kind, err := c.addonOrKind(ctx, args[0])
	if addon != nil || err != nil {
		return oneAddon{o, c, args[0]}, err
	}
	return oneCapability{o, c, kind}, nil
}

type everything struct {
	*statusOptions
	*connection
}

func (e everything) listed() string {
	if e.allNamespaces {
		return ""
	}
	return e.namespace
}

func (e everything) read(ctx context.Context) (all overview, err error) {
	if all.Addons, err = e.addonStatuses(ctx, e.listed()); err != nil {
		return all, err
	}
	all.Capabilities = []capabilityStatus{}
	kinds, err := e.servedKinds(ctx)
	if err != nil {
		return all, err
	}
	for _, kind := range kinds {
		switch declared, err := platform.ReadCapability(ctx, e.typed, kind); {
		case declared != nil:
			all.Capabilities = append(all.Capabilities, statusOfCapability(kind, declared))
		case err != nil && !apierrors.IsForbidden(err):
			return all, err
		}
	}
	all.Warnings, err = undecodableProviders(ctx, e.connection)
	return all, err
}

func (e everything) show(ctx context.Context, w io.Writer) error {
	all, err := e.read(ctx)
	if err != nil {
		return err
	}
	if e.output.structured() {
		return e.output.print(w, all)
	}
	s := newSheet(w)
	all.describe(s, e.listed())
	_, err = fmt.Fprint(w, s)
	return err
}

type oneAddon struct {
	*statusOptions
	*connection
	name string
}

func (a oneAddon) read(ctx context.Context) (overview, error) {
	addon, err := a.addon(ctx, a.name)
	if err != nil {
		return overview{}, err
	}
	return overview{Addons: []addonStatus{statusOfAddon(addon)}}, nil
}

func (a oneAddon) show(ctx context.Context, w io.Writer) error {
	addon, err := a.addon(ctx, a.name)
	if err != nil {
		return err
	}
	status := statusOfAddon(addon)
	if a.output.structured() {
		return a.output.print(w, status)
	}
	s := newSheet(w)
	status.describe(s)
	if _, err := fmt.Fprint(w, s); err != nil {
		return err
	}
	if status.state().Phase != progress.Done {
		a.printLastLines(ctx, w, addon)
	}
	return nil
}

type oneCapability struct {
	*statusOptions
	*connection
	kind capabilities.Kind
}

func (c oneCapability) read(ctx context.Context) (overview, error) {
	declared, err := platform.ReadCapability(ctx, c.typed, c.kind)
	if declared == nil {
		return overview{}, cmp.Or(err, fmt.Errorf("the platform declares no %s", c.kind.Kind))
	}
	return overview{Capabilities: []capabilityStatus{statusOfCapability(c.kind, declared)}}, nil
}

func (c oneCapability) show(ctx context.Context, w io.Writer) error {
	all, err := c.read(ctx)
	if err != nil {
		return err
	}
	if c.output.structured() {
		return c.output.print(w, all.Capabilities[0])
	}
	addons, err := c.addonStatuses(ctx, "")
	if apierrors.IsForbidden(err) { // A tenant sees the users of its own namespace.
		addons, err = c.addonStatuses(ctx, c.namespace)
	}
	if err != nil && !apierrors.IsForbidden(err) {
		return err
	}
	s := newSheet(w)
	all.Capabilities[0].describe(s, addons)
	_, err = fmt.Fprint(w, s)
	return err
}

func (c *connection) addonStatuses(ctx context.Context, namespace string) ([]addonStatus, error) {
	addons, err := c.addons(ctx, namespace)
	statuses := make([]addonStatus, len(addons))
	for i, addon := range addons {
		statuses[i] = statusOfAddon(addon)
	}
	return statuses, err
}

// servedKinds lists the cluster's kinds of capability. Whoever may not read definitions gets the built-in ones.
func (c *connection) servedKinds(ctx context.Context) ([]capabilities.Kind, error) {
	kinds, err := platform.ServedKinds(ctx, c.typed)
	if apierrors.IsForbidden(err) {
		err = nil
	}
	return kinds.Kinds(), err
}

func statusOfCapability(kind capabilities.Kind, declared v1alpha1.Capability) capabilityStatus {
	status := *declared.CommonStatus()
	status.Conditions = progress.Conditions(declared, status.Conditions)
	return capabilityStatus{Kind: kind.Kind, Generation: declared.GetGeneration(), Status: status, key: kind.Key}
}
