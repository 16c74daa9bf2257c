package provider

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"capstan.dev/capstan/internal/cue"
	"capstan.dev/capstan/internal/fault"
	"capstan.dev/capstan/internal/suggest"
)

// aggregation finds the shares that #Aggregate can take together.
type aggregation struct {
	runtime  *Runtime
	in       *installed
	accepted []share
	out      *aggregateOutput
	rejected map[string]error
}

// aggregate runs #Aggregate over as many of the stored shares as it can take, and says why it left out the others.
func (r *Runtime) aggregate(ctx context.Context, in *installed, stored []json.RawMessage) (*aggregateOutput, map[string]error, error) {
	a := &aggregation{runtime: r, in: in, accepted: []share{}, rejected: map[string]error{}}
	var shares []share
	for i, data := range stored {
		var s share
		if err := json.Unmarshal(data, &s); err != nil || s.Addon.ID == "" || len(s.Share) == 0 {
			a.rejected[fmt.Sprintf("share %d", i)] = broken("the stored share is unreadable")
			continue
		}
		shares = append(shares, s)
	}
	slices.SortFunc(shares, func(a, b share) int { return strings.Compare(a.Addon.ID, b.Addon.ID) })

	err := a.try(ctx, shares)
	if err != nil && len(shares) > 0 && fault.Of(err).Class == fault.Stalled {
		// If it fails with no share at all, no Addon is to blame.
		if err = a.try(ctx, nil); err == nil {
			err = a.sift(ctx, shares)
		}
	}
	return a.out, a.rejected, err
}

// sift accepts the good among some shares by halving, which takes a few calls for each bad one.
func (a *aggregation) sift(ctx context.Context, shares []share) error {
	err := a.try(ctx, shares)
	switch {
	case err == nil || fault.Of(err).Class != fault.Stalled:
		return err
	case len(shares) == 1:
		a.rejected[shares[0].Addon.ID] = err
		return nil
	}
	if err := a.sift(ctx, shares[:len(shares)/2]); err != nil {
		return err
	}
	return a.sift(ctx, shares[len(shares)/2:])
}

// try accepts more shares, if #Aggregate takes them with those accepted so far.
func (a *aggregation) try(ctx context.Context, more []share) error {
	shares := append(slices.Clip(a.accepted), more...)
	out, err := call[aggregateOutput](ctx, a.runtime, a.in.loaded, cue.Aggregate, aggregateInput{a.in.context, shares})
	if err != nil {
		return err
	}
	if err := out.Objects.check(); err != nil {
		return a.in.badOutput(cue.Aggregate, err)
	}
	for _, name := range sortedKeys(out.Values) {
		if _, ok := a.in.components[name]; !ok {
			return a.in.badOutput(cue.Aggregate, fmt.Errorf("values: there is no component %q%s", name, suggest.Hint(name, sortedKeys(a.in.components))))
		}
	}
	a.accepted, a.out = shares, out
	return nil
}
