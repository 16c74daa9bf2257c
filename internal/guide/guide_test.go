package guide

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestRead(t *testing.T) {
	dir := t.TempDir()
	page := File{"page.md", strings.ReplaceAll(`<!-- file: a/b.yaml -->
~~~yaml
a: 1
b: 2
~~~
~~~sh
$ not run
~~~
<!-- edit: a/b.yaml -->
~~~diff
 a: 1
-b: 2
+b: 3
~~~
~~~console
$ one
$ two
costs $ 2
~~~
<!-- terminal: second -->
~~~console
$ three
~~~
`, "~~~", "```")}
	if err := page.Save(dir); err != nil {
		t.Fatal(err)
	}
	file, edit := File{"a/b.yaml", "a: 1\nb: 2\n"}, Edit{"a/b.yaml", "a: 1\nb: 2\n", "a: 1\nb: 3\n"}
	want := []Step{
		file, edit, Command{Line: "one"}, Command{Line: "two", Shown: "costs $ 2\n"},
		Command{Line: "three", Terminal: "second"},
	}
	got, err := Read(filepath.Join(dir, page.Path))
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Fatal(err, diff)
	}

	if err := file.Save(dir); err != nil {
		t.Fatal(err)
	}
	if first, second := edit.Save(dir), edit.Save(dir); first != nil || second == nil {
		t.Errorf("an edit must apply once, and got %v and then %v", first, second)
	}
	if text, _ := os.ReadFile(filepath.Join(dir, file.Path)); string(text) != edit.New {
		t.Errorf("the edit gives %q", text)
	}
}

func TestCheck(t *testing.T) {
	for _, c := range []struct {
		line, shown, printed string
		exitCode             int
		ok                   bool
	}{
		{"ls", "a\nb\n", "a\nb\n", 0, true},
		{"ls", "a\n", "a\nb\n", 0, false},
		{"ls", "", "a\n", 0, false},
		{"ls", "a.\n", "ab\n", 0, false},
		{"ls", "...\nb\n...\n", "a\na\nb\n", 0, true},
		{"ls", "took ...s\n", "took 12s\n", 0, true},
		{"ls", "took ...s\n", "took 1\n2s\n", 0, false},
		{"ls", "...\n", "a\n", 1, false},
		{"ls", "error: no\n", "error: no\n", 1, true},
		{"ls", "error: no\n", "error: no\n", 0, false},
		{"capstan plan web", "...\n", "a\n", 1, true},
		{"capstan plan web", "...\n", "a\n", 2, false},
		{"capstan plan web", "web: refused\n", "web: refused\n", 2, true},
	} {
		if err := (Command{Line: c.line, Shown: c.shown}).Check(c.printed, c.exitCode); (err == nil) != c.ok {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
