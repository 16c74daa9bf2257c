package cli

import (
	"os"
	"strings"
	"testing"

	"capstan.dev/capstan/internal/guide"
)

// A guide's commands run in a copy of examples/. A file that it shows must equal the example, or else is added.
func TestGuidesAreTrue(t *testing.T) {
	for _, page := range []string{"addons.md", "manifests.md", "packages.md"} {
		t.Run(page, func(t *testing.T) {
			steps, err := guide.Read("../../docs/" + page)
			if err != nil {
				t.Fatal(err)
			}
			dir := t.TempDir()
			if err := os.CopyFS(dir, os.DirFS(examplesDir)); err != nil {
				t.Fatal(err)
			}
			t.Chdir(dir)
			for _, step := range steps {
				if err := follow(t, step); err != nil {
					t.Error(err)
				}
			}
		})
	}
}

func follow(t *testing.T, step guide.Step) error {
	t.Helper()
	switch step := step.(type) {
	case guide.File:
		if example, err := os.ReadFile(step.Path); err == nil && string(example) != step.Text {
			t.Errorf("the guide's %s differs from the example", step.Path)
		}
		return step.Save(".")
	case guide.Edit:
		return step.Save(".")
	case guide.Command:
		got := typed(t, "", strings.Fields(step.Line)...)
		return step.Check(got.stderr+got.stdout, got.code)
	}
	return nil
}
