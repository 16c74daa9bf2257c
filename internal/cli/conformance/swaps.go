package conformance

import (
	"context"

	"capstan.dev/capstan/capabilities"
)

// checkSwap looks at whether a swap to the provider keeps the old one at work for as long as apps need it.
func (t *tester) checkSwap(ctx context.Context) {
	if t.kind.Overlap != capabilities.OverlapWarmUp || t.external {
		return
	}
	if out := t.try(ctx, "Managed", scenario{}); out != nil && out.warmUp == 0 {
		t.note("it gives no warmUpSeconds, so the old provider stops serving an Addon the moment that it begins to move")
	}
}
