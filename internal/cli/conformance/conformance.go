// Package conformance tests a provider against what its capability promises to apps. There is one suite for each
// capability, in suites/ or beside its definition, and it looks for what an app needs in whatever kinds of object a
// provider makes.
package conformance

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/fault"
	"capstan.dev/capstan/internal/object"
	"capstan.dev/capstan/internal/provider"
)

// Options are what a provider may need to be tested.
type Options struct {
	// Config is the provider's config, for one whose defaults are not enough.
	Config json.RawMessage
	// CRDs check the provider's objects. Kinds that have none here are reported as not checked.
	CRDs *CRDs
	// Definition is the folder of the capability's definition, with its CasesFile. It is nil for one that ships.
	Definition fs.FS
}

// Report is what a run found.
type Report struct {
	// Provider is the definition's name.
	Provider string `json:"provider"`
	// MinKubernetesVersion is empty if the provider states none.
	MinKubernetesVersion string    `json:"minKubernetesVersion,omitempty"`
	Checks               []Check   `json:"checks"`
	Features             []Feature `json:"features"`
	// Objects holds each different object that the provider made, for an app or for the platform.
	Objects []*unstructured.Unstructured `json:"-"`
}

// Check is the result of one check.
type Check struct {
	Name string `json:"name"`
	// Problems is empty if it passed.
	Problems []string `json:"problems,omitempty"`
	// Notes say what it could not judge.
	Notes []string `json:"notes,omitempty"`
}

// Feature says whether the provider delivers a field of a request, or a setting.
type Feature struct {
	// Name starts with "spec." for a setting of the capability.
	Name    string  `json:"name"`
	Support Support `json:"support"`
}

// Support says under which management a feature is delivered.
type Support string

// The degrees of support.
const (
	Supported    Support = "yes"
	ManagedOnly  Support = "Managed only"
	ExternalOnly Support = "External only"
	Unsupported  Support = "Unsupported"
)

// Passed reports whether no check found a problem.
func (r *Report) Passed() bool {
	return !slices.ContainsFunc(r.Checks, func(c Check) bool { return len(c.Problems) > 0 })
}

// tester runs a suite against one provider, and collects the Report.
type tester struct {
	*harness
	crds   *CRDs
	report *Report
	check  *Check

	// broken says that one of the provider's functions failed, after which further checks would mean nothing.
	broken bool
	// external says that the provider can only be External, so that every check runs it so.
	external bool
	// delivered lists the probes of the fields that the provider delivers, and everything merges their requests.
	delivered  []probe
	everything tree
	// outputs holds every one that a check has seen.
	outputs []*output
}

// Run tests a provider, in each of its modes unless the config chooses one. It returns an error only if the provider
// does not load, or ctx ends.
func Run(
	ctx context.Context, runtime *provider.Runtime, definition *v1alpha1.CapabilityProvider, options Options,
) (*Report, error) {
	description, err := runtime.Check(ctx, definition)
	if err != nil {
		return nil, err
	}
	report, err := runChecks(ctx, runtime, definition, description, options)
	if err != nil {
		return nil, err
	}
	for mode, config := range otherModes(description, options.Config) {
		options.Config = config
		other, err := runChecks(ctx, runtime, definition, description, options)
		if err != nil {
			return nil, err
		}
		report.addMode(mode, other)
	}
	return report, nil
}

func runChecks(
	ctx context.Context, runtime *provider.Runtime, definition *v1alpha1.CapabilityProvider,
	description *provider.Description, options Options,
) (*Report, error) {
	kind := runtime.Kinds().Named(description.Capability)
	suite, err := loadSuite(kind, options.Definition)
	if err != nil {
		return nil, err
	}
	t := &tester{
		harness: &harness{
			runtime: runtime, definition: definition, description: description, config: options.Config,
			kind: kind, suite: suite,
		},
		crds:   options.CRDs,
		report: &Report{Provider: definition.Name, MinKubernetesVersion: description.MinKubernetesVersion},
	}
	for _, check := range []struct {
		name string
		run  func(context.Context)
	}{
		{"it installs, or says that it must be External", t.checkInstall},
		{"its config is closed", t.checkConfig},
		{"it suits the clusters that it may meet", t.checkCluster},
		{"each field is delivered or reported", t.checkFields},
		{"each setting is delivered or reported", t.checkSettings},
		{"what the platform does not allow is refused", t.checkRefusals},
		{"it acts on the app's pods", t.checkPods},
		{"names are unique and within limits", t.checkNames},
		{"text stays text", t.checkText},
		{"what is no longer asked for goes", t.checkRemoval},
		{"selectors and ports match the app", t.checkTargets},
		{"a gate is confined, and takes text as text", t.checkGates},
		{"a swap to it leaves no gap", t.checkSwap},
		{"objects are valid", t.checkObjects},
		{"health rules wait for a controller", t.checkHealth},
	} {
		t.check = &Check{Name: check.name}
		check.run(ctx)
		t.report.Checks = append(t.report.Checks, *t.check)
		if t.broken {
			t.report.Features = nil
			break
		}
	}
	t.report.Objects = t.objects()
	return t.report, ctx.Err()
}

func (t *tester) fail(format string, args ...any) {
	t.check.Problems = withNew(t.check.Problems, format, args...)
}

func (t *tester) note(format string, args ...any) {
	t.check.Notes = withNew(t.check.Notes, format, args...)
}

func withNew(lines []string, format string, args ...any) []string {
	if line := fmt.Sprintf(format, args...); !slices.Contains(lines, line) {
		return append(lines, line)
	}
	return lines
}

// try runs a scenario. It returns nil if the provider reports it as Unsupported, which is allowed, and if it
// fails, which is recorded as a problem.
func (t *tester) try(ctx context.Context, what string, s scenario) *output {
	s.external = s.external || t.external
	out, err := t.run(ctx, s)
	if err != nil {
		reason := fault.Of(err).Reason
		refused := s.partial && !t.kind.BuiltIn() &&
			(reason == v1alpha1.ReasonNotAllowed || reason == v1alpha1.ReasonInvalidSpec)
		if reason != v1alpha1.ReasonUnsupported && !refused {
			t.fail("%s: %v", what, err)
			t.broken = true
		}
		return nil
	}
	t.outputs = append(t.outputs, out)
	return out
}

// objects returns each different object of every output.
func (t *tester) objects() []*unstructured.Unstructured {
	var all []*unstructured.Unstructured
	seen := map[string]bool{}
	for _, out := range t.outputs {
		made := slices.Clone(out.platformObjects)
		for _, o := range out.Objects {
			made = append(made, o.Content)
		}
		for _, u := range made {
			if digest := object.Digest(u); !seen[digest] {
				all, seen[digest] = append(all, u), true
			}
		}
	}
	return all
}
