package provider

import (
	"context"
	"crypto/sha256"
	"encoding/json"

	"capstan.dev/capstan/internal/cue"
	"capstan.dev/capstan/internal/lru"
)

// Memoize returns an Evaluator that keeps what providers' functions have returned, up to a number of bytes. They are
// pure, so it only saves time: the plan of a rollout calls each Addon's once for the forecast and once for its objects.
func Memoize(e Evaluator, budget int) Evaluator {
	return memo{Evaluator: e, outputs: lru.New[invocation, json.RawMessage](budget)}
}

type memo struct {
	Evaluator
	outputs *lru.Cache[invocation, json.RawMessage]
}

type invocation struct {
	provider string
	function cue.Function
	input    [sha256.Size]byte
}

func (m memo) Call(ctx context.Context, p cue.Provider, f cue.Function, in json.RawMessage) (json.RawMessage, error) {
	key := invocation{provider: p.Digest(), function: f, input: sha256.Sum256(in)}
	if out, known := m.outputs.Get(key); known {
		return out, nil
	}
	out, err := m.Evaluator.Call(ctx, p, f, in)
	if err == nil {
		m.outputs.Put(key, out, len(out))
	}
	return out, err
}
