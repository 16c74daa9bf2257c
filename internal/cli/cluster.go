package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/capabilities"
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
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	if c.config.Host == clientcmd.ClusterDefaults.Server {
		c.config.Wrap(func(next http.RoundTripper) http.RoundTripper { return defaultServer{next} })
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

// defaultServer explains a failure to reach the address that client-go takes when no kubeconfig names a cluster.
type defaultServer struct{ http.RoundTripper }

func (d defaultServer) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := d.RoundTripper.RoundTrip(request)
	if err != nil {
		err = fmt.Errorf("%w; that address is the default when there is no kubeconfig, so set KUBECONFIG or pass "+
			"--kubeconfig", err)
	}
	return response, err
}

// operate returns the connection as package operate uses it. Only reading a Helm record or a chart needs the pool.
func (c *connection) operate(pool *worker.Pool) operate.Cluster {
	return operate.Cluster{Addons: c.typed, Objects: c.objects, Namespace: c.namespace, Pool: pool}
}

// addon returns an Addon of the connection's namespace. A name such as shop/web, as Capstan prints it, makes shop that
// namespace. If there is no such Addon, the error lists the others.
func (c *connection) addon(ctx context.Context, name string) (*v1alpha1.Addon, error) {
	if namespace, bare, qualified := strings.Cut(name, "/"); qualified && namespace != "" {
		c.namespace, name = namespace, bare
	}
	addon, err := c.operate(nil).FindAddon(ctx, model.Key{Namespace: c.namespace, Name: name})
	if addon != nil || err != nil {
		return addon, err
	}
	names, err := c.addonNames(ctx)
	if errors.Is(err, operate.ErrNotInstalled) {
		return nil, err
	}
	component := model.Key{Namespace: defaultOperatorNamespace, Name: name}
	if found, _ := c.operate(nil).FindAddon(ctx, component); found != nil {
		return nil, fmt.Errorf("namespace %s has no Addon %q; add -n %s, which has one", c.namespace, name, found.Namespace)
	}
	return nil, fmt.Errorf("namespace %s has no Addon %q%s", c.namespace, name, phrase.Hint(name, names))
}

// addonOrKind finds the Addon of that name, or else returns nil and the kind of capability.
func (c *connection) addonOrKind(ctx context.Context, name string) (*v1alpha1.Addon, capabilities.Kind, error) {
	addon, err := c.addon(ctx, name)
	if err == nil || errors.Is(err, operate.ErrNotInstalled) {
		return addon, capabilities.Kind{}, err
	}
	kinds, listErr := c.servedKinds(ctx)
	for _, kind := range kinds {
		if strings.EqualFold(name, kind.Kind) || strings.EqualFold(name, kind.Key) {
			return nil, kind, listErr
		}
	}
	return nil, capabilities.Kind{}, cmp.Or(listErr, err)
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
