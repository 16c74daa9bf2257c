package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/cli/operate"
	"capstan.dev/capstan/internal/cluster/kube"
	"capstan.dev/capstan/internal/cluster/undecodable"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/phrase"
	"capstan.dev/capstan/internal/worker"
)

// connection is a cluster as the user reaches it.
type connection struct {
	config *rest.Config
	// typed is for Capstan's own kinds, and objects for any other.
	typed   client.WithWatch
	objects *kube.Client
	// namespace is that of -n, or else that of the kubeconfig's context.
	namespace string
}

// connect makes no request.
func (f *clusterFlags) connect() (*connection, error) {
	c := &connection{}
	var err error
	if c.config, err = f.ToRESTConfig(); err != nil {
		return nil, err
	}
	c.config.QPS = -1
	if c.namespace, err = f.namespace(); err != nil {
		return nil, err
	}
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	options := client.Options{Scheme: scheme, FieldOwner: operate.FieldManager}
	c.typed, err = client.NewWithWatch(undecodable.Tolerate(c.config), options)
	if err != nil {
		return nil, err
	}
	c.objects, err = kube.Connect(c.config)
	return c, err
}

// operate returns the connection as package operate uses it. Only reading a Helm record or a chart needs the pool.
func (c *connection) operate(pool *worker.Pool) operate.Cluster {
	return operate.Cluster{Addons: c.typed, Objects: c.objects, Namespace: c.namespace, Pool: pool}
}

// addon returns an Addon of the connection's namespace. If there is none of that name, the error lists the others.
func (c *connection) addon(ctx context.Context, name string) (*v1alpha1.Addon, error) {
	addon, err := c.operate(nil).FindAddon(ctx, model.Key{Namespace: c.namespace, Name: name})
	if addon != nil || err != nil {
		return addon, err
	}
	names, err := c.addonNames(ctx)
	if errors.Is(err, operate.ErrNotInstalled) {
		return nil, err
	}
	return nil, fmt.Errorf("namespace %s has no Addon %q%s", c.namespace, name, phrase.Hint(name, names))
}

// addons lists the Addons of a namespace, or of all if that is "".
func (c *connection) addons(ctx context.Context, namespace string) ([]*v1alpha1.Addon, error) {
	return c.operate(nil).ListAddons(ctx, namespace)
}

func (c *connection) addonNames(ctx context.Context) ([]string, error) {
	addons, err := c.addons(ctx, c.namespace)
	names := make([]string, len(addons))
	for i := range addons {
		names[i] = addons[i].Name
	}
	return names, err
}

// completeAddons completes a command's arguments with the names of Addons.
func (f *clusterFlags) completeAddons(
	cmd *cobra.Command, _ []string, _ string,
) ([]cobra.Completion, cobra.ShellCompDirective) {
	var names []string
	if c, err := f.connect(); err == nil {
		names, _ = c.addonNames(cmd.Context()) // A shell has nowhere to show an error.
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// colourful reports whether w is a terminal whose user has not asked for plain text.
func colourful(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("NO_COLOR") == ""
}
