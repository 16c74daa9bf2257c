package engine

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/model"
)

// historyLimit bounds an Addon's history, and its Helm release's.
const historyLimit = 10

// openHistory gives the Attempt its sequence, and its Helm revision if it deploys a chart.
func (p *pass) openHistory(b *model.Bundle, message string) {
	entry := v1alpha1.HistoryEntry{
		Sequence: p.nextSequence(), DeployedBy: v1alpha1.DeployerOperator, Outcome: v1alpha1.OutcomeInProgress,
		Time: metav1.Now().Rfc3339Copy(), Message: message,
	}
	if p.isInstaller() {
		entry.DeployedBy = v1alpha1.DeployerInstaller
	}
	if b.HasChart() {
		p.record.HelmRevision = p.nextRevision()
		entry.ChartVersion, entry.SourceRevision = b.Release.Chart.Version, b.Release.Chart.Revision
		entry.HelmRevision = p.record.HelmRevision
	}
	p.addHistory(entry)
}

func (p *pass) addHistory(entry v1alpha1.HistoryEntry) {
	history := slices.Insert(p.record.History, 0, entry)
	p.record.History = history[:min(len(history), historyLimit)]
}

func (p *pass) nextSequence() int64 {
	if len(p.record.History) == 0 {
		return 0
	}
	return p.record.History[0].Sequence + 1
}

// abandonAttempt ends the Attempt, if there is one, without finishing it. What it wrote stays in the inventory.
func (p *pass) abandonAttempt(why string) {
	if attempt := p.record.Attempt; attempt != nil && attempt.Operation != model.Sync && p.record.History[0].Outcome == v1alpha1.OutcomeInProgress {
		p.record.History[0].Outcome, p.record.History[0].Message = v1alpha1.OutcomeFailed, why
	}
	p.record.Attempt, p.session.release = nil, nil
}

func describeOrphans(removals []model.Step) string {
	if orphans := namesOf(removals, model.ActionOrphan); orphans != "" {
		return "Left in place: " + orphans
	}
	return ""
}

// namesOf lists the objects of the steps that have an action.
func namesOf(steps []model.Step, action model.Action) string {
	var names []string
	for _, step := range steps {
		if step.Action == action {
			names = append(names, step.Entry.String())
		}
	}
	slices.Sort(names)
	return abridge(names)
}
