package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"capstan.dev/capstan/internal/kustomize"
	"capstan.dev/capstan/internal/manifest"
	"capstan.dev/capstan/internal/worker"
)

// manifestFlags are -f and -k, by which every command takes its manifests.
type manifestFlags struct {
	fileFlags
	kustomizations []string
}

// addTo is for a command that needs manifests.
func (f *manifestFlags) addTo(cmd *cobra.Command) {
	f.addOptionalTo(cmd)
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if !f.given() {
			return usageErrorf("give manifests with -f, or a Kustomization with -k")
		}
		return nil
	}
}

func (f *manifestFlags) addOptionalTo(cmd *cobra.Command) {
	f.fileFlags.addOptionalTo(cmd)
	cmd.Flags().StringArrayVarP(&f.kustomizations, "kustomize", "k", nil,
		"a folder with a kustomization.yaml, whose output is read as -f would; may be repeated")
	cobra.CheckErr(cmd.MarkFlagDirname("kustomize"))
}

func (f *manifestFlags) given() bool { return len(f.paths)+len(f.kustomizations) > 0 }

// read is manifest.Read for all that the flags name. An Addon that names no namespace gets the one given.
func (f *manifestFlags) read(ctx context.Context, streams Streams, namespace string) (*manifest.Set, error) {
	options := manifest.Options{Stdin: streams.In, Namespace: namespace}
	pool := worker.NewPool(worker.Options{})
	defer pool.Close()
	var errs []error
	for _, dir := range f.kustomizations {
		built, err := kustomize.BuildFolder(ctx, pool, dir)
		if err == nil && len(built.Objects) == 0 {
			err = fmt.Errorf("%s: the Kustomization gives no objects", dir)
		}
		if err != nil {
			errs = append(errs, err)
			continue
		}
		options.Built = append(options.Built, built)
	}
	if len(f.paths)+len(options.Built) == 0 {
		return &manifest.Set{}, errors.Join(errs...)
	}
	set, err := manifest.Read(f.paths, options)
	return set, errors.Join(append(errs, err)...)
}
