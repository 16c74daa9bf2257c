package platform

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/capabilities"
	"capstan.dev/capstan/internal/cluster/record"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/platform/rollout"
)

// Specs is the platform as a cluster declares it.
type Specs struct {
	// Kinds has those that can be declared.
	Kinds capabilities.Registry
	// Capabilities is by key.
	Capabilities map[string]v1alpha1.Capability
	Definitions  []*v1alpha1.CapabilityProvider
}

// Snapshot is all that the cluster holds about its platform. Its objects are shared with caches: do not change them.
type Snapshot struct {
	Specs
	// Namespace is the operator's.
	Namespace string

	Addons  map[model.Key]*v1alpha1.Addon
	Records map[model.Key]*model.Record
	// UnreadableRecords says why each Record that is stored, and is not in Records, cannot be read.
	UnreadableRecords map[model.Key]error
	// Verdicts returns the health of an Addon's integrations, by key. It is nil outside the operator.
	Verdicts func(model.Key) map[string]model.Verdict

	// States has the capabilities' stored states, and UnreadableStates why any other cannot be read, both by key.
	States           map[string]*rollout.State
	UnreadableStates map[string]error
	// Doubts says, by key, why a State or its absence is not to be trusted: the rest of the cluster contradicts it.
	Doubts map[string]string

	// assumed has, by key, the capabilities as they will be once the edits of a preview are rolled out.
	assumed map[string]model.Capability
}

// Sources is where a Snapshot is read from.
type Sources struct {
	Namespace string
	// Reader reads Capstan's own kinds. A cluster that lacks their CRDs counts as empty.
	Reader client.Reader
	// Records and States must be loaded, or watching.
	Records  *record.Store
	States   *rollout.Store
	Verdicts func(model.Key) map[string]model.Verdict
}

// ReadSpecs returns a cluster's capabilities of some kinds, and its providers' definitions.
func ReadSpecs(ctx context.Context, reader client.Reader, kinds capabilities.Registry) (Specs, error) {
	specs := Specs{Kinds: kinds, Capabilities: map[string]v1alpha1.Capability{}}
	for _, kind := range kinds.Kinds() {
		if capability, err := ReadCapability(ctx, reader, kind); err != nil {
			return Specs{}, err
		} else if capability != nil {
			specs.Capabilities[kind.Key] = capability
		}
	}
	var list v1alpha1.CapabilityProviderList
	if err := reader.List(ctx, &list, client.UnsafeDisableDeepCopy); ignoreAbsent(err) != nil {
		return Specs{}, err
	}
	for i := range list.Items {
		specs.Definitions = append(specs.Definitions, &list.Items[i])
	}
	return specs, nil
}

// Read returns a Snapshot of the cluster that has these Specs.
func Read(ctx context.Context, specs Specs, from Sources) (*Snapshot, error) {
	var addons v1alpha1.AddonList
	if err := from.Reader.List(ctx, &addons, client.UnsafeDisableDeepCopy); ignoreAbsent(err) != nil {
		return nil, err
	}
	s := &Snapshot{
		Specs: specs, Namespace: from.Namespace, Verdicts: from.Verdicts,
		Addons:  make(map[model.Key]*v1alpha1.Addon, len(addons.Items)),
		Records: make(map[model.Key]*model.Record, len(addons.Items)), UnreadableRecords: map[model.Key]error{},
		States: map[string]*rollout.State{}, UnreadableStates: map[string]error{},
	}
	for i := range addons.Items {
		s.Addons[model.KeyOf(&addons.Items[i])] = &addons.Items[i]
	}
	for _, r := range from.Records.List() {
		s.Records[r.Key()] = r
	}
	for _, key := range from.Records.Unusable() {
		if r, err := from.Records.Get(ctx, key); err != nil {
			s.UnreadableRecords[key] = err
		} else if r != nil {
			s.Records[key] = r
		}
	}
	s.addStoredKinds(from.States)
	for _, kind := range s.Kinds.Kinds() {
		if state, err := from.States.Get(kind.Key); err != nil {
			s.UnreadableStates[kind.Key] = err
		} else if state != nil {
			s.States[kind.Key] = state
		}
	}
	s.findDoubts()
	return s, nil
}

func ignoreAbsent(err error) error {
	if meta.IsNoMatchError(err) {
		return nil
	}
	return client.IgnoreNotFound(err)
}

// findDoubts checks the State of every capability, since they share components and read each other's settings.
func (s *Snapshot) findDoubts() {
	s.Doubts = map[string]string{}
	followed := rollout.LatestSerials(maps.Values(s.Records))
	for _, kind := range s.Kinds.Kinds() {
		unused := s.States[kind.Key] == nil && s.Capabilities[kind.Key] == nil // This spares a pass over every Record.
		if unused || s.UnreadableStates[kind.Key] != nil {
			continue
		}
		state, evidence := s.States[kind.Key], rollout.Evidence{Capability: s.Capabilities[kind.Key]}
		if state == nil || followed[kind.Key] > state.Serial { // Otherwise no Record can speak against it.
			evidence = s.evidence(kind.Key)
		}
		if doubt := rollout.Doubt(state, kind.Key, evidence); doubt != "" {
			s.Doubts[kind.Key] = fmt.Sprintf("its stored state, Secret %s/%s, is %s",
				s.Namespace, rollout.SecretName(kind.Key), doubt)
		}
	}
}

func (s *Snapshot) evidence(key string) rollout.Evidence {
	evidence := rollout.Evidence{Capability: s.Capabilities[key]}
	for addon, r := range s.Records {
		if s.Addons[addon] != nil && rollout.Asks(r, key) {
			evidence.Records = append(evidence.Records, r)
		}
	}
	return evidence
}

// SetState replaces a capability's State with one that is trusted.
func (s *Snapshot) SetState(state *rollout.State) {
	s.States[state.Key] = state
	delete(s.Doubts, state.Key)
}

// unknown says why a capability's State is not known, or returns "".
func (s *Snapshot) unknown(key string) string {
	if err := s.UnreadableStates[key]; err != nil {
		return err.Error()
	}
	return s.Doubts[key]
}

// sortedStates returns the States in the order of their keys.
func (s *Snapshot) sortedStates() []*rollout.State {
	return slices.SortedFunc(maps.Values(s.States), func(a, b *rollout.State) int { return strings.Compare(a.Key, b.Key) })
}

func (s *Snapshot) allRecords() []*model.Record { return slices.Collect(maps.Values(s.Records)) }

// liveComponent returns the Addon of that name in the operator's namespace, or nil. It may be someone else's.
func (s *Snapshot) liveComponent(name string) *v1alpha1.Addon {
	return s.Addons[model.Key{Namespace: s.Namespace, Name: name}]
}
