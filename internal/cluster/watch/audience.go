package watch

import (
	"iter"

	"k8s.io/apimachinery/pkg/util/sets"

	"capstan.dev/capstan/internal/model"
)

// audience is the set of a topic's followers. Nearly every topic has one, and a map for each would be the largest part
// of the operator's memory. The zero value is empty.
type audience struct {
	// one is the zero Key if its place is free.
	one    model.Key
	others sets.Set[model.Key]
}

func (a audience) has(addon model.Key) bool { return a.one == addon || a.others.Has(addon) }

func (a audience) empty() bool { return a.one == model.Key{} && len(a.others) == 0 }

// with adds an Addon that is not in it. Like append, it may change a.
func (a audience) with(addon model.Key) audience {
	switch {
	case a.one == model.Key{}:
		a.one = addon
	case a.others == nil:
		a.others = sets.New(addon)
	default:
		a.others.Insert(addon)
	}
	return a
}

// without may change a too.
func (a audience) without(addon model.Key) audience {
	if a.one == addon {
		a.one = model.Key{}
	}
	a.others.Delete(addon)
	return a
}

func (a audience) all() iter.Seq[model.Key] {
	return func(yield func(model.Key) bool) {
		if a.one != (model.Key{}) && !yield(a.one) {
			return
		}
		for addon := range a.others {
			if !yield(addon) {
				return
			}
		}
	}
}
