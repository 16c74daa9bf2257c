package capability

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/object"
	"capstan.dev/capstan/internal/phrase"
	"capstan.dev/capstan/internal/platform"
)

// proxyInterval is how often pods are listed while some keep an old proxy. Nothing watches pods.
const proxyInterval = 10 * time.Second

// proxySurvey is the last look for pods that are older than the mesh's version.
type proxySurvey struct {
	upgrade, taken time.Time
	workloads      []string
}

// warnOfOldProxies names the workloads that have pods from before the mesh's last upgrade. A pod gets its proxy when
// it is made, and keeps it.
func (p *pass) warnOfOldProxies(ctx context.Context, target platform.Installation) {
	if !p.kind.InjectsProxy || target.ProxyOnNode {
		return
	}
	var upgrade time.Time
	for _, c := range target.Components {
		if r := p.Records.Peek(model.KeyOf(c.Addon)); r != nil && !c.Shared && lastUpgrade(r.History).After(upgrade) {
			upgrade = lastUpgrade(r.History)
		}
	}
	if upgrade.IsZero() {
		return
	}
	last := &p.memo.proxies
	mayHaveRestarted := len(last.workloads) > 0 && time.Since(last.taken) >= proxyInterval
	if !last.upgrade.Equal(upgrade) || mayHaveRestarted {
		workloads, err := p.workloadsFrom(ctx, upgrade)
		if err != nil {
			p.warn("it is not known which pods keep the proxy from before the upgrade of %s: %v", target.Provider, err)
			p.recheckIn(proxyInterval)
			return
		}
		*last = proxySurvey{upgrade: upgrade, taken: time.Now(), workloads: workloads}
	}
	if len(last.workloads) > 0 {
		p.warn("these have pods from before the upgrade of %s, which keep the old proxy until they are restarted: %s",
			target.Provider, phrase.List(last.workloads, platform.MaxListed))
		p.recheckIn(max(proxyInterval-time.Since(last.taken), time.Millisecond))
	}
}

// lastUpgrade returns when the deploy began that brought the chart version that is deployed now, unless that was the
// first in the history.
func lastUpgrade(history []v1alpha1.HistoryEntry) time.Time {
	deployed := slices.DeleteFunc(slices.Clone(history), func(e v1alpha1.HistoryEntry) bool {
		return e.Outcome != v1alpha1.OutcomeDeployed
	})
	for i := 1; i < len(deployed); i++ {
		if deployed[i].ChartVersion != deployed[0].ChartVersion {
			return deployed[i-1].Time.Time
		}
	}
	return time.Time{}
}

// workloadsFrom lists the users' workloads in the mesh that have a running pod which was made by a certain time.
func (p *pass) workloadsFrom(ctx context.Context, limit time.Time) ([]string, error) {
	// meshed is by the namespace and the label that an Addon's pods have.
	meshed := map[model.Key]platform.User{}
	for _, u := range p.subject.Users {
		if u.Complete() && len(u.Providers) > 0 {
			meshed[model.Key{Namespace: u.Record.TargetNamespace, Name: u.Record.Name}] = u
		}
	}
	found := map[object.Ref]platform.User{}
	pods := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return p.Client.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("pods")).List(ctx, options)
	})
	running := metav1.ListOptions{LabelSelector: v1alpha1.LabelAddon, FieldSelector: "status.phase=Running"}
	if err := pods.EachListItem(ctx, running, func(item runtime.Object) error {
		pod, ok := item.(*metav1.PartialObjectMetadata)
		if !ok || pod.DeletionTimestamp != nil || pod.CreationTimestamp.After(limit) {
			return nil
		}
		if u, ok := meshed[model.Key{Namespace: pod.Namespace, Name: pod.Labels[v1alpha1.LabelAddon]}]; ok {
			found[workloadOf(pod)] = u
		}
		return nil
	}); err != nil {
		return nil, fmt.Errorf("list pods: %w", err)
	}

	var names []string
	for _, workload := range slices.SortedFunc(maps.Keys(found), object.Ref.Compare) {
		if !p.excluded(ctx, found[workload], workload.Name) {
			names = append(names, workload.String())
		}
	}
	return names, nil
}

// excluded reports whether a user is known to keep a workload out of the mesh.
func (p *pass) excluded(ctx context.Context, u platform.User, workload string) bool {
	bundle, err := p.Records.Unpack(ctx, u.Record.Latest())
	if err != nil {
		return false
	}
	for _, pattern := range p.kind.References(bundle.Requests).Excluded {
		if matches, _ := path.Match(pattern, workload); matches { // The glob has been validated.
			return true
		}
	}
	return false
}

// workloadOf returns what a person restarts to replace a pod.
func workloadOf(pod *metav1.PartialObjectMetadata) object.Ref {
	owner := metav1.GetControllerOf(pod)
	if owner == nil {
		return object.Ref{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name}
	}
	if name, ok := strings.CutSuffix(owner.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]); ok {
		return object.Ref{Kind: "Deployment", Namespace: pod.Namespace, Name: name}
	}
	return object.Ref{Kind: owner.Kind, Namespace: pod.Namespace, Name: owner.Name}
}
