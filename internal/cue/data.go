package cue

import (
	"bytes"
	"encoding/json"
	"fmt"

	"cuelang.org/go/cue"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

// data is a JSON object on its way into or out of the evaluator. It goes in as Go values, because the evaluator
// retains whatever it compiles from text for as long as its context lives.
type data = map[string]any

// decode reads a JSON object, keeping integers apart from other numbers. Nothing, and null, read as an empty one.
func decode(raw json.RawMessage) (data, error) {
	var d data
	if len(bytes.TrimSpace(raw)) > 0 {
		if err := kjson.Unmarshal(raw, &d); err != nil {
			return nil, fmt.Errorf("expected a JSON object: %w", err)
		}
	}
	if d == nil {
		d = data{}
	}
	return d, nil
}

// encode gives d to the evaluator, with nil as null.
func encode(ctx *cue.Context, d data) cue.Value { return ctx.Encode(d, cue.NilIsAny(false)) }

// export returns the JSON of v, or every reason that it has none.
func export(v cue.Value) (json.RawMessage, error) {
	if err := v.Validate(cue.Concrete(true)); err != nil {
		return nil, err
	}
	return v.MarshalJSON()
}

// conform checks a user's data against a schema, and returns it with the schema's defaults.
func conform(schema, given cue.Value) (json.RawMessage, []problem) {
	out, err := export(schema.Unify(given))
	if err == nil {
		return out, nil
	}
	var prefix []string
	for _, s := range schema.Path().Selectors() {
		prefix = append(prefix, s.String())
	}
	return nil, explainer{schema: schema, prefix: prefix}.explain(err)
}

// merge lays over on base, key by key, and returns the result. It changes neither. A null stays, for Helm to act on.
func merge(base, over data) data {
	merged := make(data, len(base)+len(over))
	for key, value := range base {
		merged[key] = value
	}
	for key, value := range over {
		below, bothMaps := merged[key].(data)
		if above, ok := value.(data); ok && bothMaps {
			value = merge(below, above)
		}
		merged[key] = value
	}
	return merged
}
