package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/cli/access"
	"capstan.dev/capstan/internal/cli/offline"
	"capstan.dev/capstan/internal/cli/planner"
	"capstan.dev/capstan/internal/cue"
	"capstan.dev/capstan/internal/manifest"
	"capstan.dev/capstan/internal/phrase"
	"capstan.dev/capstan/internal/provider"
	"capstan.dev/capstan/internal/worker"
)

type accessOptions struct {
	files         manifestFlags
	cluster       clusterFlags
	offline       offlineFlags
	output        accessFormat
	allNamespaces bool
}

// accessFormat is an outputFormat that can be a diagram too.
type accessFormat struct{ outputFormat }

const outputMermaid outputFormat = "mermaid"

func (f *accessFormat) Set(s string) error {
	if outputFormat(s) == outputMermaid {
		f.outputFormat = outputMermaid
	} else if f.outputFormat.Set(s) != nil {
		return errors.New("use json, yaml or mermaid")
	}
	return nil
}

func newAccessCommand(streams Streams) *cobra.Command {
	var o accessOptions
	cmd := &cobra.Command{
		Use:   "access [ADDON...]",
		Short: "Show who may reach what, and the field that allows it",
		Long: `Show how each Addon is protected, who may reach it and what it may reach, and the field that allows each path.

With -f it reads files and needs no cluster. Otherwise it reads the operator's records or, for a user who may not,
compiles the specs of the Addons that the user may read. It knows of the policies that Capstan makes, and of no others.
It fails, after printing the rest, if the paths of an Addon cannot be worked out.`,
		Example: `  capstan access -A
  capstan access backend -n orders -o json
  capstan access -f platform.yaml -f apps/ --skip-components -o mermaid`,
		ValidArgsFunction: o.cluster.completeAddons,
		RunE: func(cmd *cobra.Command, names []string) error {
			return o.run(cmd.Context(), streams, names)
		},
	}
	o.files.addOptionalTo(cmd)
	o.cluster.addTo(cmd)
	o.offline.addWithoutNamespaceTo(cmd)
	cmd.Flags().BoolVar(&o.offline.skipComponents, "skip-components", false,
		"with -f, do not fetch the providers' charts, and show their pods by their labels")
	cmd.Flags().BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "show the Addons of every namespace")
	cmd.Flags().VarP(&o.output, "output", "o", "output format: json, yaml, or mermaid for a diagram")
	formats := []string{string(outputJSON), string(outputYAML), string(outputMermaid)}
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("output",
		cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp)))
	return cmd
}

func (o *accessOptions) run(ctx context.Context, streams Streams, names []string) error {
	read, namespace := o.readFiles, *o.cluster.Namespace
	if !o.files.given() {
		var err error
		if namespace, err = o.cluster.namespace(); err != nil {
			return err
		}
		read = o.readCluster
	}
	if o.allNamespaces {
		namespace = ""
	}
	apps, err := read(ctx, streams)
	if err != nil {
		return err
	}
	report, err := selectAccess(access.Analyse(apps), namespace, names)
	if err != nil {
		return err
	}
	if err := o.print(streams, report); err != nil {
		return err
	}
	var unknown []string
	for _, addon := range report.Addons {
		if addon.Unknown != "" {
			unknown = append(unknown, addon.Addon)
		}
	}
	if len(unknown) > 0 {
		return fmt.Errorf("the paths of %s are not known; capstan status says what is wrong", phrase.List(unknown, 10))
	}
	return nil
}

// selectAccess narrows a report to the Addons that are declared in a namespace or run there, and that have the names.
func selectAccess(report access.Report, namespace string, names []string) (access.Report, error) {
	var known []string
	report = report.Only(func(addon access.Posture) bool {
		key := addon.Key()
		if namespace != "" && namespace != key.Namespace && namespace != addon.Namespace {
			return false
		}
		known = append(known, key.Name)
		return len(names) == 0 || slices.Contains(names, key.Name)
	})
	for _, name := range names {
		if !slices.Contains(known, name) {
			return report, fmt.Errorf("there is no Addon %q to show%s", name, phrase.Hint(name, known))
		}
	}
	return report, nil
}

func (o *accessOptions) print(streams Streams, report access.Report) error {
	switch {
	case o.output.outputFormat == outputMermaid:
		_, err := io.WriteString(streams.Out, report.Mermaid())
		return err
	case o.output.structured():
		return o.output.print(streams.Out, report)
	case len(report.Addons) == 0:
		fmt.Fprintln(streams.ErrOut, "No Addon was found. Use -n for another namespace, or -A for all.")
	}
	for i, table := range report.Tables() {
		if i > 0 {
			fmt.Fprintln(streams.Out)
		}
		if err := printTable(streams.Out, table.Header, table.Rows); err != nil {
			return err
		}
	}
	return nil
}

func (o *accessOptions) readFiles(ctx context.Context, streams Streams) ([]*access.App, error) {
	o.offline.cluster.Namespace = cmp.Or(*o.cluster.Namespace, "default")
	set, err := o.files.read(ctx, streams, o.offline.cluster.Namespace)
	if err != nil {
		return nil, err
	}
	opts, err := o.offline.options()
	if err != nil {
		return nil, err
	}
	defer opts.Pool.Close()
	result, err := offline.Compile(ctx, set, opts)
	if err != nil {
		return nil, err
	}
	providers := provider.NewRuntime(cue.New(opts.Pool))
	return access.ReadAll(ctx, result.Addons, func(a *offline.Compiled) *access.App {
		return access.Read(ctx, providers,
			access.Source{Addon: a.Addon, Bundle: a.Bundle, Platform: result.Platform, Cluster: result.Cluster})
	})
}

func (o *accessOptions) readCluster(ctx context.Context, streams Streams) ([]*access.App, error) {
	c, err := o.cluster.connect()
	if err != nil {
		return nil, err
	}
	pool := worker.NewPool(worker.Options{})
	defer pool.Close()
	flags := engineFlags{sources: o.offline.sources, images: o.offline.images, operator: o.offline.operator}
	p, err := planner.New(ctx, c.operate(pool), flags.settings(), &manifest.Set{})
	if err != nil {
		return nil, err
	}
	addons, err := c.addons(ctx, "")
	if apierrors.IsForbidden(err) {
		addons, err = c.addons(ctx, c.namespace)
	}
	if err != nil {
		return nil, err
	}
	if p.Tenant {
		fmt.Fprintf(streams.ErrOut, "warning: %s\n", planner.TenantAccessWarning)
	}
	return access.ReadAll(ctx, addons, func(addon *v1alpha1.Addon) *access.App { return p.Access(ctx, addon) })
}
