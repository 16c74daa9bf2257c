package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/cluster/operatorconfig"
)

func newManifestsCommand(streams Streams) *cobra.Command {
	var (
		options  operatorconfig.Options
		images   imageFlags
		crdsOnly bool
	)
	cmd := &cobra.Command{
		Use:   "manifests",
		Short: "Print what the operator needs: namespace, CRDs, RBAC and Deployment",
		Example: `  capstan manifests --image registry.example.com/capstan:v0.2.0 | kubectl apply --server-side -f -
  capstan manifests --crds-only`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if options.Mirror != "" && !strings.HasPrefix(options.Mirror, "oci://") {
				fmt.Fprintf(streams.ErrOut, "warning: --mirror is a folder, so mount %s in the operator's pod\n", options.Mirror)
			}
			options.Images = images.policy
			set, err := operatorconfig.New(options)
			if err != nil {
				return err
			}
			objects := set.All()
			if crdsOnly {
				objects = set.CRDs
			} else {
				for _, warning := range set.Warnings() {
					fmt.Fprintf(streams.ErrOut, "warning: %s\n", warning)
				}
			}
			format := outputYAML
			for _, u := range objects {
				fmt.Fprintln(streams.Out, "---")
				if err := format.print(streams.Out, u); err != nil {
					return err
				}
			}
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&options.Namespace, "namespace", "n", operatorconfig.DefaultNamespace,
		"the namespace that the operator runs in")
	flags.StringVar(&options.Image, "image", "", "the operator's image (default: this version's)")
	flags.StringVar((*string)(&options.InitialDeploy), "initial-deploy", string(v1alpha1.DeployerOperator),
		"who does the first deploy of an Addon that does not say: Operator or Installer")
	flags.StringSliceVar(&options.AllowedSources, "allowed-sources", nil,
		"URL prefixes that charts may come from (default: any)")
	flags.StringVar(&options.Mirror, "mirror", "",
		"have the operator read every chart from this oci:// prefix, or folder in its pod")
	flags.BoolVar(&crdsOnly, "crds-only", false, "print only the CRDs")
	images.addTo(cmd)
	return cmd
}
