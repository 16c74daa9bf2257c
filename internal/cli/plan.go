package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/cli/planner"
	"capstan.dev/capstan/internal/cli/preview"
	"capstan.dev/capstan/internal/manifest"
	"capstan.dev/capstan/internal/platform"
	"capstan.dev/capstan/internal/worker"
)

// engineFlags are those of a command that runs the operator's engine against a cluster.
type engineFlags struct {
	cluster  clusterFlags
	sources  sourceFlags
	images   imageFlags
	operator operatorFlags
}

func (f *engineFlags) addTo(cmd *cobra.Command) {
	f.cluster.addTo(cmd)
	f.sources.addTo(cmd)
	f.images.addTo(cmd)
	f.operator.addTo(cmd)
}

type planOptions struct {
	engineFlags
	files  manifestFlags
	output outputFormat
	delete bool
	style  preview.Style
}

func newPlanCommand(streams Streams) *cobra.Command {
	o := &planOptions{}
	cmd := &cobra.Command{
		Use:   "plan (-f FILE | ADDON... | KIND...)",
		Short: "Show what applying or deleting would change in the cluster",
		Long: `Show what applying manifests would change in the cluster, object by object, with the rule that decides each.
It takes the steps that the operator takes before its first write, and writes nothing. Secrets are masked.

For a capability, or the definition of a provider in use, it shows the components that come and go, what changes for
each Addon, which workloads restart, what is unsupported and what stays behind. For a SourcePolicy, it shows the
Addons whose charts would be refused. Where a capability judges pods, it lists the workloads that it objects to.

The image registry, the pull Secret, the allowed sources, a mirror in a registry and the default for the first deploy
are the operator's, unless a flag gives them.

A namespace's admin can plan its own Addons. That goes by their Helm releases, and dry-runs no integration object.

Exits 0 if nothing would change, 1 if something would, and 2 for a refusal or an error.`,
		Example: `  capstan plan -f web.yaml
  capstan plan -f monitoring.yaml
  capstan plan --delete web -n shop
  capstan plan --delete Monitoring`,
		Annotations:       compares(),
		ValidArgsFunction: o.cluster.completeAddons,
		RunE: func(cmd *cobra.Command, names []string) error {
			if len(names) == 0 && !o.files.given() {
				return usageErrorf("give manifests with -f, or the names of Addons or of capabilities' kinds")
			}
			if i := slices.IndexFunc(names, namesFile); i >= 0 {
				return filesByFlag(cmd, names[i:i+1])
			}
			o.style.Colour = colourful(streams.Out)
			return o.run(cmd.Context(), streams, names)
		},
	}
	o.addTo(cmd)
	o.files.addOptionalTo(cmd)
	o.output.addTo(cmd)
	cmd.Flags().BoolVar(&o.delete, "delete", false, "show what deleting the Addons or capabilities would delete and keep")
	cmd.Flags().BoolVar(&o.style.Diffs, "diff", true, "show how each object would change")
	cmd.Flags().BoolVar(&o.style.Unchanged, "all", false, "list unchanged objects too")
	return cmd
}

// namesFile reports whether an argument is a path, or a manifest in the working folder, rather than an Addon's name.
func namesFile(arg string) bool {
	_, err := os.Stat(arg)
	looksLikeManifest := arg == "." || slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(arg))
	isLocalManifest := err == nil && looksLikeManifest
	return isLocalManifest || strings.Contains(arg, "/")
}

func (o *planOptions) run(ctx context.Context, streams Streams, names []string) error {
	c, err := o.cluster.connect()
	if err != nil {
		return err
	}
	set := &manifest.Set{}
	if o.files.given() {
		if set, err = o.files.read(ctx, streams, c.namespace); err != nil {
			return err
		}
	}
	named, err := findNamed(ctx, c, names, set)
	if err != nil {
		return err
	}
	pool := worker.NewPool(worker.Options{})
	defer pool.Close()
	p, err := planner.New(ctx, c.operate(pool), o.settings(), set)
	if err != nil {
		return err
	}

	if p.Tenant {
		fmt.Fprintf(streams.ErrOut, "warning: %s\n", planner.TenantWarning)
	}

	report, err := p.PlanAll(ctx, set, named, o.delete)
	if err != nil {
		return err
	}
	return o.print(streams, report)
}

// findNamed returns the Addons that names stand for. It adds the live capability of each kind among them to set.
func findNamed(ctx context.Context, c *connection, names []string, set *manifest.Set) ([]*v1alpha1.Addon, error) {
	var addons []*v1alpha1.Addon
	for _, name := range names {
		addon, kind, err := c.addonOrKind(ctx, name)
		if err != nil {
			return nil, err
		}
		if addon != nil {
			addons = append(addons, addon)
			continue
		}
		switch live, err := platform.ReadCapability(ctx, c.typed, kind); {
		case err != nil:
			return nil, err
		case live == nil:
			return nil, fmt.Errorf("the cluster declares no %s; to plan one, give its manifest with -f", kind.Kind)
		case preview.DocumentOf(kind, set) == nil:
			set.Capabilities = append(set.Capabilities, manifest.Capability{Capability: live})
		}
	}
	return addons, nil
}

func (o *planOptions) print(streams Streams, report planner.Report) error {
	type section interface {
		Refused() bool
		Changes() bool
		Text(style preview.Style) string
	}
	var sections []section
	for _, policy := range report.SourcePolicies {
		sections = append(sections, policy)
	}
	for _, c := range report.Capabilities {
		sections = append(sections, c)
	}
	for _, a := range report.Addons {
		sections = append(sections, a)
	}
	code := exitOK
	for i, a := range sections {
		if a.Refused() {
			code = exitTrouble
		} else if a.Changes() {
			code = max(code, exitChanges)
		}
		if !o.output.structured() {
			if i > 0 {
				fmt.Fprintln(streams.Out)
			}
			fmt.Fprint(streams.Out, a.Text(o.style))
		}
	}
	if o.output.structured() {
		if err := o.output.print(streams.Out, report); err != nil {
			return err
		}
	}
	if code == exitOK {
		return nil
	}
	return &exitError{code: code}
}

// settings are what the flags say of the operator's.
func (f *engineFlags) settings() planner.Settings {
	return planner.Settings{Namespace: f.operator.namespace, Images: f.images.policy, Sources: f.sources.localOptions()}
}
