package model

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/object"
)

// Key names an Addon.
type Key = types.NamespacedName

// KeyOf returns the key of an Addon.
func KeyOf(a *v1alpha1.Addon) Key { return Key{Namespace: a.Namespace, Name: a.Name} }

// Record is all that must last of one Addon. It is kept in the operator's namespace, where no tenant can edit it.
// Its JSON is a stored format: see package record.
type Record struct {
	Namespace       string `json:"namespace"`
	Name            string `json:"name"`
	ReleaseName     string `json:"releaseName"`
	TargetNamespace string `json:"targetNamespace"`

	// Compiled says what the latest Bundle was compiled from.
	Compiled Provenance `json:"compiled"`
	// Deployed is the last Bundle that was deployed in full.
	Deployed *Snapshot `json:"deployed,omitempty"`
	// Attempt is the deploy under way, or the one that failed last.
	Attempt *Attempt `json:"attempt,omitempty"`
	// Removal is set once uninstalling has begun.
	Removal *Removal `json:"removal,omitempty"`
	// Inventory lists every object that any attempt meant to write and that has not been let go since.
	// An object enters it before it is written.
	Inventory []Entry `json:"inventory,omitempty"`
	// History is bounded, and has the newest entry first.
	History []v1alpha1.HistoryEntry `json:"history,omitempty"`
	// HelmRevision is the newest Helm revision that Capstan wrote or took over.
	HelmRevision int `json:"helmRevision,omitempty"`
	// TakenOver is the revision of someone else's that was taken over, until Capstan has deployed on top of it.
	TakenOver int `json:"takenOver,omitempty"`
	// Diverged says how an installer's deploy differs from the spec, until the next deploy.
	Diverged string `json:"diverged,omitempty"`
	// Rejected is the failed upgrade that was rolled back. It is not tried again unasked.
	Rejected *Rejection `json:"rejected,omitempty"`
	// Held is the rollback that someone asked for, until the spec changes or a deploy is forced.
	Held *Hold `json:"held,omitempty"`
	// Earlier lists the superseded sequences whose Bundles are kept, newest first. It is replaced, never changed.
	Earlier []Kept `json:"earlier,omitempty"`
	// SealKey encrypts those of them that are kept beside their Helm records.
	SealKey []byte `json:"sealKey,omitempty"`
	// Tests is the latest run of the chart's tests that someone asked for.
	Tests *TestRun `json:"tests,omitempty"`
	// FailedJobs says why Jobs of the inventory failed that delete themselves, and whose failure would go with them.
	FailedJobs map[types.UID]string `json:"failedJobs,omitempty"`
	// Forced is the last force token that was acted on.
	Forced string `json:"forced,omitempty"`
	// Claimed says when hosts were first claimed, which decides between two Records that have the same one. A host
	// without an entry is older than any with one. The map is replaced, never changed.
	Claimed map[string]time.Time `json:"claimed,omitempty"`

	// Stored identifies the stored copy that this was read from. It is empty for a new Record.
	Stored Stored `json:"-"`
}

// Stored identifies one version of a stored Record.
type Stored struct {
	UID             types.UID
	ResourceVersion string
	// Parts names the objects that hold Bundles too large to be kept inline.
	Parts []string
	// Created is when the Secret was made, by the operator or by a restore.
	Created time.Time
	// Original says that the operator is known to have made the Secret, so that it is no copy from a backup.
	Original bool
}

// Provenance tells whether compiling again could give another Bundle.
type Provenance struct {
	// Spec and Platform are digests of the Addon's spec and of the platform as it saw it.
	Spec     string `json:"spec,omitempty"`
	Platform string `json:"platform,omitempty"`
	// Rotation is a digest of the Addon's request to rotate generated values, if it has one.
	Rotation string `json:"rotation,omitempty"`
	// Serials has the Serial of each capability that the Bundle asks for, by key.
	Serials map[string]int64 `json:"serials,omitempty"`
	// Reads lists what was read from the cluster.
	Reads []Read `json:"reads,omitempty"`
}

// Read is an object that a Bundle depends on, or all of a kind in a namespace if it has no name.
type Read struct {
	object.Ref
	// Platform says that it was read with the operator's rights.
	Platform bool `json:"platform,omitempty"`
	// Digest is of the content that was read. It is empty for an object that was absent.
	Digest string `json:"digest,omitempty"`
}

// Snapshot is a stored Bundle, and what is needed of it without unpacking it.
type Snapshot struct {
	Digest        string `json:"digest"`
	ReleaseDigest string `json:"releaseDigest,omitempty"`
	// Inherited says that an installer, not Capstan, wrote the Release's objects.
	Inherited bool `json:"inherited,omitempty"`
	Floating  bool `json:"floating,omitempty"`
	// Saw is the Release's.
	Saw *Sight `json:"saw,omitempty"`
	// Outline is the Bundle without its Basis, Release, Secrets, Requests, Pods and integration objects.
	Outline Bundle `json:"outline"`
	// Origins is the Bundle's. A Snapshot of Capstan 0.1 has none.
	Origins []Origin `json:"origins,omitempty"`
	// Packed is the compressed Bundle. Once stored, a large one is in Parts instead.
	Packed []byte   `json:"packed,omitempty"`
	Parts  []string `json:"parts,omitempty"`
}

// Rejection is an upgrade that failed and was rolled back.
type Rejection struct {
	ReleaseDigest string `json:"releaseDigest"`
	Message       string `json:"message"`
	// FullCoverage is that of its Bundle, which the digest depends on.
	FullCoverage bool `json:"fullCoverage,omitempty"`
}

// Operation is what an Attempt does.
type Operation string

// The operations. All but Sync take a sequence, write a Helm revision and run hooks.
const (
	Install  Operation = "install"
	Upgrade  Operation = "upgrade"
	Rollback Operation = "rollback"
	// Sync deploys a Bundle whose Release is deployed already, or is someone else's to deploy.
	Sync Operation = "sync"
)

// Events returns the hook events that come before and after the operation's writes. A Sync has none.
func (o Operation) Events() (pre, post HookEvent) {
	if o == Sync {
		return "", ""
	}
	return HookEvent("pre-" + o), HookEvent("post-" + o)
}

// Phase is a step of an Attempt or a Removal. Each can be repeated, so a crash only ever repeats work.
type Phase string

// The phases.
const (
	PhasePrepare   Phase = "prepare"
	PhasePreHooks  Phase = "preHooks"
	PhaseApply     Phase = "apply"
	PhasePostHooks Phase = "postHooks"
	PhasePrune     Phase = "prune"
	PhaseLate      Phase = "late"
	PhaseHealth    Phase = "health"
	PhaseTest      Phase = "test"
)

// Progress is how far an Attempt or a Removal has come.
type Progress struct {
	Phase Phase `json:"phase"`
	// Since is when the current wait began.
	Since time.Time `json:"since"`
	// HooksDone counts the finished hooks of the phase. HookStarted says that the next one's object was created.
	HooksDone   int  `json:"hooksDone,omitempty"`
	HookStarted bool `json:"hookStarted,omitempty"`
	// Tries counts how often a failed hook was run again.
	Tries   int      `json:"tries,omitempty"`
	Failure *Failure `json:"failure,omitempty"`
}

// Failure is why an Attempt or a Removal stopped.
type Failure struct {
	Reason  v1alpha1.Reason `json:"reason"`
	Message string          `json:"message"`
	Time    time.Time       `json:"time"`
}

// Attempt is one deploy.
type Attempt struct {
	Snapshot  Snapshot  `json:"snapshot"`
	Operation Operation `json:"operation"`
	// PostHooks is fixed when the attempt begins, because it decides the order of its phases.
	PostHooks v1alpha1.PostHookOrder `json:"postHooks,omitempty"`
	Began     time.Time              `json:"began"`
	// Tested says that it ends with the chart's tests. That is fixed when it begins too.
	Tested bool `json:"tested,omitempty"`
	// Amended says that the Snapshot changed in mid-attempt in all but its Release, and that the change is not
	// written yet.
	Amended bool `json:"amended,omitempty"`
	Progress
}

// TestRun is a run of the chart's tests apart from any deploy.
type TestRun struct {
	v1alpha1.TestRun
	Progress Progress `json:"progress,omitzero"`
}

// Removal is an uninstall.
type Removal struct {
	Progress
}

// Entry is one object of the inventory.
type Entry struct {
	object.Ref
	// Version is the API version that the object was last written with.
	Version string `json:"version"`
	Role    Role   `json:"role"`

	// Digest is of the content that was last written. It is empty while only the intent is recorded.
	Digest string    `json:"digest,omitempty"`
	UID    types.UID `json:"uid,omitempty"`
	// Fingerprint is of the fields that Capstan owned when it last found the object in order.
	Fingerprint string `json:"fingerprint,omitempty"`

	// Inherited marks an installer's object, which is the Addon's although it carries none of Capstan's marks.
	Inherited bool `json:"inherited,omitempty"`
	// HelmMarked says that the installer marks its objects as Helm does, so that one without the marks is not its.
	HelmMarked bool `json:"helmMarked,omitempty"`
	// Borrowed marks an object that is used and never owned.
	Borrowed bool `json:"borrowed,omitempty"`
	// Adopted and Generated protect an object.
	Adopted   bool `json:"adopted,omitempty"`
	Generated bool `json:"generated,omitempty"`
	// Stateful protects an integration's object that holds users' data.
	Stateful bool `json:"stateful,omitempty"`
	// KeepMark is the chart's keep mark, and PackageKeeps says that a rule of the package orphans the object.
	// Both outlast the chart version that had them.
	KeepMark     string `json:"keepMark,omitempty"`
	PackageKeeps bool   `json:"packageKeeps,omitempty"`
	// Transient marks a Job that deletes itself when it is done.
	Transient bool                   `json:"transient,omitempty"`
	Drift     v1alpha1.DriftStrategy `json:"drift,omitempty"`
}

// Slot identifies an Entry: a workload and the pod metadata on it are separate entries.
type Slot struct {
	object.Ref
	Pods bool
}

// Slot returns the entry's identity in an inventory.
func (e Entry) Slot() Slot { return Slot{Ref: e.Ref, Pods: e.Role == RolePods} }

// GVK returns the kind and version that the object was last written with.
func (e Entry) GVK() schema.GroupVersionKind { return e.GroupKind().WithVersion(e.Version) }

// Key returns the key of the Record's Addon.
func (r *Record) Key() Key { return Key{Namespace: r.Namespace, Name: r.Name} }

// Latest returns the Bundle being deployed, or else the one that is deployed, or nil.
func (r *Record) Latest() *Snapshot {
	if r.Attempt != nil {
		return &r.Attempt.Snapshot
	}
	return r.Deployed
}

// Snapshots returns the deployed Bundle and the one being deployed, as far as there are any.
func (r *Record) Snapshots() []*Snapshot {
	var all []*Snapshot
	if r.Deployed != nil {
		all = append(all, r.Deployed)
	}
	if r.Attempt != nil {
		all = append(all, &r.Attempt.Snapshot)
	}
	return all
}

// Released reports whether a Release was ever deployed in full, by anyone.
func (r *Record) Released() bool { return r.Deployed != nil && r.Deployed.ReleaseDigest != "" }

// Deploying reports whether the Attempt is an install, an upgrade or a rollback. It then has the newest entry of
// history.
func (r *Record) Deploying() bool { return r.Attempt != nil && r.Attempt.Operation != Sync }

// IsStored reports whether the Record was read from the cluster, or has been saved.
func (r *Record) IsStored() bool { return r.Stored.ResourceVersion != "" }

// Intend adds the objects that steps will write to the inventory, and reports whether any was new.
// An object whose kind comes late has no certain scope yet, and is added when it has.
func (r *Record) Intend(steps []Step) (added bool) {
	for _, step := range steps {
		if _, known := r.Entry(step.Entry.Slot()); !known && !step.Late {
			intent := step.Entry
			intent.Digest = ""
			r.Put(intent)
			added = true
		}
	}
	return added
}

// Put adds an entry to the inventory, or replaces the one in its slot.
func (r *Record) Put(e Entry) {
	if i := r.index(e.Slot()); i >= 0 {
		r.Inventory[i] = e
		return
	}
	r.Inventory = append(r.Inventory, e)
}

// Entry returns the inventory's entry in a slot.
func (r *Record) Entry(slot Slot) (Entry, bool) {
	if i := r.index(slot); i >= 0 {
		return r.Inventory[i], true
	}
	return Entry{}, false
}

// Drop removes an entry from the inventory.
func (r *Record) Drop(slot Slot) {
	if i := r.index(slot); i >= 0 {
		r.Inventory = slices.Delete(r.Inventory, i, i+1)
	}
}

func (r *Record) index(slot Slot) int {
	return slices.IndexFunc(r.Inventory, func(e Entry) bool { return e.Name == slot.Name && e.Slot() == slot })
}

// Clone returns a copy that can be changed freely, but for the content of its Snapshots, which never changes.
func (r *Record) Clone() *Record {
	c := *r
	c.Inventory, c.History = slices.Clone(r.Inventory), slices.Clone(r.History)
	c.Deployed, c.Attempt, c.Removal = clonePointer(r.Deployed), clonePointer(r.Attempt), clonePointer(r.Removal)
	c.Tests = clonePointer(r.Tests)
	return &c
}

func clonePointer[T any](p *T) *T {
	if p == nil {
		return nil
	}
	return new(*p)
}
