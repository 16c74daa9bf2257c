package access

import (
	"fmt"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Port is one port, a range of them, or all of a protocol.
type Port struct {
	Port     *intstr.IntOrString `json:"port,omitempty"`
	EndPort  int32               `json:"endPort,omitempty"`
	Protocol corev1.Protocol     `json:"protocol"`
}

// Ports is a set of ports. As in a NetworkPolicy, an empty one has them all.
type Ports []Port

func tcp(number int32) Port {
	return Port{Port: new(intstr.FromInt32(number)), Protocol: corev1.ProtocolTCP}
}

// span returns the first and the last number. It is empty for a name, whose number is not known.
func (p Port) span() (first, last int32) {
	switch {
	case p.Port == nil:
		return 1, math.MaxUint16
	case p.Port.Type == intstr.String:
		return 0, -1
	}
	return p.Port.IntVal, max(p.Port.IntVal, p.EndPort)
}

func (p Port) includes(other Port) bool {
	first, last := p.span()
	otherFirst, otherLast := other.span()
	within := first <= otherFirst && otherFirst <= otherLast && otherLast <= last
	sameName := otherFirst == 0 && (p.Port == nil || *p.Port == *other.Port)
	return p.Protocol == other.Protocol && (within || sameName)
}

func (p Port) intersect(other Port) (Port, bool) {
	switch {
	case p.includes(other):
		return other, true
	case other.includes(p):
		return p, true
	}
	first, last := p.span()
	otherFirst, otherLast := other.span()
	first, last = max(first, otherFirst), min(last, otherLast)
	common := Port{Port: new(intstr.FromInt32(first)), EndPort: last, Protocol: p.Protocol}
	return common, p.Protocol == other.Protocol && first <= last
}

func (p Port) String() string {
	if p.Port == nil {
		return "any " + string(p.Protocol)
	}
	text := p.Port.String()
	if p.EndPort > p.Port.IntVal {
		text += fmt.Sprint("-", p.EndPort)
	}
	if p.Protocol != corev1.ProtocolTCP {
		text += "/" + string(p.Protocol)
	}
	return text
}

func (p Ports) String() string {
	if len(p) == 0 {
		return "any"
	}
	if closed, nearlyAll := p.gaps(); nearlyAll {
		return "any but " + closed.String()
	}
	names := make([]string, len(p))
	for i, port := range p {
		names[i] = port.String()
	}
	return strings.Join(names, ",")
}

// gaps returns the TCP ports that are missing from a set that has all the others, as one beside a gate does.
func (p Ports) gaps() (missing Ports, nearlyAll bool) {
	const most = 8
	if !p.Has(Port{Protocol: corev1.ProtocolUDP}) {
		return nil, false
	}
	for number := int32(1); number <= math.MaxUint16 && len(missing) <= most; number++ {
		if port := tcp(number); !p.Has(port) {
			missing = append(missing, port)
		}
	}
	return missing, len(missing) > 0 && len(missing) <= most
}

// Has reports whether all of a Port is in the set.
func (p Ports) Has(port Port) bool {
	return len(p) == 0 || slices.ContainsFunc(p, func(own Port) bool { return own.includes(port) })
}

func (p Ports) includes(other Ports) bool {
	return len(p) == 0 || len(other) > 0 && !slices.ContainsFunc(other, func(port Port) bool { return !p.Has(port) })
}

// intersect returns the ports that are in both sets, and whether there are any.
func (p Ports) intersect(other Ports) (Ports, bool) {
	if len(p) == 0 {
		return other, true
	}
	if len(other) == 0 {
		return p, true
	}
	var common Ports
	for _, own := range p {
		for _, theirs := range other {
			port, some := own.intersect(theirs)
			if listed := len(common) > 0 && common.Has(port); some && !listed {
				common = append(common, port)
			}
		}
	}
	return common, len(common) > 0
}

// union returns the ports that are in either set.
func (p Ports) union(other Ports) Ports {
	if p.includes(other) {
		return p
	}
	if other.includes(p) {
		return other
	}
	return append(slices.DeleteFunc(slices.Clone(p), other.Has), other...)
}

// numbered replaces the names that a pod gives its ports with their numbers.
func (p Ports) numbered(numbers map[string]int32) Ports {
	resolved := slices.Clone(p)
	for i, port := range resolved {
		if port.Port != nil && numbers[port.Port.StrVal] != 0 {
			resolved[i].Port = new(intstr.FromInt32(numbers[port.Port.StrVal]))
		}
	}
	return resolved
}
