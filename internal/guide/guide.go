// Package guide reads the steps out of a page of the manual, so that tests can hold the page to what it shows.
//
// A block of the language console is a session: each line that begins with "$ " is a command, and what follows is all
// that it prints, but for where three dots mark a cut. A comment on the line before a block makes it another step:
//
//	<!-- file: PATH -->     the block is the whole of this file
//	<!-- edit: PATH -->     the block is a diff of one place in this file
//	<!-- terminal: NAME --> the command goes on running, until that terminal is given another
package guide

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// Step is a File, an Edit or a Command.
type Step interface{ step() }

// File is one that the reader is told to save.
type File struct{ Path, Text string }

// Edit is a change that the reader is told to make.
type Edit struct{ Path, Old, New string }

// Command is a line for the shell.
type Command struct {
	Line, Shown string
	// Terminal is set for a command that does not end.
	Terminal string
}

func (File) step()    {}
func (Edit) step()    {}
func (Command) step() {}

var (
	block  = regexp.MustCompile("(?ms)^(?:<!-- (file|edit|terminal): (\\S+) -->\n)?```(\\w*)\n(.*?)^```$")
	prompt = regexp.MustCompile(`(?m)^\$ `)
)

// Read returns the steps of a page in order. A page with none is an error.
func Read(page string) ([]Step, error) {
	text, err := os.ReadFile(page)
	if err != nil {
		return nil, err
	}
	var steps []Step
	for _, match := range block.FindAllStringSubmatch(string(text), -1) {
		switch mark, name, language, body := match[1], match[2], match[3], match[4]; {
		case mark == "file":
			steps = append(steps, File{name, body})
		case mark == "edit":
			steps = append(steps, Edit{name, without("+", body), without("-", body)})
		case language == "console":
			for _, session := range prompt.Split(body, -1)[1:] {
				line, shown, _ := strings.Cut(session, "\n")
				steps = append(steps, Command{line, shown, name})
			}
		}
	}
	if len(steps) == 0 {
		return nil, fmt.Errorf("%s has no steps", page)
	}
	return steps, nil
}

// without returns one side of a diff, by leaving out the lines with the other's sign.
func without(sign, diff string) string {
	var side strings.Builder
	for line := range strings.Lines(diff) {
		if !strings.HasPrefix(line, sign) {
			side.WriteString(line[min(1, len(line)-1):])
		}
	}
	return side.String()
}

// Save writes the file under dir.
func (f File) Save(dir string) error {
	path := filepath.Join(dir, f.Path)
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(f.Text), 0o600)
}

// Save changes the file under dir.
func (e Edit) Save(dir string) error {
	text, err := os.ReadFile(filepath.Join(dir, e.Path))
	if err != nil {
		return err
	}
	if n := strings.Count(string(text), e.Old); n != 1 {
		return fmt.Errorf("%s has these lines %d times, and not once:\n%s", e.Path, n, e.Old)
	}
	return File{e.Path, strings.Replace(string(text), e.Old, e.New, 1)}.Save(dir)
}

var showsFailure = regexp.MustCompile(`(?m)^error: |: refused$`)

// Check returns an error unless the command printed what the page shows, and failed just if that shows a failure.
func (c Command) Check(printed string, exitCode int) error {
	pattern := ""
	for line := range strings.Lines(c.Shown) {
		if line == "...\n" {
			pattern += `(?:.*\n)*`
		} else {
			pattern += strings.ReplaceAll(regexp.QuoteMeta(line), `\.\.\.`, `.*`)
		}
	}
	wouldChange := exitCode == 1 && strings.HasPrefix(c.Line, "capstan plan ")
	failed := exitCode != 0 && !wouldChange
	if failed != showsFailure.MatchString(c.Shown) || !regexp.MustCompile("^"+pattern+"$").MatchString(printed) {
		return fmt.Errorf("`%s` exits with %d, and prints\n%s\nThe page shows\n%s", c.Line, exitCode, printed, c.Shown)
	}
	return nil
}
