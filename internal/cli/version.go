package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"capstan.dev/capstan/internal/version"
)

func newVersionCommand(streams Streams) *cobra.Command {
	var output outputFormat
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print this binary's version",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			info := version.Get()
			if output.structured() {
				return output.print(streams.Out, info)
			}
			build := info.Go + ", " + info.Platform
			if info.Commit != "" {
				build += fmt.Sprintf(", commit %.12s", info.Commit)
			}
			if info.Modified {
				build += " with changes"
			}
			_, err := fmt.Fprintf(streams.Out, "capstan %s (%s)\n", info.Version, build)
			return err
		},
	}
	output.addTo(cmd)
	return cmd
}
