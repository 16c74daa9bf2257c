// Package providers embeds the built-in providers: one folder of CUE for each, at <key in lower case>/<name>.
package providers

import (
	"embed"
	"io/fs"
)

//go:embed */*/*.cue
var files embed.FS

// FS returns the folders of the built-in providers.
func FS() fs.FS { return files }
