package rollout

import (
	"iter"
	"slices"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/model"
)

// Evidence is what a cluster shows of a capability, apart from its State.
type Evidence struct {
	// Capability is nil if it is not declared.
	Capability v1alpha1.Capability
	// Records has those of the Addons that exist and ask for the capability.
	Records []*model.Record
}

// Doubt says how the Evidence contradicts a State, which is nil if there is none: it is "missing" or "out of date".
// It returns "" if the State, or its absence, can be gone by.
func Doubt(s *State, key string, e Evidence) string {
	switch {
	case s == nil && e.Capability != nil && (e.served() || e.integrated(key)):
		return "missing"
	case s != nil && (e.followedLaterState(s) || e.swappedSince(s)):
		return "out of date"
	}
	return ""
}

// served reports whether the capability has the finalizer, which is added once its State is stored, and removed
// after that is deleted.
func (e Evidence) served() bool {
	return e.Capability.GetDeletionTimestamp() == nil && slices.Contains(e.Capability.GetFinalizers(), v1alpha1.Finalizer)
}

func (e Evidence) integrated(key string) bool {
	return slices.ContainsFunc(e.Records, func(r *model.Record) bool { return len(Observe(key, nil, r).Providers) > 0 })
}

// followedLaterState reports whether an Addon has followed a later State.
func (e Evidence) followedLaterState(s *State) bool {
	return slices.ContainsFunc(e.Records, func(r *model.Record) bool { return s.Offered(r.Key()).OlderThan(r, s.Key) })
}

// swappedSince reports whether status tells of a finished swap that the State does not know of.
func (e Evidence) swappedSince(s *State) bool {
	if e.Capability == nil || !s.Ready {
		return false
	}
	status := e.Capability.CommonStatus()
	atRest := status.Swap == nil && status.ObservedGeneration == e.Capability.GetGeneration() &&
		status.Provider != "" && status.Provider == e.Capability.CommonSpec().Provider
	return atRest && status.Provider != s.InEffect().Provider
}

// Rebuild returns a State that has every Addon on want, to replace one that is in Doubt and may be nil. It also names
// the Addons that this would move, all at once.
func Rebuild(s *State, key string, want *model.Revision, e Evidence) (rebuilt *State, moved []string) {
	rebuilt = Start(key, want)
	if s != nil {
		rebuilt.Ready, rebuilt.Serial, rebuilt.Stored = s.Ready, s.Serial, s.Stored
		rebuilt.Components, rebuilt.Users = slices.Clone(s.Components), s.Users
	}
	rebuilt.Ready = rebuilt.Ready || e.integrated(key)
	for _, r := range e.Records {
		if slices.ContainsFunc(r.Snapshots(), func(snapshot *model.Snapshot) bool {
			i := IntegrationOf(&snapshot.Outline, key)
			return i != nil && i.InPlace() && i.Revision != want.ID
		}) {
			moved = append(moved, r.Key().String())
		}
	}
	slices.Sort(moved)
	return rebuilt, moved
}

// LatestSerials returns, by key, the Serial of the latest State that any of the Records has seen.
func LatestSerials(records iter.Seq[*model.Record]) map[string]int64 {
	latest := map[string]int64{}
	for r := range records {
		for key, ofView := range r.Compiled.Serials {
			latest[key] = max(latest[key], ofView-1)
		}
	}
	return latest
}

// Outrank makes a State later than any that the Records have seen, such as those of an earlier capability of its kind.
func (s *State) Outrank(records []*model.Record) {
	s.Serial = max(s.Serial, LatestSerials(slices.Values(records))[s.Key])
}
