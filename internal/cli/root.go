// Package cli is the capstan command. Each subcommand has a file and a constructor of its own, and keeps its flags
// in a value that the constructor makes, so that one process can run any number of command lines.
package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"capstan.dev/capstan/internal/version"
)

// Streams are a command's input and outputs. Data goes to Out; progress, warnings and errors go to ErrOut.
type Streams = genericiooptions.IOStreams

// The groups that help sorts commands into.
const (
	groupAuthor  = "author"
	groupDeploy  = "deploy"
	groupOperate = "operate"
)

// addCommands registers every subcommand, in the order in which help lists them.
func addCommands(root *cobra.Command, streams Streams) {
	add := func(group string, build func(Streams) *cobra.Command) {
		cmd := build(streams)
		cmd.GroupID = group
		root.AddCommand(cmd)
	}

	// Commands that need no cluster: groupAuthor.
	add(groupAuthor, newInitCommand)
	add(groupAuthor, newValidateCommand)
	add(groupAuthor, newRenderCommand)
	add(groupAuthor, newDiffCommand)
	add(groupAuthor, newImportCommand)
	add(groupAuthor, newProviderCommand)
	add(groupAuthor, newCapabilityCommand)

	// Commands that set up or change a cluster: groupDeploy.
	add(groupDeploy, newPlanCommand)
	add(groupDeploy, newInstallCommand)
	add(groupDeploy, newImageCommand)
	add(groupDeploy, newManifestsCommand)
	add(groupDeploy, newOperatorCommand)
	add(groupDeploy, newMirrorCommand)

	// Commands for day two: groupOperate.
	add(groupOperate, newStatusCommand)
	add(groupOperate, newUICommand)
	add(groupOperate, newHistoryCommand)
	add(groupOperate, newValuesCommand)
	add(groupOperate, newAccessCommand)
	add(groupOperate, newReconcileCommand)
	add(groupOperate, newRollbackCommand)
	add(groupOperate, newTestCommand)
	add(groupOperate, newRotateCommand)
	add(groupOperate, newSuspendCommand)
	add(groupOperate, newResumeCommand)

	// Commands outside the groups: "".
	add("", newVersionCommand)
}

// Main runs the process's command line and returns its exit code. The first interrupt cancels the command's
// context, and a second one ends the process.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)
	return Run(ctx, os.Args, Streams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr})
}

// Run runs one command line, whose first word is the program, and returns its exit code.
func Run(ctx context.Context, argv []string, streams Streams) int {
	root := newRootCommand(streams)
	args := append([]string{}, argv[1:]...) // Never nil, for which cobra would read os.Args.
	switch strings.TrimSuffix(filepath.Base(argv[0]), ".exe") {
	case "kubectl_complete-capstan":
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	case "kubectl-capstan":
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl capstan"}
	}
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if len(args) > 0 && doneOtherwise[args[0]] != "" {
		err = fmt.Errorf("there is no command %q; %s", args[0], doneOtherwise[args[0]])
	}
	return report(streams.ErrOut, cmd, err)
}

// doneOtherwise has commands that people expect, and what to do in their place.
var doneOtherwise = map[string]string{
	"apply":  "use kubectl apply, or capstan install to check the files first and wait for them",
	"delete": "see what would go with capstan plan --delete, and then use kubectl delete",
	"uninstall": "remove an app with kubectl delete addon, and Capstan itself as \"Removing Capstan\" in " +
		"docs/runbook.md says",
}

func init() { cobra.EnableCommandSorting = false }

func newRootCommand(streams Streams) *cobra.Command {
	root := &cobra.Command{
		Use:   "capstan",
		Short: "Deploy unmodified Helm charts and wire them to a platform",
		Long: `A platform team declares capabilities, such as a mesh or monitoring, and picks a provider for each.
An app team writes an Addon: a Helm chart, and what the app needs from the platform.
Capstan installs both and wires them together.`,
		Version:       version.Get().Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(streams.In)
	root.SetOut(streams.Out)
	root.SetErr(streams.ErrOut)
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return &usageError{err} })
	root.AddGroup(
		&cobra.Group{ID: groupAuthor, Title: "Write and check, with no cluster:"},
		&cobra.Group{ID: groupDeploy, Title: "Deploy:"},
		&cobra.Group{ID: groupOperate, Title: "Operate:"},
	)
	addCommands(root, streams)
	return root
}
