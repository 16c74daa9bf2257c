package harness

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	. "github.com/onsi/ginkgo/v2"
)

// Chart is a Helm chart in memory. Its methods return a changed copy, so one chart can be the base of many.
type Chart struct {
	Name, Version string

	files map[string]string
}

// NewChart returns a chart with no templates.
func NewChart(name, version string) *Chart {
	return &Chart{Name: name, Version: version, files: map[string]string{}}
}

// AppChart returns a chart of four objects, each named after the release: a ServiceAccount, a ConfigMap that holds
// the value `message`, a Service with the port `http` (80 to 8080), and a Deployment with the values `replicas` (1),
// `image` and `podAnnotations`, whose pods have the label `app`.
func AppChart(version string) *Chart {
	return NewChart("app", version).
		Values("{message: hello, replicas: 1, image: example.com/app:1, podAnnotations: {}}").
		Template("serviceaccount", `
			apiVersion: v1
			kind: ServiceAccount
			metadata:
			  name: {{ .Release.Name }}
		`).
		Template("configmap", `
			apiVersion: v1
			kind: ConfigMap
			metadata:
			  name: {{ .Release.Name }}
			data:
			  message: {{ quote .Values.message }}
		`).
		Template("service", `
			apiVersion: v1
			kind: Service
			metadata:
			  name: {{ .Release.Name }}
			  labels:
			    app: {{ .Release.Name }}
			spec:
			  selector:
			    app: {{ .Release.Name }}
			  ports:
			  - {name: http, port: 80, targetPort: http}
		`).
		Template("deployment", `
			apiVersion: apps/v1
			kind: Deployment
			metadata:
			  name: {{ .Release.Name }}
			spec:
			  replicas: {{ .Values.replicas }}
			  selector:
			    matchLabels:
			      app: {{ .Release.Name }}
			  template:
			    metadata:
			      labels:
			        app: {{ .Release.Name }}
			      {{- with .Values.podAnnotations }}
			      annotations: {{ toJson . }}
			      {{- end }}
			    spec:
			      serviceAccountName: {{ .Release.Name }}
			      containers:
			      - name: app
			        image: {{ quote .Values.image }}
			        ports:
			        - {name: http, containerPort: 8080}
		`)
}

// LoadChart reads the files of a chart folder. name and version must be those in its Chart.yaml.
func LoadChart(name, version string, folder fs.FS) *Chart {
	GinkgoHelper()
	c := NewChart(name, version)
	must(fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(folder, name)
		c.files[name] = string(data)
		return err
	}))
	return c
}

// At returns the chart at another version.
func (c *Chart) At(version string) *Chart {
	return &Chart{Name: c.Name, Version: version, files: maps.Clone(c.files)}
}

// File sets a file, such as "capstan.yaml" or "crds/widget.yaml". Content that starts with a line break may be
// indented as Go source is. A "Chart.yaml" replaces the one that is otherwise made from Name and Version.
func (c *Chart) File(name, content string) *Chart {
	c = c.At(c.Version)
	c.files[name] = dedent(content)
	return c
}

// Template sets templates/<name>.yaml.
func (c *Chart) Template(name, content string) *Chart { return c.File(templatePath(name), content) }

// Values sets values.yaml.
func (c *Chart) Values(content string) *Chart { return c.File("values.yaml", content) }

// Without removes templates, by the names that Template takes, or files, by their paths.
func (c *Chart) Without(names ...string) *Chart {
	c = c.At(c.Version)
	for _, name := range names {
		delete(c.files, name)
		delete(c.files, templatePath(name))
	}
	return c
}

// Subchart puts sub under charts/.
func (c *Chart) Subchart(sub *Chart) *Chart {
	c = c.At(c.Version)
	for name, content := range sub.all() {
		c.files[path.Join("charts", sub.Name, name)] = content
	}
	return c
}

// HookJob adds a Job, and a template, of this name that runs on events such as "pre-install,pre-upgrade".
// behaviour is "", sandbox.PodFails or sandbox.PodHangs, or a template that gives one of them.
func (c *Chart) HookJob(name, events, behaviour string) *Chart {
	return c.Template(name, fmt.Sprintf(`
		apiVersion: batch/v1
		kind: Job
		metadata:
		  name: %s
		  annotations:
		    helm.sh/hook: %q
		spec:
		  backoffLimit: 0
		  template:
		    metadata:
		      annotations:
		        sandbox.capstan.dev/pod: "%s"
		    spec:
		      restartPolicy: Never
		      containers:
		      - {name: hook, image: example.com/hook:1}
	`, name, events, behaviour))
}

// Archive returns the chart as `helm package` would. Equal charts give equal bytes.
func (c *Chart) Archive() []byte {
	GinkgoHelper()
	var archive bytes.Buffer
	compressed := gzip.NewWriter(&archive)
	entries := tar.NewWriter(compressed)
	files := c.all()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		must(entries.WriteHeader(&tar.Header{Name: c.Name + "/" + name, Mode: 0o644, Size: int64(len(files[name]))}))
		_, err := entries.Write([]byte(files[name]))
		must(err)
	}
	must(entries.Close())
	must(compressed.Close())
	return archive.Bytes()
}

// Save writes <name>-<version>.tgz into dir, as a mirror holds it, and returns its path.
func (c *Chart) Save(dir string) string {
	GinkgoHelper()
	return WriteFile(dir, c.Name+"-"+c.Version+".tgz", string(c.Archive()))
}

// Unpack writes the chart's folder into dir, and returns its path.
func (c *Chart) Unpack(dir string) string {
	GinkgoHelper()
	dir = filepath.Join(dir, c.Name)
	for name, content := range c.all() {
		WriteFile(dir, name, content)
	}
	return dir
}

// WriteFile writes a file, and any folders above it, under dir, and returns its path. Content that starts with a
// line break may be indented as Go source is.
func WriteFile(dir, name, content string) string {
	GinkgoHelper()
	file := filepath.Join(dir, name)
	must(os.MkdirAll(filepath.Dir(file), 0o750))
	must(os.WriteFile(file, []byte(dedent(content)), 0o600))
	return file
}

func (c *Chart) all() map[string]string {
	files := map[string]string{"Chart.yaml": fmt.Sprintf("apiVersion: v2\nname: %s\nversion: %q\n", c.Name, c.Version)}
	maps.Copy(files, c.files)
	return files
}

func templatePath(name string) string { return "templates/" + name + ".yaml" }
