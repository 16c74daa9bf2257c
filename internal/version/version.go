// Package version says which Capstan this is.
package version

import (
	"runtime"
	"runtime/debug"
)

// Release is the version of this source. It lives here, and not in a linker flag, so that every way of building
// gives it. A test holds the chart and the image's tag to it.
const Release = "v0.2.0"

// Info describes the running binary.
type Info struct {
	Version string `json:"version"`
	// Commit is empty unless the binary was built in a git checkout. Modified says that it had uncommitted changes.
	Commit   string `json:"commit,omitempty"`
	Modified bool   `json:"modified,omitempty"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

// Get describes the running binary.
func Get() Info {
	info := Info{Version: Release, Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range build.Settings {
			switch setting.Key {
			case "vcs.revision":
				info.Commit = setting.Value
			case "vcs.modified":
				info.Modified = setting.Value == "true"
			}
		}
	}
	return info
}
