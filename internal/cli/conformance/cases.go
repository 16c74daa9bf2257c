package conformance

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"capstan.dev/capstan/capabilities"
	"capstan.dev/capstan/internal/object"
	"capstan.dev/capstan/internal/phrase"
)

// CasesFile holds the suite of a defined capability, in the folder of its definition.
const CasesFile = "conformance.yaml"

//go:embed suites/*.yaml
var suiteFiles embed.FS

// CheckCases reads the cases in the folder of a kind's definition, and names each field that they leave untested.
func CheckCases(kind capabilities.Kind, folder fs.FS) error {
	s, err := loadSuite(kind, folder)
	if err != nil {
		return err
	}
	if untested := s.unprobed(kind.Fields); len(untested) > 0 {
		return fmt.Errorf("the %s of %s has no probe for %s; add one that sets each",
			CasesFile, kind.Kind, strings.Join(untested, ", "))
	}
	return nil
}

// unprobed returns those of some fields that no probe is about.
func (s *suite) unprobed(fields []string) []string {
	return slices.DeleteFunc(slices.Clone(fields), func(field string) bool {
		return slices.ContainsFunc(s.Probes, func(p probe) bool { return p.Field == field })
	})
}

// loadSuite reads a kind's suite. folder is that of its definition, or nil for a kind that comes with Capstan.
func loadSuite(kind capabilities.Kind, folder fs.FS) (*suite, error) {
	name := CasesFile
	switch {
	case kind.BuiltIn():
		folder, name = suiteFiles, "suites/"+kind.Key+".yaml"
	case folder == nil:
		folder, name = capabilities.ShippedFS(), path.Join(kind.Key, CasesFile)
	}
	s := &suite{}
	data, err := fs.ReadFile(folder, name)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil // Each field that a provider honours is then reported as untested.
	}
	if err == nil {
		err = yaml.UnmarshalStrict(data, s)
	}
	if d := kind.Definition(); err == nil && d != nil && s.Settings == nil {
		err = recode(d.Assumed, &s.Settings)
	}
	if err == nil {
		err = s.check(kind)
	}
	if err != nil {
		return nil, fmt.Errorf("the %s of %s: %w", path.Base(name), kind.Kind, err)
	}
	return s, nil
}

// check finds the cases that could not be run, or would test nothing.
func (s *suite) check(kind capabilities.Kind) error {
	var errs []error
	fail := func(at, format string, args ...any) {
		errs = append(errs, fmt.Errorf("%s: %s", at, fmt.Sprintf(format, args...)))
	}
	compile := func(at string, e expectation) {
		for _, pattern := range slices.Concat(e.Carries, e.Omits, e.Nowhere, e.Facts) {
			if _, err := regexp.Compile(pattern); err != nil {
				fail(at, "%v", err)
			}
		}
	}
	for i, p := range s.Probes {
		at := fmt.Sprintf("probes[%d]", i)
		compile(at, p.expectation)
		switch {
		case cmp.Or(p.Field, p.As) == "":
			fail(at, "give it the field that it is about")
		case p.Field == "":
		case !slices.Contains(kind.Fields, p.Field):
			fail(at, "%s has no field %q%s", kind.Kind, p.Field, phrase.Hint(p.Field, kind.Fields))
		case object.Digest(without(p.Request, p.Field)) == object.Digest(merged(p.Request)):
			fail(at, "its request does not set %s", p.Field)
		}
	}
	for i, p := range s.SettingProbes {
		at := fmt.Sprintf("settingProbes[%d]", i)
		compile(at, p.expectation)
		if p.Name == "" || len(p.Settings) == 0 {
			fail(at, "give it a name and settings")
		}
	}
	for i, r := range s.Refusals {
		at := fmt.Sprintf("refusals[%d]", i)
		compile(at, expectation{Carries: []string{r.Says}})
		if r.Name == "" || r.Says == "" {
			fail(at, "give it a name, and what the error says")
		}
	}
	for i, r := range s.Charts {
		at := fmt.Sprintf("charts[%d]", i)
		compile(at, expectation{Carries: []string{r.Values}})
		if r.Chart == "" || r.Values == "" || r.Otherwise == "" {
			fail(at, "give it a chart, its values, and what happens otherwise")
		}
	}
	if s.Text != nil {
		compile("text", s.Text.expectation)
	}
	if !kind.BuiltIn() && (s.AllPods != nil || s.Proxy != nil || s.Gates != nil) {
		fail("allPods, proxy, gates", "they are for built-in capabilities")
	}
	return errors.Join(errs...)
}
