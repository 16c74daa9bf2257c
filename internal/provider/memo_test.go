package provider_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"testing"

	. "github.com/onsi/gomega"

	"capstan.dev/capstan/internal/cue"
	"capstan.dev/capstan/internal/provider"
)

// numberer answers each call with its number, and fails those without an input.
type numberer struct {
	provider.Evaluator
	calls int
}

func (n *numberer) Call(
	_ context.Context, _ cue.Provider, _ cue.Function, in json.RawMessage,
) (json.RawMessage, error) {
	if n.calls++; len(in) == 0 {
		return nil, errors.New("the machine is busy")
	}
	return fmt.Append(nil, n.calls), nil
}

func TestAMemoAnswersOnlyTheSameCallOfTheSameProvider(t *testing.T) {
	g, evaluator := NewWithT(t), &numberer{}
	memo := provider.Memoize(evaluator, 100)
	call := func(source string, f cue.Function, in string) (string, error) {
		out, err := memo.Call(t.Context(), cue.NewProvider(map[string]string{"a.cue": source}), f, json.RawMessage(in))
		return string(out), err
	}
	for range 2 {
		g.Expect(call("a", cue.Integrate, "1")).To(Equal("1"))
		g.Expect(call("b", cue.Integrate, "1")).To(Equal("2"))
		g.Expect(call("a", cue.Install, "1")).To(Equal("3"))
		g.Expect(call("a", cue.Integrate, "2")).To(Equal("4"))
	}
	for range 2 {
		g.Expect(call("a", cue.Integrate, "")).Error().To(HaveOccurred())
	}
	g.Expect(evaluator.calls).To(Equal(6), "a failure is not kept")
}
