package plan

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/fields"
	"capstan.dev/capstan/internal/kube"
	"capstan.dev/capstan/internal/lifecycle"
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
			"would drop %s, in which objects may still be stored; migrate them and remove the version from the CRD's status.storedVersions first",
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
	d.Result, err = d.client.Apply(ctx, d.Desired, kube.ApplyOptions{DryRun: true, UID: d.Live.GetUID()})
	switch {
	case err == nil && standing == lifecycle.Owned && d.idle(o):
		return proceed(d.Step, model.ActionUnchanged, ""), nil
	case apierrors.IsInvalid(err) && !kube.IsStale(err):
		return p.invalidUpdate(ctx, d, fresh, err)
	}
	return p.judge(d, err)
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
		d.Takeover = fields.Takeover(d.Live, p.previous[d.Entry.Ref], d.Desired)
	}

	// The server defaulted rollingUpdate and nobody owns it, so no apply would remove it, yet Recreate forbids it.
	rolling := []string{"spec", "strategy", "rollingUpdate"}
	strategy, _, _ := unstructured.NestedString(d.Desired.Object, "spec", "strategy", "type")
	if _, set := fields.Pointer(rolling).Get(d.Live.Object); set && strategy == "Recreate" && d.Entry.Group == "apps" {
		d.Takeover = fields.Claim(d.Live, d.managers(), rolling...)
	}
}

var immutable = regexp.MustCompile(`(?i)immutable|forbidden: updates to|(may not|cannot|can not) (be )?change`)

// invalidUpdate tells an immutable field, which replacing the object would cure, from a mistake, which it would not.
func (p *Planner) invalidUpdate(ctx context.Context, d *draft, fresh *unstructured.Unstructured, invalid error) (verdict, error) {
	valid, err := d.client.CouldCreate(ctx, fresh)
	switch {
	case err != nil:
		return verdict{}, fmt.Errorf("check %s: %w", d.Entry.Ref, err)
	case !valid:
		return p.judge(d, invalid)
	case d.Takeover != nil && !immutable.MatchString(invalid.Error()):
		d.Unverified = "it is valid only without fields that the takeover removes"
		return verdict{step: d.Step}, nil
	case d.decision.Update.Strategy == v1alpha1.UpdateReplaceIfImmutable && !ownsClaims(d.Live):
		d.Desired, d.Takeover, d.Entry.Inherited = fresh, nil, false
		return proceed(d.Step, model.ActionReplace, d.decision.Update.String()), nil
	}
	next := "keep the old value, or allow deleting and recreating it with a rule that says update: ReplaceIfImmutable"
	if strings.HasPrefix(d.decision.Precious, "its keep mark") {
		next = "keep the old value: " + d.decision.Precious + " forbids replacing it"
	} else if ownsClaims(d.Live) {
		next = "replacing it would delete its volume claims, so first deploy it with persistentVolumeClaimRetentionPolicy.whenDeleted: Retain"
	}
	v := refuse(d.Step, v1alpha1.ReasonPlanFailed, "cannot be changed in place (%s); %s", p.explain(invalid), next)
	v.rejected = true
	return v, nil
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
