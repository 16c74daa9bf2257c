package conformance

import (
	"context"
	"maps"
	"slices"

	"capstan.dev/capstan/internal/model"
)

// checkPods checks what a capability that acts on all of an app's pods does with an empty request.
func (t *tester) checkPods(ctx context.Context) {
	if t.suite.AllPods == nil {
		return
	}
	bare := t.try(ctx, "an empty request", scenario{request: tree{}})
	if bare == nil {
		t.note("it integrates no app")
		return
	}
	t.expect("an empty request", *t.suite.AllPods, &output{Objects: bare.Objects})
	if t.suite.Proxy != nil {
		t.checkProxy(ctx, t.suite.Proxy, bare)
	}
}

// checkProxy checks that pods are marked for injection unless they are excluded, and that a swap can relax an Addon.
func (t *tester) checkProxy(ctx context.Context, p *proxyProbe, bare *output) {
	for _, pods := range bare.Pods {
		if onlyCapstansLabel := len(pods.Labels)+len(pods.Annotations) == 1; onlyCapstansLabel {
			t.fail("nothing marks the pods of %s for the mesh", pods.Workload)
		}
	}
	excluded := t.try(ctx, "exclude", scenario{request: p.Exclude})
	same := func(a, b model.PodMetadata) bool {
		return maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Annotations, b.Annotations)
	}
	if excluded != nil && slices.EqualFunc(excluded.Pods, bare.Pods, same) {
		t.fail("an excluded workload is marked just as one in the mesh is")
	}

	permissive := t.try(ctx, "a Permissive mesh", scenario{request: tree{}, with: p.With, settings: p.Permissive})
	relaxed := t.try(ctx, "a relaxed Addon", scenario{request: tree{}, with: p.With, relaxed: true})
	strict := t.try(ctx, "a Strict mesh", scenario{request: tree{}, with: p.With})
	if permissive == nil || relaxed == nil || strict == nil {
		return
	}

	// It may keep objects that admit callers, so that those are in place before it is tightened again.
	shared := *relaxed
	shared.Objects = slices.DeleteFunc(slices.Clone(relaxed.Objects), func(o model.Object) bool {
		return !slices.ContainsFunc(permissive.Objects, func(other model.Object) bool { return other.Ref() == o.Ref() })
	})
	kept := len(relaxed.Objects) - len(shared.Objects)
	switch {
	case !permissive.equals(&shared) || kept > 0 && strict.equals(relaxed):
		t.fail("an Addon that is relaxed for a swap is treated differently from one in a Permissive mesh; " +
			"read in.request.mtls, not in.settings.mtls")
	case kept > 0:
		t.note("a relaxed Addon has %d objects that it lacks in a Permissive mesh; they must refuse no call", kept)
	}
}
