package conformance

import (
	"context"

	"capstan.dev/capstan/capabilities"
)

// checkSwap looks at whether a swap to the provider keeps the old one at work for as long as apps need it.
func (t *tester) checkSwap(ctx context.Context) {
	consequence, overlaps := withoutWarmUp[t.kind.Overlap]
	if !overlaps || t.external {
		return
	}
	if out := t.try(ctx, "Managed", scenario{}); out != nil && out.warmUp == 0 {
		t.note("it gives no warmUpSeconds, so %s", consequence)
	}
}

var withoutWarmUp = map[capabilities.Overlap]string{
	capabilities.OverlapWarmUp:  "the old provider stops serving an Addon the moment that it begins to move",
	capabilities.OverlapObjects: "status says to move DNS once the routes are Accepted, and maybe not yet served",
}
