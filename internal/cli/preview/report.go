// Package preview turns plans into what people and programs read: actions, the rules behind them, and diffs with
// every secret masked.
package preview

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/cluster/fields"
	"capstan.dev/capstan/internal/engine"
	"capstan.dev/capstan/internal/fault"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/object"
)

// OperationUninstall is the deploy of an Addon whose source has been taken away.
const OperationUninstall = "uninstall"

const whyNamespace = "it is the target namespace"

// Addon is what would happen to one Addon.
type Addon struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Operation is install, upgrade, sync (everything but the chart), uninstall (the chart goes and the Addon stays)
	// or delete. It is empty if there is no plan.
	Operation string   `json:"operation,omitempty"`
	Objects   []Change `json:"objects,omitempty"`
	// Closes describes the paths that would close, because the platform now requires an integration.
	Closes []string `json:"closes,omitempty"`
	// NotAllowed says what the Addon has that the platform does not allow. It is deployed, and is not Ready.
	NotAllowed []string `json:"notAllowed,omitempty"`
	// Objections lists its workloads whose pods the platform would refuse or report.
	Objections []Objection `json:"objections,omitempty"`
	Warnings   []string    `json:"warnings,omitempty"`
	// Reason and Message say why the Addon would be refused.
	Reason  v1alpha1.Reason `json:"reason,omitempty"`
	Message string          `json:"message,omitempty"`

	// integrations are those of the Bundle that would be deployed.
	integrations []model.Integration
}

// Change is what would happen to one object.
type Change struct {
	object.Ref
	Action model.Action `json:"action"`
	// Why names the rule that decided the action, or says why the object is refused.
	Why string `json:"why,omitempty"`
	// Unverified says why the write could not be dry-run.
	Unverified string `json:"unverified,omitempty"`
	// Restarts says that the change replaces the workload's pods.
	Restarts bool `json:"restarts,omitempty"`
	// Diff is a unified diff of the object's YAML.
	Diff string `json:"diff,omitempty"`
}

// Of describes the outcome of planning an Addon, which is either a Preview or an error.
func Of(key model.Key, p *engine.Preview, err error) Addon {
	a := Addon{Namespace: key.Namespace, Name: key.Name}
	if err == nil {
		err = p.Refusal
		a.Operation, a.Warnings = cmp.Or(string(p.Operation), "delete"), p.Warnings
		if uninstalls(p) {
			a.Operation = OperationUninstall
		}
		a.noteRequirements(p.Bundle)
		if p.Namespace != nil {
			a.Objects = append(a.Objects, Change{Ref: object.RefOf(p.Namespace), Action: model.ActionCreate, Why: whyNamespace})
		}
		for _, step := range slices.Concat(p.Steps, p.Removals) {
			// An object that is gone already, such as a hook's, is nothing to tell.
			if step.Action != model.ActionForget || step.Live != nil || step.Entry.Borrowed {
				a.Objects = append(a.Objects, changeOf(step, p))
			}
		}
	}
	if f := fault.Of(err); f != nil {
		a.Reason, a.Message = f.Reason, f.Error()
	}
	return a
}

// uninstalls reports whether a deploy takes the chart away.
func uninstalls(p *engine.Preview) bool {
	return p.Operation != model.Sync && p.Deployed != nil && p.Deployed.HasChart() && p.Bundle != nil &&
		!p.Bundle.HasChart()
}

func changeOf(step model.Step, p *engine.Preview) Change {
	c := Change{Ref: step.Entry.Ref, Action: step.Action, Why: step.Why, Unverified: step.Unverified}
	switch step.Action {
	case model.ActionRefuse:
		i := slices.IndexFunc(p.Problems, func(problem model.Problem) bool { return problem.Ref == c.Ref })
		c.Why = p.Problems[i].Message
	case model.ActionUpdate, model.ActionAdopt, model.ActionReplace:
		after := cmp.Or(step.Result, step.Desired)
		if after == nil {
			break
		}
		c.Diff = diff(step.Live, after, p.Redactor)
		c.Restarts = restarts(step.Live, after) || step.Action == model.ActionReplace && runsPods(after)
		if step.Takeover != nil {
			c.Why += "; fields that an earlier deploy set and the chart does not are removed too"
		}
	default:
	}
	return c
}

// runsPods reports whether an object's pods follow its template. A CronJob's do only from its next run.
func runsPods(u *unstructured.Unstructured) bool {
	_, workload := object.FindPodTemplate(u)
	return workload && u.GetKind() != "CronJob"
}

// restarts reports whether an update replaces a workload's pods.
func restarts(before, after *unstructured.Unstructured) bool {
	path, _ := object.FindPodTemplate(after)
	inTemplate := func(at string) bool { return strings.HasPrefix(at, strings.Join(path, ".")) }
	return runsPods(after) && slices.ContainsFunc(fields.Changed(before, after), inTemplate)
}

// Refused reports whether the Addon would not be deployed.
func (a Addon) Refused() bool { return a.Reason != "" }

// Changes reports whether anything would be written. A new revision counts, even if no object changes.
func (a Addon) Changes() bool {
	return a.Operation == string(model.Install) || a.Operation == string(model.Upgrade) ||
		a.Operation == OperationUninstall ||
		slices.ContainsFunc(a.Objects, func(c Change) bool { return c.Action.Writes() })
}
