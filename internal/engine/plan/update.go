package plan

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/cluster/fields"
	"capstan.dev/capstan/internal/cluster/kube"
	"capstan.dev/capstan/internal/compile/secrets"
	"capstan.dev/capstan/internal/engine/lifecycle"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/object"
)

// update plans the change of a live object that the Addon owns, takes back or adopts.
func (p *Planner) update(ctx context.Context, d *draft, standing lifecycle.Standing, o options) (verdict, error) {
	switch standing {
	case lifecycle.Foreign:
		d.Action, d.Why = model.ActionAdopt, d.decision.Create.String()
	case lifecycle.Orphaned:
		d.Action, d.Why = model.ActionAdopt, "this Addon left it"
	case lifecycle.Owned:
		d.Action, d.Why = model.ActionUpdate, d.decision.Update.String()
	}
	if secrets.IsStore(p.Record, d.Entry) {
		// The store only grows, whichever copy of it is being applied and whatever the Addon's rules say of Secrets.
		d.decision.Update.Strategy, d.decision.IgnoreFields = v1alpha1.UpdateApply, nil
		if err := secrets.KeepLiveValues(d.Desired, d.Live); err != nil {
			return refuse(d.Step, v1alpha1.ReasonPlanFailed, "the Secret %v", err), nil
		}
	}
	if d.decision.Update.Strategy == v1alpha1.UpdateNever {
		d.Desired, d.Entry.Digest = nil, ""
		if standing == lifecycle.Owned {
			d.keepWritten()
			d.Action = model.ActionSkip
		}
		return verdict{step: d.Step}, nil
	}
	if dropped := droppedVersions(d.Live, d.Desired); len(dropped) > 0 {
		return refuse(d.Step, v1alpha1.ReasonPlanFailed,
			"would drop %s, in which objects may still be stored; migrate them and remove the version from the CRD's "+
				"status.storedVersions first",
			strings.Join(dropped, " and ")), nil
	}

	fresh := d.Desired.DeepCopy()
	p.owner.Mark(fresh, d.Entry)
	if o.repair && d.was.Inherited {
		// An installer's object stays the installer's until the first deploy.
		d.keepWritten()
		d.Entry.Digest = d.was.Digest
	} else {
		p.owner.Mark(d.Desired, d.Entry)
		p.takeOver(d, standing)
	}
	p.preserve(d)
	if d.Unverified != "" {
		return verdict{step: d.Step}, nil
	}

	var err error
	d.Result, err = d.tryApply(ctx)
	if apierrors.IsInvalid(err) && !kube.IsStale(err) && !kube.IsDryRunRefused(err) {
		if v, done, err := p.invalidUpdate(ctx, d, fresh, err); done {
			return v, err
		}
		err = nil
	}
	if err == nil && d.Result != nil && !o.repair {
		err = d.clearAccountCopy(ctx)
	}
	if err == nil && d.Result != nil && !o.repair { // What others add is no drift, where the chart has a null too.
		err = p.clearNulls(ctx, d)
	}
	if err == nil && d.Result != nil && standing == lifecycle.Owned && d.idle(o) {
		return proceed(d.Step, model.ActionUnchanged, ""), nil
	}
	return p.judge(d, err)
}

// tryApply dry-runs the update. Where a custom object's map or list loses its last item, an apply leaves a null, which
// the schema refuses or which is then stored. So those are emptied first, and the outcome of both is tried.
func (d *draft) tryApply(ctx context.Context) (*unstructured.Unstructured, error) {
	if object.Custom(d.Entry.GroupKind()) {
		if merged := fields.Merge(d.Live, d.Desired, d.managers()); len(merged.Emptied) > 0 {
			for _, path := range merged.Emptied {
				d.Empty = append(d.Empty, path.In(d.Live))
			}
			return d.client.TryUpdate(ctx, d.Live, merged.Object)
		}
	}
	return d.client.Apply(ctx, d.Desired, kube.ApplyOptions{DryRun: true, UID: d.Live.GetUID()})
}

// idle reports whether the dry run showed that the apply would do nothing of use.
func (d *draft) idle(o options) bool {
	if len(fields.Changed(d.Live, d.Result)) > 0 {
		return false
	}
	if fields.Applied(d.Live, fields.Manager) && d.Takeover == nil {
		// A field that someone changed and changed back is theirs now, and the next change would go unnoticed.
		return fields.Fingerprint(d.Live, fields.Manager) == fields.Fingerprint(d.Result, fields.Manager)
	}
	// A dry run does not show what a takeover would remove, so only unchanged content is known to remove nothing.
	return o.repair || d.was.Digest == d.Entry.Digest
}

// takeOver arranges for fields that an earlier deployer set, and the Bundle does not, to be removed by the apply.
func (p *Planner) takeOver(d *draft, standing lifecycle.Standing) {
	switch {
	case standing == lifecycle.Foreign:
		// Of an object that no declarative tool made, nothing is removed.
		d.Takeover = fields.Takeover(d.Live, fields.Declared(d.Live), d.Desired)
	case d.was.Inherited || !fields.Applied(d.Live, fields.Manager) || fields.Applied(d.Live, fields.PodsManager):
		d.Takeover = fields.Takeover(d.Live, p.lastWritten(d.Entry.Ref), d.Desired)
	}
}

// invalidUpdate finds out why an update is invalid. A conflict with fields that an apply leaves in place is cleared,
// and the update goes on. Otherwise it reports done: replacing the object cures an immutable field, and not a mistake.
func (p *Planner) invalidUpdate(
	ctx context.Context, d *draft, fresh *unstructured.Unstructured, invalid error,
) (v verdict, done bool, err error) {
	asNew := d.client.TryCreate(ctx, fresh)
	if asNew != nil && !kube.IsRejection(asNew) && !kube.IsDryRunRefused(asNew) {
		return verdict{}, true, fmt.Errorf("check %s: %w", d.Entry.Ref, asNew)
	}
	mistaken := asNew != nil && slices.ContainsFunc(causesOf(asNew), func(cause metav1.StatusCause) bool {
		return slices.Contains(causesOf(invalid), cause)
	})
	if !mistaken && !kube.IsImmutable(invalid) {
		if cleared, err := d.clearConflicts(ctx); err != nil {
			return verdict{}, true, fmt.Errorf("check %s: %w", d.Entry.Ref, err)
		} else if cleared {
			return verdict{}, false, nil
		}
	}

	switch {
	case asNew != nil:
		v, err = p.judge(d, invalid)
		return v, true, err
	case d.Takeover != nil && !kube.IsImmutable(invalid):
		d.Unverified = "it is valid only without fields that the takeover removes"
		return verdict{step: d.Step}, true, nil
	case d.decision.Update.Strategy == v1alpha1.UpdateReplaceIfImmutable && !ownsClaims(d.Live):
		d.Desired, d.Takeover, d.Entry.Inherited = fresh, nil, false
		return proceed(d.Step, model.ActionReplace, d.decision.Update.String()), true, nil
	}
	v = refuse(d.Step, v1alpha1.ReasonPlanFailed,
		"cannot be changed in place (%s); %s", p.explain(invalid), p.wayOut(d))
	v.rejected = true
	return v, true, nil
}

// wayOut says what to do about an object that cannot be changed in place.
func (p *Planner) wayOut(d *draft) string {
	if d.decision.KeepMarked {
		return "keep the old value: " + d.decision.Precious + " forbids replacing it"
	}
	next := "keep the old value, or allow deleting and recreating it with a rule that says update: ReplaceIfImmutable"
	if ownsClaims(d.Live) {
		next = "replacing it would delete its volume claims, so first deploy it with " +
			"persistentVolumeClaimRetentionPolicy.whenDeleted: Retain"
	}
	runs := func(hook model.Hook) bool { return object.RunsOnce(hook.Ref().GroupKind()) }
	if slices.ContainsFunc(p.Bundle.Hooks(model.PreUpgrade), runs) {
		next += ". That holds even if a pre-upgrade hook would delete it, " +
			"because the plan is checked before any hook runs"
	}
	return next
}

// droppedVersions lists the versions that a CRD's objects are stored in and that its new definition lacks.
func droppedVersions(live, desired *unstructured.Unstructured) []string {
	if object.RefOf(live).GroupKind() != object.CRD {
		return nil
	}
	stored, _, _ := unstructured.NestedStringSlice(live.Object, "status", "storedVersions")
	return slices.DeleteFunc(stored, func(name string) bool {
		return namedItem(desired.Object, name, "spec", "versions") >= 0
	})
}

// namedItem returns the index of the item with the given name in the list at path, or -1.
func namedItem(content map[string]any, name string, path ...string) int {
	value, _ := fields.Pointer(path).Get(content)
	items, _ := value.([]any)
	return slices.IndexFunc(items, func(item any) bool {
		got, _ := fields.Pointer{"name"}.Get(item)
		return got == name
	})
}
