package observe

import (
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/cluster/health"
	"capstan.dev/capstan/internal/cluster/kube"
	"capstan.dev/capstan/internal/fault"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/object"
	"capstan.dev/capstan/internal/phrase"
)

// Judgements remembers what rules made of objects, so that each is read and judged once for each change of it.
// It is good for one Bundle, whose rules and secrets went into it.
type Judgements map[object.Ref]*judgement

type judgement struct {
	model.Health
	// version is the object's, and provided the provider's rule for its kind at the time.
	version  string
	provided health.Rule
	// own says that a rule of the Addon or its package judged.
	own bool
}

// judge returns an object's health, masked. A rule of the Addon or its package comes first, then the provider's, which
// may be the zero Rule, then kstatus.
func (o *Observer) judge(
	ctx context.Context, addon model.Key, entry model.Entry, live model.Summary, provided health.Rule,
) (judgement, error) {
	custom := object.Custom(entry.GroupKind())
	mayBeOwn := entry.Role != model.RoleIntegration && entry.Role != model.RolePods && o.Policy.MayJudge(entry.Ref)
	switch {
	case mayBeOwn:
	case !provided.Judges():
		if live.Health.State != model.Healthy && custom {
			live.Health.Message = quote(ctx, o.Redact, live.Health.Message)
		}
		return judgement{Health: live.Health}, nil
	case provided.Silent && custom && !live.Reported:
		return judgement{Health: health.Silence}, nil
	case live.Rule == provided.ID():
		return judgement{Health: o.masked(ctx, live.Ruled)}, nil
	}
	known, found := o.Judgements[entry.Ref]
	if found && known.provided == provided && !kube.Newer(live.ResourceVersion, known.version) {
		return *known, nil
	}

	o.Watcher.FollowVersions(addon, entry.Ref)
	u, err := o.Client.Get(ctx, entry.Ref, entry.Version)
	if err != nil || u == nil {
		return judgement{Health: model.Health{State: model.Progressing, Message: "it has just gone"}}, err
	}
	j := judgement{version: u.GetResourceVersion(), provided: provided}
	var own *v1alpha1.HealthRule
	if mayBeOwn {
		own = o.Policy.Health(entry.Ref, u.GetLabels())
	}
	switch j.own = own != nil; {
	case j.own && own.Ignore:
	case j.own:
		if j.Health, err = o.judgeInWorker(ctx, *own, u); err != nil {
			return j, err
		}
	case provided.Judges():
		j.Health = provided.Judge(u)
	default:
		j.Health = health.Of(u)
	}
	j.Health = o.masked(ctx, j.Health)
	o.Judgements[entry.Ref] = &j
	return j, nil
}

// masked makes a rule's verdict fit for status.
func (o *Observer) masked(ctx context.Context, verdict model.Health) model.Health {
	if verdict.State != model.Healthy && verdict != health.Silence {
		verdict.Message = quote(ctx, o.Redact, verdict.Message)
	}
	return verdict
}

// judgeInWorker takes a rule that kills its worker for one that has no verdict. It is not run for the Observer's
// other objects, each of which would cost a worker too.
func (o *Observer) judgeInWorker(
	ctx context.Context, rule v1alpha1.HealthRule, u *unstructured.Unstructured,
) (model.Health, error) {
	if o.runaways[rule] == "" {
		verdict, err := health.JudgeInWorker(ctx, o.Pool, rule, u)
		if err == nil || fault.Of(err).Reason != v1alpha1.ReasonLimitExceeded {
			return verdict, err
		}
		if o.runaways == nil {
			o.runaways = map[v1alpha1.HealthRule]string{}
		}
		o.runaways[rule] = err.Error()
	}
	return model.Health{State: model.Progressing, Message: o.runaways[rule]}, nil
}

// Integration returns the health of an integration object under its provider's rule, which may be the zero Rule.
// It reports false for one that counts for nothing, because its kind has no controller and no rule.
func (o *Observer) Integration(
	ctx context.Context, addon model.Key, entry model.Entry, provided health.Rule,
) (_ model.Health, counts bool, _ error) {
	if !provided.Judges() && !health.Judged(entry.GroupKind()) {
		return model.Health{}, false, nil
	}
	live, exists, err := o.summary(ctx, addon, entry)
	switch {
	case err != nil:
		return model.Health{}, false, err
	case !exists:
		return model.Health{State: model.Unconfirmed, Message: "it does not exist"}, true, nil
	case !provided.Judges() && object.Custom(entry.GroupKind()) && !live.Reported:
		return health.Silence, true, nil
	}
	j, err := o.judge(ctx, addon, entry, live, provided)
	return j.Health, true, err
}

// quote makes someone else's words fit for status: masked, on one line, and short.
func quote(ctx context.Context, redact func(context.Context, string) string, text string) string {
	const longest = 900
	// It is masked first, because a secret that is cut or reflowed would not be recognised.
	return phrase.Shorten(strings.Join(strings.Fields(redact(ctx, text)), " "), longest)
}
