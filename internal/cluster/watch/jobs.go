package watch

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"capstan.dev/capstan/internal/cluster/health"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/object"
)

// jobEnd is how one Job ended. A Job with a TTL may be gone before its Addon looks at it.
type jobEnd struct {
	uid    types.UID
	health model.Health
}

// noteEnd keeps the outcome of a Job that has ended, for the Addons that follow it.
func (w *Watcher) noteEnd(job *unstructured.Unstructured) {
	outcome, ref := health.OfHook(job), object.RefOf(job)
	if outcome.State == model.Progressing {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for addon := range w.followers[topic{Ref: ref, summary: true}].all() {
		f := w.addons[addon]
		if f.ended == nil {
			f.ended = map[object.Ref]jobEnd{}
		}
		f.ended[ref] = jobEnd{uid: job.GetUID(), health: outcome}
	}
}

// JobOutcome says how the Job of an inventory's entry ended or, while it is still there, that it runs. It reports
// false for a Job that is gone and was not seen to end.
func (w *Watcher) JobOutcome(ctx context.Context, addon model.Key, job model.Entry) (outcome model.Health, known bool) {
	// An end is noted before the Summary changes, so the two are read in the other order.
	summary, exists := w.Summary(ctx, addon, job.Ref)
	w.mu.Lock()
	defer w.mu.Unlock()
	if end, ended := w.follower(addon).ended[job.Ref]; ended && end.uid == job.UID {
		return end.health, true
	}
	return model.Health{State: model.Progressing}, exists && summary.UID == job.UID
}
