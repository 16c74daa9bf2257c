package conformance

import (
	"cmp"
	"path"
	"regexp"
)

// chartRule is a default of an upstream chart that breaks a promise of the capability, and the values that mend it.
type chartRule struct {
	// Chart is the chart's name.
	Chart string `json:"chart"`
	// Values is a regular expression over the JSON of the values of each component that deploys it.
	Values    string `json:"values"`
	Otherwise string `json:"otherwise"`
}

// checkCharts holds the components of a provider to the rules for the charts that they deploy.
func (t *tester) checkCharts(out *output) {
	for _, component := range out.Components {
		if component.Source == nil {
			continue
		}
		var values []byte
		if component.Values != nil {
			values = component.Values.Raw
		}
		name := cmp.Or(component.Source.Chart, path.Base(component.Source.URL))
		for _, rule := range t.suite.Charts {
			if rule.Chart == name && !regexp.MustCompile(rule.Values).Match(values) {
				t.fail("the values of the chart %s lack %s, so %s", name, rule.Values, rule.Otherwise)
			}
		}
	}
}
