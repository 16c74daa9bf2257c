package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
)

// Exit codes. A command that compares gives exitChanges its own meaning, and fails with exitTrouble.
const (
	exitOK      = 0
	exitFailed  = 1
	exitChanges = 1
	exitTrouble = 2
)

// exitError ends the program with a code. It prints err, or nothing if that is nil.
type exitError struct {
	code int
	err  error
}

func (e *exitError) Error() string {
	if e.err == nil {
		return fmt.Sprintf("exit code %d", e.code)
	}
	return e.err.Error()
}

func (e *exitError) Unwrap() error { return e.err }

// usageError is a mistake in the command line. It is printed with a pointer to the command's help.
type usageError struct{ error }

func usageErrorf(format string, args ...any) error { return &usageError{fmt.Errorf(format, args...)} }

const annotationCompares = "capstan.dev/compares"

// compares is the Annotations of a command that exits as diff does: every failure, a mistyped flag included,
// gives exitTrouble, so that a script never takes one for a difference.
func compares() map[string]string { return map[string]string{annotationCompares: "true"} }

// report prints the error that cmd ended with, and returns the exit code.
func report(w io.Writer, cmd *cobra.Command, err error) int {
	if err == nil {
		return exitOK
	}
	code := exitFailed
	if cmd.Annotations[annotationCompares] != "" {
		code = exitTrouble
	}
	if exit, ok := errors.AsType[*exitError](err); ok {
		if exit.err == nil {
			return exit.code
		}
		code = exit.code
	}
	for _, each := range split(err) {
		fmt.Fprintf(w, "error: %v\n", each)
	}
	if _, ok := errors.AsType[*usageError](err); ok {
		fmt.Fprintf(w, "See '%s --help'.\n", cmd.CommandPath())
	}
	return code
}

// split undoes errors.Join.
func split(err error) []error {
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok || !isPlainJoin(err, joined.Unwrap()) {
		return []error{err}
	}
	var all []error
	for _, each := range joined.Unwrap() {
		all = append(all, split(each)...)
	}
	return all
}

// isPlainJoin tells errors.Join from fmt.Errorf with several %w, whose own words must not be lost.
func isPlainJoin(err error, parts []error) bool {
	return len(parts) > 0 && err.Error() == errors.Join(parts...).Error()
}
