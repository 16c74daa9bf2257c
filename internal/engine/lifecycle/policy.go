// Package lifecycle decides which strategies apply to an object, and whose object it is. It does no I/O.
package lifecycle

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/object"
)

// DefaultTimeout bounds each wait of a deploy unless lifecycle.timeout says otherwise.
const DefaultTimeout = 5 * time.Minute

// rank orders the origins of rules, weakest first.
type rank int

const (
	rankDefault rank = iota
	rankPackage
	rankAddon
	rankPackageRule
	rankAnnotation
	rankAddonRule
)

type rule struct {
	v1alpha1.LifecycleRule
	rank   rank
	origin string
}

// Policy is an Addon's and its package's lifecycles, flattened to one list of rules in which the last match wins.
type Policy struct {
	lifecycles model.Lifecycles
	rules      []rule
}

// New flattens lifecycles to a Policy.
func New(l model.Lifecycles) *Policy {
	top := func(s v1alpha1.Strategies, r rank, origin string) rule {
		return rule{LifecycleRule: v1alpha1.LifecycleRule{Strategies: s}, rank: r, origin: origin}
	}
	p := &Policy{lifecycles: l, rules: []rule{
		top(v1alpha1.Strategies{
			Create: v1alpha1.CreateFailIfExists, Update: v1alpha1.UpdateApply,
			Delete: v1alpha1.DeleteDelete, Drift: v1alpha1.DriftRepair,
		}, rankDefault, "the default"),
		top(l.Package.Strategies, rankPackage, "the package's lifecycle"),
		top(l.Addon.Strategies, rankAddon, "spec.lifecycle"),
	}}
	for i, r := range l.Package.Rules {
		p.rules = append(p.rules, rule{r, rankPackageRule, fmt.Sprintf("the package's lifecycle.rules[%d]", i)})
	}
	for i, r := range l.Addon.Rules {
		p.rules = append(p.rules, rule{r, rankAddonRule, fmt.Sprintf("spec.lifecycle.rules[%d]", i)})
	}
	return p
}

// Timeout bounds each wait of a deploy.
func (p *Policy) Timeout() time.Duration { return TimeoutOf(&p.lifecycles) }

// TimeoutOf is Timeout for a caller that needs no more of a Policy.
func TimeoutOf(l *model.Lifecycles) time.Duration {
	if t := cmp.Or(l.Addon.Timeout, l.Package.Timeout); t != nil && t.Duration > 0 {
		return t.Duration
	}
	return DefaultTimeout
}

// OnFailure says what follows a failed upgrade.
func (p *Policy) OnFailure() v1alpha1.FailureStrategy {
	return cmp.Or(p.lifecycles.Addon.OnFailure, p.lifecycles.Package.OnFailure, v1alpha1.FailureRetry)
}

// PostHooks says whether post-install and post-upgrade hooks wait for health.
func (p *Policy) PostHooks() v1alpha1.PostHookOrder {
	return cmp.Or(p.lifecycles.Addon.PostHooks, p.lifecycles.Package.PostHooks, v1alpha1.PostHooksBeforeReady)
}

// Tests reports whether the chart's tests end an operation. A rollback has none: it goes back to what ran.
func (p *Policy) Tests(operation model.Operation) bool {
	wanted := cmp.Or(p.lifecycles.Addon.Test, p.lifecycles.Package.Test)
	return wanted != nil && *wanted && (operation == model.Install || operation == model.Upgrade)
}

// InitialDeploy says who performs the first deploy. It is empty if neither the Addon nor its package says.
func (p *Policy) InitialDeploy() v1alpha1.Deployer {
	return cmp.Or(p.lifecycles.Addon.InitialDeploy, p.lifecycles.Package.InitialDeploy)
}

// KeepsEverything reports whether deleting the Addon orphans all its objects, whatever the rules say.
func (p *Policy) KeepsEverything() bool { return p.lifecycles.Addon.Delete == v1alpha1.DeleteOrphan }

// WithoutHandover returns the Policy without a top-level delete: Orphan. That is how an app is handed over to another
// tool, which must then be able to uninstall it.
func (p *Policy) WithoutHandover() *Policy {
	if !p.KeepsEverything() {
		return p
	}
	lifecycles := p.lifecycles
	lifecycles.Addon.Delete = ""
	return New(lifecycles)
}

// Choice is a strategy and what chose it.
type Choice[S ~string] struct {
	Strategy S
	Origin   string
	rank     rank
}

// String reads like "Orphan, by spec.lifecycle.rules[0]".
func (c Choice[S]) String() string { return fmt.Sprintf("%s, by %s", c.Strategy, c.Origin) }

func (c *Choice[S]) offer(s S, r rule) {
	if s != "" {
		*c = Choice[S]{Strategy: s, Origin: r.origin, rank: r.rank}
	}
}

// Decision is the strategies for one object, with protections and keep marks taken into account.
type Decision struct {
	Create Choice[v1alpha1.CreateStrategy]
	Update Choice[v1alpha1.UpdateStrategy]
	Delete Choice[v1alpha1.DeleteStrategy]
	Drift  Choice[v1alpha1.DriftStrategy]
	// IgnoreFields joins those of every rule that matches.
	IgnoreFields []string
	// Precious says why the object may not be deleted even to be made again, if it may not.
	Precious string
	// KeepMarked says that the object has a keep mark, which no rule overrides.
	KeepMarked bool
	// PackageKeeps says that the package is what orphans the object.
	PackageKeeps bool
}

// Subject is an object to decide about. At least one of Desired and Live is set.
type Subject struct {
	Entry         model.Entry
	Desired, Live *unstructured.Unstructured
}

// Decide chooses the strategies for an object.
func (p *Policy) Decide(s Subject) Decision {
	var d Decision
	for _, r := range p.matching(s) {
		mayAdopt := r.rank == rankAddon || r.rank == rankAddonRule
		if r.Create != v1alpha1.CreateAdopt || mayAdopt {
			d.Create.offer(r.Create, r)
		}
		d.Update.offer(r.Update, r)
		d.Delete.offer(r.Delete, r)
		d.Drift.offer(r.Drift, r)
		d.IgnoreFields = append(d.IgnoreFields, r.IgnoreFields...)
	}
	byPackage := d.Delete.rank == rankPackage || d.Delete.rank == rankPackageRule
	d.PackageKeeps = byPackage && d.Delete.Strategy == v1alpha1.DeleteOrphan

	if why := protection(s); why != "" {
		d.keep("its protection as "+why, d.Delete.rank != rankAddonRule, d.Update.rank != rankAddonRule)
	}
	if mark := keepMark(s); mark != "" {
		d.keep("its keep mark "+mark, true, true)
		d.KeepMarked = true
	}
	return d
}

// keep overrides the strategies that would destroy the object.
func (d *Decision) keep(origin string, fromDeletion, fromReplacement bool) {
	if fromDeletion {
		d.Delete = Choice[v1alpha1.DeleteStrategy]{Strategy: v1alpha1.DeleteOrphan, Origin: origin}
		d.Precious = origin
	}
	if fromReplacement && d.Update.Strategy == v1alpha1.UpdateReplaceIfImmutable {
		d.Update = Choice[v1alpha1.UpdateStrategy]{Strategy: v1alpha1.UpdateApply, Origin: origin}
	}
}

// matching returns the rules that apply to an object, weakest first.
func (p *Policy) matching(s Subject) []rule {
	u := cmp.Or(s.Desired, s.Live)
	var rules []rule
	if s.Desired == nil && s.Entry.PackageKeeps {
		rules = append(rules, rule{
			LifecycleRule: v1alpha1.LifecycleRule{Strategies: v1alpha1.Strategies{Delete: v1alpha1.DeleteOrphan}},
			rank:          rankPackageRule, origin: "the package that deployed it",
		})
	}
	labels := u.GetLabels()
	for _, r := range p.rules {
		if matches(r.Match, s.Entry.Ref, labels) {
			rules = append(rules, r)
		}
	}
	annotations := u.GetAnnotations()
	rules = append(rules, rule{rank: rankAnnotation, origin: "its annotation", LifecycleRule: v1alpha1.LifecycleRule{
		Strategies: v1alpha1.Strategies{
			Create: oneOf(annotations[v1alpha1.AnnotationCreate], createStrategies),
			Update: oneOf(annotations[v1alpha1.AnnotationUpdate], updateStrategies),
			Delete: oneOf(annotations[v1alpha1.AnnotationDelete], deleteStrategies),
		},
	}})
	slices.SortStableFunc(rules, func(a, b rule) int { return cmp.Compare(a.rank, b.rank) })
	return rules
}

// Health returns the health rule of the last rule that matches an object and has one, or nil.
func (p *Policy) Health(ref object.Ref, labels map[string]string) *v1alpha1.HealthRule {
	for _, r := range slices.Backward(p.rules) {
		if r.Health != nil && matches(r.Match, ref, labels) {
			return r.Health
		}
	}
	return nil
}

// MayJudge reports whether Health could return a rule for an object, depending on its labels.
func (p *Policy) MayJudge(ref object.Ref) bool {
	return slices.ContainsFunc(p.rules, func(r rule) bool {
		return r.Health != nil && matches(r.Match, ref, r.Match.Labels)
	})
}

// Unmatched describes each rule that matches none of the objects.
func (p *Policy) Unmatched(objects []*unstructured.Unstructured) []string {
	var unmatched []string
	for _, r := range p.rules {
		if r.rank < rankPackageRule {
			continue
		}
		selected := func(u *unstructured.Unstructured) bool { return matches(r.Match, object.RefOf(u), u.GetLabels()) }
		if !slices.ContainsFunc(objects, selected) {
			unmatched = append(unmatched, r.origin+" matches no object")
		}
	}
	return unmatched
}

func matches(m v1alpha1.ObjectMatch, ref object.Ref, labels map[string]string) bool {
	otherGroup := m.Group != nil && *m.Group != ref.Group
	otherKind := m.Kind != "" && m.Kind != ref.Kind
	otherNamespace := m.Namespace != "" && m.Namespace != ref.Namespace
	if otherGroup || otherKind || otherNamespace {
		return false
	}
	if m.Name != "" && m.Name != ref.Name {
		if ok, _ := path.Match(m.Name, ref.Name); !ok {
			return false
		}
	}
	for key, want := range m.Labels {
		if got, ok := labels[key]; !ok || got != want {
			return false
		}
	}
	return true
}
