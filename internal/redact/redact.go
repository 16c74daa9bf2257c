// Package redact keeps an Addon's secrets out of text that people see: API servers quote the values that they refuse,
// and charts put secret values into objects that are no Secrets.
package redact

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"capstan.dev/capstan/internal/fields"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/object"
)

// Mask stands for a secret.
const Mask = "***"

// shortest is the length below which a value is too common to hunt for in text.
const shortest = 6

// Redactor knows the secrets of some Bundles. It looks for them only when it is first used.
type Redactor struct {
	replacer func() *strings.Replacer
}

// New returns a Redactor for the given Bundles, any of which may be nil.
func New(bundles ...*model.Bundle) *Redactor {
	return &Redactor{replacer: sync.OnceValue(func() *strings.Replacer {
		var found secrets
		for _, b := range bundles {
			if b != nil {
				found.addBundle(b)
			}
		}
		// Longest first, so that a secret that contains another is masked whole.
		slices.SortFunc(found, func(a, b string) int { return cmp.Or(cmp.Compare(len(b), len(a)), cmp.Compare(a, b)) })
		var pairs []string
		for _, secret := range slices.Compact(found) {
			pairs = append(pairs, secret, Mask)
		}
		return strings.NewReplacer(pairs...)
	})}
}

// Text returns text with every known secret masked.
func (r *Redactor) Text(text string) string { return r.replacer().Replace(text) }

type secrets []string

func (s *secrets) addBundle(b *model.Bundle) {
	objects := make([]model.Object, 0, len(b.Secrets))
	for _, item := range b.Items() {
		objects = append(objects, item.Object)
	}
	if b.Release != nil {
		for _, hook := range b.Release.Hooks {
			objects = append(objects, hook.Object)
		}
		for _, secret := range b.Release.LookedUp {
			s.add(secret)
		}
		for _, layer := range b.Release.Layers {
			var values any
			if layer.Secret && json.Unmarshal(layer.Values, &values) == nil {
				s.addLeaves(values)
			}
		}
	}
	for _, o := range objects {
		for _, pointer := range o.Sensitive {
			value, _ := fields.ParsePointer(pointer).Get(o.Content.Object)
			s.addLeaves(value)
		}
		if o.Ref().GroupKind() != object.Secret {
			continue
		}
		data, _, _ := unstructured.NestedStringMap(o.Content.Object, "data")
		for _, encoded := range data {
			if plain, err := base64.StdEncoding.DecodeString(encoded); err == nil {
				s.add(string(plain))
			} else {
				s.add(encoded)
			}
		}
	}
}

func (s *secrets) addLeaves(value any) {
	switch value := value.(type) {
	case map[string]any:
		for _, inner := range value {
			s.addLeaves(inner)
		}
	case []any:
		for _, inner := range value {
			s.addLeaves(inner)
		}
	case string:
		s.add(value)
	case float64:
		s.add(strconv.FormatFloat(value, 'f', -1, 64))
	}
}

// add records a secret in each form that it may be shown in: plain, quoted and encoded.
func (s *secrets) add(secret string) {
	if trimmed := strings.TrimSpace(secret); len(trimmed) >= shortest {
		quoted := strconv.Quote(secret)
		*s = append(*s, trimmed, quoted[1:len(quoted)-1], base64.StdEncoding.EncodeToString([]byte(secret)))
	}
}
