package conformance

import (
	"cmp"
	"context"
	"regexp"
	"slices"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/capabilities"
	"capstan.dev/capstan/internal/fault"
	"capstan.dev/capstan/internal/provider"
)

func (t *tester) checkInstall(ctx context.Context) {
	managed, err := t.run(ctx, scenario{})
	switch {
	case err == nil:
		t.outputs = append(t.outputs, managed)
		t.checkCharts(managed)
		kinds := t.runtime.Kinds()
		for _, component := range managed.Components {
			if err := kinds.Validate(kinds.Merge(component.Integrations)); err != nil {
				t.fail("a component's integrations: %v", err)
			}
		}
	case fault.Of(err).Reason == v1alpha1.ReasonUnsupported && fault.Of(err).Field == "spec.management":
		t.external = true
		t.note("it must be External")
	default:
		t.fail("Managed: %v", err)
		t.broken = true
		return
	}
	_, err = t.run(ctx, scenario{external: true})
	if err == nil {
		return
	}
	if managedOnly := !t.external && fault.Of(err).Reason == v1alpha1.ReasonUnsupported; !managedOnly {
		t.fail("External: %v", err)
		t.broken = true
	}
}

func (t *tester) checkConfig(ctx context.Context) {
	misspelt := tree{"noSuchSetting": true}
	settings := tree{"providerSettings": tree{provider.NameOf(t.definition): tree{"config": misspelt}}}
	if _, err := t.run(ctx, scenario{external: t.external, settings: settings}); err == nil {
		t.fail("a misspelt key of config is accepted; define #Config, as {} if there is nothing to set")
	}
}

func (t *tester) checkFields(ctx context.Context) {
	t.everything = tree{}
	for _, p := range t.suite.Probes {
		name := cmp.Or(p.As, p.Field)
		s := scenario{request: merged(p.Request), with: p.With}
		with := t.try(ctx, name, s)
		if with != nil {
			t.checkDelivered(ctx, name, p, with)
		}
		external := with
		if !t.external {
			s.external = true
			external = t.try(ctx, name+", while External", s)
		}
		if with == nil && external == nil && !t.broken && t.claims(p) {
			t.fail("%s is in honours, but is not delivered even in its plainest form", name)
		}
		if with != nil && p.Field != "" {
			t.delivered, t.everything = append(t.delivered, p), merged(t.everything, p.Request)
		}
		t.report.Features = append(t.report.Features, Feature{Name: name, Support: t.support(with != nil, external != nil)})
	}
	if !t.kind.BuiltIn() {
		t.checkUnprobed(ctx)
	}
}

// checkUnprobed looks at what the cases of a definition, which may be anyone's, leave untested.
func (t *tester) checkUnprobed(ctx context.Context) {
	for _, field := range t.suite.unprobed(t.description.Honours) {
		t.fail("%s is in honours, and the definition's %s has no probe for it", field, CasesFile)
	}
	if len(t.delivered) == 0 && t.try(ctx, "an empty request", scenario{request: tree{}, partial: true}) == nil {
		t.everything = nil
	}
}

func (t *tester) checkRefusals(ctx context.Context) {
	for _, r := range t.suite.Refusals {
		_, err := t.run(ctx, scenario{external: t.external, settings: r.Settings, request: merged(r.Request)})
		switch {
		case err == nil:
			t.fail("%s is admitted", r.Name)
		case regexp.MustCompile(r.Says).MatchString(err.Error()):
		case fault.Of(err).Reason == v1alpha1.ReasonUnsupported:
			t.note("%s is Unsupported, so the definition never judges it", r.Name)
		default:
			t.fail("%s: the error does not say %s: %v", r.Name, r.Says, err)
		}
	}
}

// claims says whether the provider honours every field that a probe sets.
func (t *tester) claims(p probe) bool {
	if p.Field == operandsField && t.kind.BuiltIn() {
		return slices.Contains(t.description.Honours, p.Field)
	}
	var requests v1alpha1.Integrations
	return p.Field != "" && recode(tree{t.kind.Key: p.Request}, &requests) == nil &&
		t.kind.Unhonoured(requests, &capabilities.Provider{Honours: t.description.Honours}) == nil
}

func (t *tester) support(managed, external bool) Support {
	switch {
	case external && (t.external || !managed):
		return ExternalOnly
	case external:
		return Supported
	case managed:
		return ManagedOnly
	default:
		return Unsupported
	}
}

func (t *tester) checkDelivered(ctx context.Context, name string, p probe, with *output) {
	t.expect(name, p.expectation, with)
	if with.share != nil && !t.description.Aggregates {
		t.fail("#Integrate gives a share, and there is no #Aggregate to take it")
	}
	if p.FromStart && with.share != nil && len(with.Objects)+len(with.Pods) == 0 {
		t.note("%s is only in a share, which takes effect some time after a new app's pods have started", name)
	}
	if p.Field == "" || p.Neutral {
		return
	}
	less := t.try(ctx, "without "+name, scenario{request: without(p.Request, p.Field), with: p.With, partial: true})
	if less != nil && less.equalsWithFacts(with) {
		t.fail("%s is in honours, but changes nothing", name)
	}
}

func (t *tester) expect(name string, want expectation, got *output) {
	text := got.String()
	for _, pattern := range want.Carries {
		if !regexp.MustCompile(pattern).MatchString(text) {
			t.fail("%s: nothing that the provider makes has %s", name, pattern)
		}
	}
	for _, pattern := range want.Facts {
		if !regexp.MustCompile(pattern).Match(got.facts) {
			t.fail("%s: the app's facts lack %s: %s", name, pattern, got.facts)
		}
	}
	for _, pattern := range want.Nowhere {
		if found := regexp.MustCompile(pattern).FindString(text); found != "" {
			t.fail("%s: what the provider makes or installs has %s, and must not", name, found)
		}
	}
	// A component may have its own reasons to name anything, so only what is made for the app counts here.
	text = (&output{Objects: got.Objects, Pods: got.Pods}).String()
	for _, pattern := range want.Omits {
		if found := regexp.MustCompile(pattern).FindString(text); found != "" {
			t.fail("%s: what the provider makes has %s, and must not", name, found)
		}
	}
}

func (t *tester) checkSettings(ctx context.Context) {
	// Settings shape what is installed, except for a proxy's, which each Addon carries.
	if t.external && !t.kind.InjectsProxy {
		t.note("the settings are for whoever installs the provider")
		return
	}
	full := t.try(ctx, "every delivered field", scenario{request: t.everything})
	for _, p := range t.suite.SettingProbes {
		base, request := full, t.everything
		if p.Request != nil {
			base, request = t.try(ctx, "without "+p.Name, scenario{request: p.Request, partial: true}), p.Request
		}
		with := t.try(ctx, p.Name, scenario{settings: p.Settings, request: request})
		feature := Feature{Name: "spec." + p.Name, Support: Unsupported}
		if with != nil {
			feature.Support = Supported
			t.expect(p.Name, p.expectation, with)
			if base != nil && !p.Neutral && base.equals(with) {
				t.fail("%s changes nothing, and is not reported in out.unsupported", p.Name)
			}
		}
		t.report.Features = append(t.report.Features, feature)
	}
}
