package cli

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

// outcome is what a user sees of one command line.
type outcome struct {
	code           int
	stdout, stderr string
}

// typed runs a command line as it is typed, starting with the program's name.
func typed(t *testing.T, stdin string, argv ...string) outcome {
	t.Helper()
	var stdout, stderr bytes.Buffer
	code := Run(t.Context(), argv, Streams{In: strings.NewReader(stdin), Out: &stdout, ErrOut: &stderr})
	return outcome{code, stdout.String(), stderr.String()}
}

func TestHelpUsesTheNameThatWasTyped(t *testing.T) {
	for program, want := range map[string]string{
		"/usr/bin/capstan":         "capstan completion bash",
		"/usr/bin/kubectl-capstan": "kubectl capstan completion bash",
		"kubectl-capstan.exe":      "kubectl capstan completion bash",
	} {
		if got := typed(t, "", program, "completion", "bash", "--help"); !strings.Contains(got.stdout, "Usage:\n  "+want) {
			t.Errorf("%s: help lacks %q:\n%s%s", program, want, got.stdout, got.stderr)
		}
	}
}

func TestKubectlCompletesThePlugin(t *testing.T) {
	if got := typed(t, "", "kubectl_complete-capstan", "completion", "z"); !strings.HasPrefix(got.stdout, "zsh\t") {
		t.Errorf("completions = %q", got.stdout)
	}
}

func TestReport(t *testing.T) {
	a, b := errors.New("a"), errors.New("b")
	tests := []struct {
		name        string
		annotations map[string]string
		err         error
		code        int
		stderr      string
	}{
		{"success", nil, nil, 0, ""},
		{"failure", nil, a, 1, "error: a\n"},
		{"joined failures get a line each", nil, errors.Join(a, errors.Join(b)), 1, "error: a\nerror: b\n"},
		{"two wrapped failures stay one sentence", nil, fmt.Errorf("%w, then %w", a, b), 1, "error: a, then b\n"},
		{"a comparison's failure", compares(), a, 2, "error: a\n"},
		{"a comparison's usage error", compares(), usageErrorf("a"), 2, "error: a\nSee 'plan --help'.\n"},
		{"a difference is no failure", compares(), &exitError{code: exitChanges}, 1, ""},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			var stderr bytes.Buffer
			code := report(&stderr, &cobra.Command{Use: "plan", Annotations: tt.annotations}, tt.err)
			if code != tt.code || stderr.String() != tt.stderr {
				t.Errorf("got %d %q, want %d %q", code, stderr.String(), tt.code, tt.stderr)
			}
		})
	}
}
