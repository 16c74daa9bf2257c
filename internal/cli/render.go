package cli

import (
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/cli/offline"
	"capstan.dev/capstan/internal/fault"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/object"
)

type renderOptions struct {
	files       manifestFlags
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
  capstan render -f platform.yaml -f app.yaml --skip-components`,
		Args: filesByFlag,
		RunE: func(cmd *cobra.Command, _ []string) error {
			// Nearly all that this allocates lives until it is printed, so collecting early only costs time.
			defer debug.SetGCPercent(debug.SetGCPercent(400))
			result, err := o.offline.compileFiles(cmd.Context(), streams, o.files)
			if slices.ContainsFunc(fault.All(err), lacksCapability) {
				err = errors.Join(err, errors.New("the platform is what the files declare, so add its capabilities with -f"))
			}
			if err != nil {
				return err
			}
			return o.print(streams.Out, result)
		},
	}
	o.files.addTo(cmd)
	o.offline.addTo(cmd)
	o.output.addTo(cmd)
	cmd.Flags().BoolVar(&o.showSecrets, "show-secrets", false,
		"do not mask secret data; generated values are new on every run")
	cmd.Flags().BoolVar(&o.offline.skipComponents, "skip-components", false, "leave out what the providers install")
	return cmd
}

func (o *renderOptions) print(w io.Writer, result *offline.Result) error {
	var stream []byte
	items := []map[string]any{}
	for _, a := range result.Addons {
		objects, err := a.Objects(o.showSecrets)
		if err != nil {
			return err
		}
		for _, each := range objects {
			if o.output == outputJSON {
				items = append(items, each.Content.Object)
			} else {
				stream = appendDocument(stream, model.KeyOf(a.Addon), each)
			}
		}
	}
	if o.output == outputJSON {
		return o.output.print(w, map[string]any{"apiVersion": "v1", "kind": "List", "items": items})
	}
	_, err := w.Write(stream)
	return err
}

func appendDocument(stream []byte, addon model.Key, o model.Object) []byte {
	stream = fmt.Appendf(stream, "---\n# Addon: %s\n", addon)
	if o.Source != "" {
		stream = fmt.Appendf(stream, "# Source: %s\n", strings.Join(strings.Fields(o.Source), " "))
	}
	return object.AppendYAML(stream, o.Content.Object)
}

func lacksCapability(e *fault.Error) bool { return e.Reason == v1alpha1.ReasonWaitingForCapability }
