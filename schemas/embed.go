// Package schemas embeds Capstan's schemas: the provider contract and the written constraints, in CUE, and what is
// generated from apis/.
package schemas

import (
	"embed"
	"io/fs"
)

//go:embed *.cue
var files embed.FS

// Contract returns the files of the provider contract, by name.
func Contract() map[string]string { return read("provider*.cue") }

// read returns the embedded files that match pattern. They are part of the binary, so reading cannot fail.
func read(pattern string) map[string]string {
	names, _ := fs.Glob(files, pattern)
	texts := make(map[string]string, len(names))
	for _, name := range names {
		text, _ := files.ReadFile(name)
		texts[name] = string(text)
	}
	return texts
}
