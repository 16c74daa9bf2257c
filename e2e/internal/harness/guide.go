package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"capstan.dev/capstan/e2e/internal/process"
	"capstan.dev/capstan/internal/guide"
)

// looks matches the commands that change nothing in the cluster. They are repeated until they print what the page
// shows, as a reader would repeat one that came too soon.
var looks = regexp.MustCompile(`^(curl|sh login\.sh|capstan (status|history)|kubectl (get|explain))\b`)

// Follow does what a page of docs/ says, in an empty folder and as the cluster's admin. Package guide says how the page
// is read. The shell has capstan and kubectl, and runs profile before each command.
func (e *Env) Follow(page, profile string) {
	GinkgoHelper()
	steps, err := guide.Read(Root("docs", page))
	must(err)
	dir, bin := e.TempDir(), e.TempDir()
	must(os.Symlink(Binary(), filepath.Join(bin, "capstan")))
	must(os.Symlink(e.KubectlProgram(), filepath.Join(bin, "kubectl")))
	shell := func(line string) *exec.Cmd {
		cmd := e.Command("sh", "-c", "PATH="+bin+":$PATH; exec 2>&1\n"+profile+"\n"+line)
		cmd.Dir = dir
		return cmd
	}

	terminals := map[string]*process.Process{}
	for _, step := range steps {
		switch step := step.(type) {
		case guide.File:
			must(step.Save(dir))
		case guide.Edit:
			must(step.Save(dir))
		case guide.Command:
			By(step.Line)
			if step.Terminal == "" {
				runToEnd(step, shell)
				continue
			}
			if running := terminals[step.Terminal]; running != nil {
				running.Kill()
			}
			running, err := process.Start(shell(step.Line), filepath.Join(e.TempDir(), "log"))
			must(err)
			DeferCleanup(running.Kill)
			terminals[step.Terminal] = running
			Eventually(func() error { return step.Check(running.Log(), 0) }).Should(Succeed())
		}
	}
}

func runToEnd(command guide.Command, shell func(line string) *exec.Cmd) {
	GinkgoHelper()
	var got Result
	run := func() error {
		got = Exec(shell(command.Line))
		return command.Check(got.Stdout, got.Code)
	}
	if looks.MatchString(command.Line) {
		Eventually(run).Should(Succeed())
	} else {
		must(run())
	}
	GinkgoWriter.Print(got.Stdout)
}
