package ledger

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"capstan.dev/capstan/internal/helm"
	"capstan.dev/capstan/internal/model"
)

// Write gives the revision of a deploy a status, and brings the earlier revisions in line with that. It makes no
// request if all are in line already.
func (l *Ledger) Write(ctx context.Context, d Deploy, status helm.Status) error {
	number := d.Record.History[0].HelmRevision
	for _, r := range l.revisions {
		if abandoned := r.Number < number && r.Status.Pending() && r.Addon == l.Addon; abandoned {
			if err := l.setStatus(ctx, d, r, helm.StatusFailed); err != nil {
				return err
			}
		}
	}

	var err error
	if i := l.revisions.Index(number); i < 0 {
		err = l.create(ctx, d, status)
	} else if r := l.revisions[i]; r.Addon == l.Addon && r.Status != status {
		err = l.setStatus(ctx, d, r, status)
	}
	if err != nil || status != helm.StatusDeployed {
		return err
	}

	for _, r := range l.revisions {
		if r.Number < number && r.Status == helm.StatusDeployed {
			if err := l.setStatus(ctx, d, r, helm.StatusSuperseded); err != nil {
				return err
			}
		}
	}
	return l.Delete(ctx, l.revisions[:max(0, len(l.revisions)-model.HistoryLimit)])
}

// Rewrite replaces the content of a revision with that of a deploy.
func (l *Ledger) Rewrite(ctx context.Context, d Deploy, r helm.Revision, status helm.Status) error {
	secret, err := d.Encode(ctx, status)
	if secret == nil {
		return err
	}
	secret.UID, secret.ResourceVersion = r.UID, r.ResourceVersion
	return l.put(ctx, d, secret)
}

func (l *Ledger) create(ctx context.Context, d Deploy, status helm.Status) error {
	expected := l.Cache.current
	switch {
	case expected == nil || expected.ResourceVersion != "":
		return l.Rewrite(ctx, d, helm.Revision{}, status)
	case status == d.Pending():
		return l.put(ctx, d, expected)
	}
	changed, err := helm.WithStatus(expected, status, d.describe(status))
	if err != nil {
		return err
	}
	return l.put(ctx, d, changed)
}

func (l *Ledger) setStatus(ctx context.Context, d Deploy, r helm.Revision, status helm.Status) error {
	secret := l.Cache.current
	if secret == nil || secret.UID != r.UID || secret.ResourceVersion != r.ResourceVersion {
		var err error
		if secret, err = l.get(ctx, r.Number); err != nil {
			return err
		}
	}
	ofDeploy, description := r.Number == d.Record.HelmRevision, ""
	if ofDeploy {
		description = d.describe(status)
	}
	changed, err := helm.WithStatus(secret, status, description)
	switch {
	case err == nil:
		return l.put(ctx, d, d.withSealed(changed, r.Number))
	case ofDeploy:
		return l.Rewrite(ctx, d, r, status) // It is damaged, and the Attempt has all that it held.
	}
	return nil // Helm passes over a record that it cannot read, so a damaged old one need not hold up a deploy.
}

// store writes a record to the release's namespace.
func (l *Ledger) store(ctx context.Context, secret *corev1.Secret) (*corev1.Secret, error) {
	rights, err := l.Identity.Rights(ctx)
	if err != nil {
		return nil, err
	}
	stored, err := rights.Addon.Secrets(l.Release.Namespace).Put(ctx, secret)
	if err != nil {
		return nil, l.explain(err)
	}
	l.Watcher.SawRevision(l.Addon, stored)
	return stored, nil
}

func (l *Ledger) put(ctx context.Context, d Deploy, secret *corev1.Secret) error {
	stored, err := l.store(ctx, secret)
	if err != nil {
		return err
	}
	_, written, _ := helm.RevisionOf(stored)
	if written.Number == d.Record.HelmRevision {
		l.Cache.current = stored
	}
	if i := l.revisions.Index(written.Number); i >= 0 {
		l.revisions[i] = written
	} else {
		l.revisions = append(l.revisions, written)
	}
	return nil
}
