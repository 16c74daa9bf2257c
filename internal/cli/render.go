package cli

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/offline"
)

type renderOptions struct {
	files       fileFlags
	offline     offlineFlags
	output      outputFormat
	showSecrets bool
}

func newRenderCommand(streams Streams) *cobra.Command {
	var o renderOptions
	cmd := &cobra.Command{
		Use:   "render -f FILE",
		Short: "Print the objects that manifests would deploy",
		Long: `Print the objects of each capability's components and of each Addon, as a YAML stream, with no cluster.

Every capability in the files counts as Ready, and the other objects in the files stand for the cluster's.
A Secret that is not among them is a warning, and PLACEHOLDER(...) stands for its data.
Secret data that Capstan generates or reads is masked.`,
		Example: `  capstan render -f platform.yaml -f apps/
  capstan render -f platform.yaml -f podinfo.yaml --skip-components`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			result, err := o.offline.compileFiles(cmd.Context(), streams, o.files.paths)
			if err != nil {
				return err
			}
			return o.print(streams.Out, result)
		},
	}
	o.files.addTo(cmd)
	o.offline.addTo(cmd)
	o.output.addTo(cmd)
	cmd.Flags().BoolVar(&o.showSecrets, "show-secrets", false, "do not mask secret data; generated values are new on every run")
	cmd.Flags().BoolVar(&o.offline.skipComponents, "skip-components", false, "leave out what the providers install")
	return cmd
}

func (o *renderOptions) print(out io.Writer, result *offline.Result) error {
	w := bufio.NewWriter(out)
	items := []map[string]any{}
	for _, a := range result.Addons {
		objects, err := a.Objects(o.showSecrets)
		if err != nil {
			return err
		}
		for _, object := range objects {
			if o.output == outputJSON {
				items = append(items, object.Content.Object)
			} else if err := writeDocument(w, model.KeyOf(a.Addon), object); err != nil {
				return err
			}
		}
	}
	if o.output == outputJSON {
		if err := o.output.print(w, map[string]any{"apiVersion": "v1", "kind": "List", "items": items}); err != nil {
			return err
		}
	}
	return w.Flush()
}

func writeDocument(w io.Writer, addon model.Key, o model.Object) error {
	fmt.Fprintf(w, "---\n# Addon: %s\n", addon)
	if o.Source != "" {
		fmt.Fprintf(w, "# Source: %s\n", strings.Join(strings.Fields(o.Source), " "))
	}
	encoder := yaml.NewEncoder(w)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	if err := encoder.Encode(o.Content.Object); err != nil {
		return fmt.Errorf("printing %s: %w", o.Ref(), err)
	}
	return encoder.Close()
}
