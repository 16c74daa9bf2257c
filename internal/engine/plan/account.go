package plan

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"capstan.dev/capstan/internal/cluster/fields"
	"capstan.dev/capstan/internal/cluster/kube"
	"capstan.dev/capstan/internal/object"
)

// clearAccountCopy lets a workload leave its ServiceAccount. The server keeps serviceAccountName and its older name,
// serviceAccount, equal. So when an apply removes the one that the chart had, the other brings it back, and the pods
// then name an account that is pruned. The apply has to remove that copy too.
func (d *draft) clearAccountCopy(ctx context.Context) error {
	template, isWorkload := object.PodTemplatePath(d.Entry.GroupKind())
	field := func(name string) []string { return slices.Concat(template, []string{"spec", name}) }
	account := func(u *unstructured.Unstructured, name string) string {
		value, _, _ := unstructured.NestedString(u.Object, field(name)...)
		return value
	}
	const current, older = "serviceAccountName", "serviceAccount"
	if !isWorkload || account(d.Desired, current) != "" || account(d.Desired, older) == account(d.Result, current) {
		return nil
	}

	merged := fields.Merge(d.Live, d.Desired, d.managers()).Object
	if account(merged, current) == account(merged, older) {
		return nil // Someone else has named the account.
	}
	stale := current
	if account(merged, current) == "" {
		stale = older
	}
	path, set := fields.Locate(d.Live, field(stale))
	if !set || d.ignores(path) {
		return nil
	}
	result, err := d.client.TryUpdate(ctx, d.Live, fields.Without(merged, path))
	if err == nil {
		d.Result, d.Takeover = result, fields.Claim(d.Live, d.managers(), path)
	} else if kube.IsRejection(err) {
		return nil // The pods of a Job cannot be changed.
	}
	return err
}
