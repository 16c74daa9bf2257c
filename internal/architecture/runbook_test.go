package architecture_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestTheRunbookHasARowForEveryReasonAndMetric(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(root, "docs", "runbook.md"))
	if err != nil {
		t.Fatal(err)
	}
	declaration := regexp.MustCompile(`\bReason\w+ +Reason = "(\w+)"|Name: +"(capstan_\w+)"`)
	declared := map[string]bool{}
	for _, s := range product(t) {
		for _, m := range declaration.FindAllStringSubmatch(s.text, -1) {
			name := m[1] + m[2]
			if declared[name] = true; !strings.Contains(string(page), "\n| `"+name+"` |") {
				t.Errorf("docs/runbook.md has no row for %s, of %s", name, s.path)
			}
		}
	}
	for _, row := range regexp.MustCompile("(?m)^\\| `(\\w+)` \\|").FindAllStringSubmatch(string(page), -1) {
		if !declared[row[1]] {
			t.Errorf("docs/runbook.md has a row for %s, which is no reason or metric", row[1])
		}
	}
}
