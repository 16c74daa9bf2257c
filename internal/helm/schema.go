package helm

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
	"helm.sh/helm/v3/pkg/chart"
)

// schemaCache holds the compiled values.schema.json of a chart and its subcharts. Clones of a chart share a schema's
// bytes, so the first byte's address identifies it.
type schemaCache map[*byte]*jsonschema.Schema

// check validates values against the schemas of c and its subcharts. It does what Helm's own check does, but that
// one follows references to files and to the network, and quotes the values that it refuses.
func (s schemaCache) check(c *chart.Chart, values map[string]any, field string) error {
	var errs []error
	if len(c.Schema) > 0 {
		file := c.ChartFullPath() + "/values.schema.json"
		schema, err := s.compiled(c.Schema)
		if err != nil {
			return renderFailed("%s: %v", file, err)
		}
		if invalid, ok := errors.AsType[*jsonschema.ValidationError](schema.Validate(values)); ok {
			for _, v := range violations(invalid) {
				errs = append(errs, renderFailed("%s (%s)", v.message, file).At(field+v.path))
			}
		}
	}
	for _, sub := range c.Dependencies() {
		if own, ok := values[sub.Name()].(map[string]any); ok {
			errs = append(errs, s.check(sub, own, field+"."+sub.Name()))
		}
	}
	return errors.Join(errs...)
}

func (s schemaCache) compiled(text []byte) (*jsonschema.Schema, error) {
	if schema, ok := s[&text[0]]; ok {
		return schema, nil
	}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	const location = "file:///values.schema.json"
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(noReferences{})
	if err := compiler.AddResource(location, document); err != nil {
		return nil, err
	}
	schema, err := compiler.Compile(location)
	if outside, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return nil, fmt.Errorf("it refers to %s, and a schema may read no other file and no address: copy that part into it", outside.URL)
	}
	if err != nil {
		return nil, err
	}
	s[&text[0]] = schema
	return schema, nil
}

// noReferences loads nothing. As in Helm, a reference to a URN allows any value.
type noReferences struct{}

func (noReferences) Load(url string) (any, error) {
	if strings.HasPrefix(url, "urn:") {
		return true, nil
	}
	return nil, errors.ErrUnsupported
}

type violation struct{ path, message string }

// violations lists the first few of a validation's failures, in order and without the values at fault.
func violations(err *jsonschema.ValidationError) []violation {
	const most = 20
	found := leaves(err)
	slices.SortFunc(found, func(a, b violation) int { return strings.Compare(a.path+" "+a.message, b.path+" "+b.message) })
	found = slices.Compact(found)
	return found[:min(len(found), most)]
}

func leaves(err *jsonschema.ValidationError) []violation {
	path := strings.Join(slices.Concat([]string{""}, err.InstanceLocation), ".")
	var causes []violation
	for _, cause := range err.Causes {
		causes = append(causes, leaves(cause)...)
	}
	switch k := err.ErrorKind.(type) {
	case *kind.Pattern:
		return []violation{{path, fmt.Sprintf("must match %q", k.Want)}}
	case *kind.Format:
		return []violation{{path, "must be a valid " + k.Want}}
	case *kind.AdditionalProperties:
		for _, name := range k.Properties {
			causes = append(causes, violation{path + "." + name, "the chart has no such value"})
		}
	case *kind.AnyOf, *kind.OneOf:
		var choices []string
		for _, c := range causes {
			choices = append(choices, strings.TrimSpace(strings.TrimPrefix(c.path, path)+" "+c.message))
		}
		if len(choices) > 0 {
			slices.Sort(choices)
			return []violation{{path, "fits none of the allowed forms: " + strings.Join(slices.Compact(choices), "; ")}}
		}
	}
	if len(causes) > 0 {
		return causes
	}
	return []violation{{path, err.ErrorKind.LocalizedString(message.NewPrinter(language.English))}}
}
