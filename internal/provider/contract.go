package provider

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/capabilities"
	"capstan.dev/capstan/internal/compile/values"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/object"
)

// The types of this file mirror the definitions of schemas/provider.cue, which explains their fields.

// contextInput is #Context.
type contextInput struct {
	Namespace  string                     `json:"namespace"`
	Provider   string                     `json:"provider"`
	Management v1alpha1.Management        `json:"management"`
	External   *v1alpha1.ExternalProvider `json:"external,omitempty"`
	Settings   json.RawMessage            `json:"settings"`
	Config     json.RawMessage            `json:"config"`
	Platform   map[string]dependencyInput `json:"platform"`
	Swapping   bool                       `json:"swapping"`
}

// dependencyInput is another capability, as a provider that requires or uses it sees it.
type dependencyInput struct {
	Settings json.RawMessage              `json:"settings"`
	Facts    json.RawMessage              `json:"facts,omitempty"`
	Peers    map[string]capabilities.Peer `json:"peers,omitzero"`
}

type installInput struct {
	contextInput
	OtherModes []string `json:"otherModes,omitempty"`
}

type installOutput struct {
	Components    map[string]json.RawMessage   `json:"components"`
	Shared        map[string]json.RawMessage   `json:"shared"`
	BorrowedCRDs  map[string]borrowedCRD       `json:"borrowedCRDs"`
	Objects       objects                      `json:"objects"`
	Facts         json.RawMessage              `json:"facts"`
	Peers         map[string]capabilities.Peer `json:"peers"`
	TunnelPorts   []int32                      `json:"tunnelPorts"`
	ProbeSources  []string                     `json:"probeSources"`
	ProxyOnNode   bool                         `json:"proxyOnNode"`
	OptOuts       []capabilities.OptOut        `json:"optOuts"`
	WarmUpSeconds int64                        `json:"warmUpSeconds"`
	Authorities   map[string]authority         `json:"authorities"`
	Gateways      map[string]gatewayName       `json:"gateways"`
	Secrets       map[string]namedSecret       `json:"secrets"`
	Unsupported   map[string]string            `json:"unsupported"`
	Warnings      []string                     `json:"warnings"`
}

type authority struct {
	Namespace  string   `json:"namespace"`
	SecretName string   `json:"secretName"`
	Keys       []string `json:"keys"`
}

type integrateInput struct {
	contextInput
	Facts   json.RawMessage              `json:"facts"`
	Peers   map[string]capabilities.Peer `json:"peers"`
	Addon   addonInput                   `json:"addon"`
	Request json.RawMessage              `json:"request"`
}

type addonInput struct {
	addonIdentity
	Workloads []*capabilities.Workload `json:"workloads"`
}

type addonIdentity struct {
	ID          string `json:"id"`
	Name        string `json:"name"`
	Namespace   string `json:"namespace"`
	ReleaseName string `json:"releaseName"`
	ObjectName  string `json:"objectName,omitempty"`
}

type integrateOutput struct {
	capabilities.Connections
	Objects     objects                `json:"objects"`
	Pods        podMetadata            `json:"pods"`
	Workloads   map[string]podMetadata `json:"workloads"`
	Secrets     []secretCopy           `json:"secrets"`
	Unsupported map[string]string      `json:"unsupported"`
	Warnings    []string               `json:"warnings"`
	Share       json.RawMessage        `json:"share"`
}

type podMetadata struct {
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
}

type secretCopy struct {
	Object   string `json:"object"`
	Pointer  string `json:"pointer"`
	Name     string `json:"name"`
	Key      string `json:"key"`
	Platform bool   `json:"platform"`
}

// share is stored in an Addon's record, as an entry of model.Integration.Shares.
type share struct {
	Addon addonIdentity   `json:"addon"`
	Share json.RawMessage `json:"share"`
}

type aggregateInput struct {
	contextInput
	Shares []share `json:"shares"`
}

type aggregateOutput struct {
	Values  map[string]json.RawMessage `json:"values"`
	Objects objects                    `json:"objects"`
}

// objects holds a function's objects by their keys in its output.
type objects map[string]*unstructured.Unstructured

// check refuses what no API server would take, and two entries that are one object.
func (o objects) check() error {
	keyOf := map[object.Ref]string{}
	for _, key := range sortedKeys(o) {
		ref := object.RefOf(o[key])
		if other, taken := keyOf[ref]; taken {
			return fmt.Errorf("objects %q and %q are both %s", other, key, ref)
		}
		keyOf[ref] = key
		if ref.Name == "" || len(ref.Name) > validation.DNS1123SubdomainMaxLength || strings.ContainsAny(ref.Name, "/%") {
			return fmt.Errorf("object %q has no valid name", key)
		}
		if ref.Namespace != "" && len(validation.IsDNS1123Label(ref.Namespace)) > 0 {
			return fmt.Errorf("object %q has no valid namespace", key)
		}
	}
	return nil
}

// check refuses metadata that would make a workload invalid, or pass for Capstan's own.
func (m podMetadata) check() error {
	errs := append(metavalidation.ValidateLabels(m.Labels, field.NewPath("labels")),
		apivalidation.ValidateAnnotations(m.Annotations, field.NewPath("annotations"))...)
	if len(errs) > 0 {
		return errs.ToAggregate()
	}
	for _, key := range []string{v1alpha1.LabelAddon, v1alpha1.LabelWorkload} {
		if _, ok := m.Labels[key]; ok {
			return fmt.Errorf("the label %s is Capstan's to set", key)
		}
	}
	return nil
}

type strictness bool

const (
	strict  strictness = true
	lenient strictness = false
)

// decode reads JSON, keeping the digits of numbers.
func decode(data []byte, into any, mode strictness) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if mode == strict {
		decoder.DisallowUnknownFields()
	}
	return decoder.Decode(into)
}

// mergeJSON merges JSON objects as values merge: key by key, the last winning.
func mergeJSON(layers ...json.RawMessage) (json.RawMessage, error) {
	var all []model.ValuesLayer
	for _, layer := range layers {
		all = append(all, model.ValuesLayer{Origin: "the provider's values", Values: layer})
	}
	merged, err := values.Merge(all)
	if err != nil {
		return nil, err
	}
	return json.Marshal(merged)
}

// overlay sets the fields of base that over has, leaving the others.
func overlay[Base, Over any](base *Base, over Over) error {
	data, err := json.Marshal(over)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, base)
}

func sortedKeys[T any](m map[string]T) []string { return slices.Sorted(maps.Keys(m)) }
