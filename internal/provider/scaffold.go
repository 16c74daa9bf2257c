package provider

import (
	"embed"
	"fmt"
	"strings"
	"text/template"

	"capstan.dev/capstan/capabilities"
)

//go:embed scaffold/*.tmpl
var scaffoldFiles embed.FS

// Scaffold returns the files of a new provider. It passes the conformance suite because it claims nothing yet.
func Scaffold(kind capabilities.Kind, name string) map[string]string {
	data := struct {
		capabilities.Kind
		Name string
	}{kind, name}
	files := map[string]string{}
	for _, t := range template.Must(template.ParseFS(scaffoldFiles, "scaffold/*.tmpl")).Templates() {
		var text strings.Builder
		if err := t.Execute(&text, data); err != nil {
			panic(fmt.Sprintf("the embedded scaffold: %v", err))
		}
		files[strings.TrimSuffix(t.Name(), ".tmpl")] = text.String()
	}
	return files
}
