package record

import (
	"context"
	"fmt"
	"strconv"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"capstan.dev/capstan/internal/cluster/kube"
	"capstan.dev/capstan/internal/fault"
	"capstan.dev/capstan/internal/model"
)

const secretName = "s"

// oneSecret is an API server that holds at most one Secret.
type oneSecret struct {
	secret  *corev1.Secret
	version int
	// beforeAnswer, if it is set, runs once a write has taken effect. Its error replaces the answer.
	beforeAnswer func() error
}

func (o *oneSecret) Get(context.Context, string) (*corev1.Secret, error) { return o.secret, nil }

func (o *oneSecret) Put(_ context.Context, secret *corev1.Secret) (*corev1.Secret, error) {
	switch secrets := corev1.Resource("secrets"); {
	case o.secret == nil && secret.ResourceVersion != "":
		return nil, apierrors.NewNotFound(secrets, secretName)
	case o.secret != nil && secret.ResourceVersion == "":
		return nil, apierrors.NewAlreadyExists(secrets, secretName)
	case o.secret != nil && secret.ResourceVersion != o.secret.ResourceVersion:
		return nil, apierrors.NewConflict(secrets, secretName, nil)
	}
	o.version++
	o.secret = secret.DeepCopy()
	o.secret.ResourceVersion = strconv.Itoa(o.version)
	if o.beforeAnswer != nil {
		if err := o.beforeAnswer(); err != nil {
			return nil, err
		}
	}
	return o.secret, nil
}

func (o *oneSecret) Delete(_ context.Context, _ string, _ types.UID, resourceVersion string) error {
	if o.secret != nil && o.secret.ResourceVersion != resourceVersion {
		return apierrors.NewConflict(corev1.Resource("secrets"), secretName, nil)
	}
	o.secret = nil
	return nil
}

func textKind(format int) Kind[string] {
	return Kind[string]{Format: format, Whole: func(v *string, _ string) bool { return *v != "" }}
}

// fixture is a store of texts in format 2, with its watch and its API server.
type fixture struct {
	*WithT
	ctx      context.Context //nolint:containedctx // It is the test's.
	store    *SecretStore[string]
	watch    kube.Sink
	server   *oneSecret
	external []bool
}

func newFixture(t *testing.T, keep bool) *fixture {
	f := &fixture{WithT: NewWithT(t), ctx: t.Context(), server: &oneSecret{}}
	options := SecretOptions[string]{Changed: func(c Change[string]) { f.external = append(f.external, c.External) }}
	if keep {
		options.KeepIfDeleted = func(last *string) *string { return last }
	}
	f.store = NewSecretStore(nil, "", textKind(2), options)
	f.store.secrets, f.watch = f.server, f.store.sink(func() {})
	return f
}

func (f *fixture) secret(version, format int, text string) *corev1.Secret {
	secret, err := textKind(format).Encode(secretName, at(version), &text)
	f.Expect(err).NotTo(HaveOccurred())
	return secret
}

// answer describes what the store has in memory.
func (f *fixture) answer() string {
	switch e := f.store.Get(secretName); {
	case e.Err != nil:
		return fmt.Sprintf("%s: %v", fault.Of(e.Err).Reason, e.Err)
	case e.Value != nil:
		return *e.Value
	}
	return "missing"
}

// at identifies a version of the Secret, or none for 0.
func at(version int) model.Stored {
	if version == 0 {
		return model.Stored{}
	}
	return model.Stored{ResourceVersion: strconv.Itoa(version)}
}

type step func(*fixture)

func seen(version int, text string) step { return seenInFormat(version, 2, text) }

func seenInFormat(version, format int, text string) step {
	return func(f *fixture) { f.watch.Changed(f.secret(version, format, text), false) }
}

func seenDeleted(version int) step {
	return func(f *fixture) { f.watch.Changed(f.secret(version, 2, "last"), true) }
}

func emptyList(version int) step { return func(f *fixture) { f.watch.Synced(strconv.Itoa(version)) } }

func remember(version int, text string) step {
	return func(f *fixture) { f.store.Remember(secretName, strconv.Itoa(version), &text) }
}

func deleteOwn(version int) step {
	return func(f *fixture) { f.Expect(f.store.Delete(f.ctx, secretName, at(version))).To(Succeed()) }
}

func reload(f *fixture) { f.Expect(f.store.Reload(f.ctx, secretName)).To(Succeed()) }

func TestWhatASecretStoreAnswers(t *testing.T) {
	const damaged, tooNew = "^RecordUnusable: .* is damaged", "^RecordUnusable: .* run the newer Capstan"
	for name, tc := range map[string]struct {
		steps []step
		// want is a pattern. ifKept replaces it with KeepIfDeleted, where that makes a difference.
		want, ifKept string
	}{
		"nothing":                     {want: "^missing$"},
		"a later version":             {steps: []step{seen(9, "a"), seen(10, "b")}, want: "^b$"},
		"an earlier version":          {steps: []step{remember(10, "b"), seen(9, "a")}, want: "^b$"},
		"the event of a write":        {steps: []step{remember(5, "progress"), seen(5, "a")}, want: "^progress$"},
		"progress after the event":    {steps: []step{seen(5, "a"), remember(5, "progress")}, want: "^progress$"},
		"progress on an old version":  {steps: []step{seen(6, "b"), remember(5, "progress")}, want: "^b$"},
		"an earlier format":           {steps: []step{seenInFormat(5, 1, "a")}, want: "^a$"},
		"a later format":              {steps: []step{seen(5, "a"), seenInFormat(6, 3, "b")}, want: tooNew},
		"damage":                      {steps: []step{seen(5, "a"), seen(6, "")}, want: damaged},
		"damage that is repaired":     {steps: []step{seen(5, ""), seen(6, "a")}, want: "^a$"},
		"damage that is deleted":      {steps: []step{seen(5, "a"), seen(6, ""), seenDeleted(7)}, want: "^missing$"},
		"another's deletion":          {steps: []step{seen(5, "a"), seenDeleted(6)}, want: "^missing$", ifKept: "^a$"},
		"a deletion between watches":  {steps: []step{seen(5, "a"), emptyList(6)}, want: "^missing$", ifKept: "^a$"},
		"a deletion found by a read":  {steps: []step{seen(5, "a"), reload}, want: "^missing$", ifKept: "^a$"},
		"a list from before a write":  {steps: []step{remember(7, "a"), emptyList(6)}, want: "^a$"},
		"a restore":                   {steps: []step{seen(5, "a"), seenDeleted(6), seen(7, "b")}, want: "^b$"},
		"its own deletion":            {steps: []step{seen(5, "a"), deleteOwn(5), seenDeleted(6)}, want: "^missing$"},
		"an event from before that":   {steps: []step{remember(5, "a"), deleteOwn(5), seen(5, "a")}, want: "^missing$"},
		"the event of that first":     {steps: []step{seen(5, "a"), seenDeleted(6), deleteOwn(5)}, want: "^missing$"},
		"deleting what is not stored": {steps: []step{seen(5, "a"), seenDeleted(6), deleteOwn(0)}, want: "^missing$"},
		"deleting after a restore":    {steps: []step{seen(5, "a"), seen(7, "b"), deleteOwn(5)}, want: "^b$"},
	} {
		for _, keep := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/keep=%t", name, keep), func(t *testing.T) {
				f, want := newFixture(t, keep), tc.want
				for _, step := range tc.steps {
					step(f)
				}
				if keep && tc.ifKept != "" {
					want = tc.ifKept
				}
				f.Expect(f.answer()).To(MatchRegexp(want))
			})
		}
	}
}

func TestAWriteFromAnOutOfDateValueFailsAndCatchesUp(t *testing.T) {
	for name, tc := range map[string]struct {
		// inCluster is the Secret's version, and from the one that the value was read from. 0 is none.
		inCluster, from int
		fails           func(error) bool
		want            string
	}{
		"changed": {inCluster: 6, from: 5, fails: apierrors.IsConflict, want: "theirs"},
		"created": {inCluster: 6, from: 0, fails: apierrors.IsAlreadyExists, want: "theirs"},
		"deleted": {inCluster: 0, from: 5, fails: apierrors.IsNotFound, want: "missing"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, false)
			if tc.from > 0 {
				seen(tc.from, "old")(f)
			}
			if tc.inCluster > 0 {
				f.server.secret = f.secret(tc.inCluster, 2, "theirs")
			}
			f.Expect(f.store.Write(f.ctx, secretName, at(tc.from), new("ours"))).Error().To(Satisfy(tc.fails))
			f.Expect(f.answer()).To(Equal(tc.want))
		})
	}
}

func TestADeletionFromAnOutOfDateValueChangesNothing(t *testing.T) {
	f := newFixture(t, false)
	seen(5, "old")(f)
	f.server.secret = f.secret(6, 2, "theirs")
	f.Expect(f.store.Delete(f.ctx, secretName, at(5))).To(Satisfy(apierrors.IsConflict))
	f.Expect(f.answer()).To(Equal("old"))
}

func TestOnlyWhatOthersDoIsExternal(t *testing.T) {
	f := newFixture(t, false)
	stored, err := f.store.Write(f.ctx, secretName, at(0), new("a"))
	f.Expect(err).NotTo(HaveOccurred())
	f.store.Remember(secretName, stored.ResourceVersion, new("a"))
	f.watch.Changed(f.server.secret, false)
	seenDeleted(2)(f)
	f.Expect(f.external).To(Equal([]bool{false, true}))
	f.Expect(f.store.names()).To(BeEmpty(), "a deleted Secret takes no memory")
}

func TestEventsThatComeBeforeAWritesAnswer(t *testing.T) {
	echo := seen(1, "ours")
	for name, tc := range map[string]struct {
		events     []step
		answerLost bool
		want       string
		version    string
		external   []bool
	}{
		"its own":                    {[]step{echo}, false, "ours", "1", []bool{false}},
		"its own, and no answer":     {[]step{echo}, true, "ours", "1", []bool{true}},
		"then someone else's":        {[]step{echo, seen(2, "theirs")}, false, "theirs", "2", []bool{true}},
		"then an edit of the labels": {[]step{echo, seen(2, "ours")}, false, "ours", "2", []bool{true}},
		"only such an edit":          {[]step{seen(2, "ours")}, false, "ours", "2", []bool{true}},
		"a deletion, and no answer":  {[]step{echo, seenDeleted(2)}, true, "missing", "", []bool{true}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, false)
			f.server.beforeAnswer = func() error {
				for _, event := range tc.events {
					event(f)
				}
				if tc.answerLost {
					return context.DeadlineExceeded
				}
				return nil
			}
			stored, err := f.store.Write(f.ctx, secretName, at(0), new("ours"))
			f.Expect(err != nil).To(Equal(tc.answerLost))
			if err == nil {
				f.store.Remember(secretName, stored.ResourceVersion, new("ours"))
			}
			f.Expect(f.answer()).To(Equal(tc.want))
			f.Expect(f.store.entry(secretName).version).To(Equal(tc.version))
			f.Expect(f.external).To(Equal(tc.external))
		})
	}
}
