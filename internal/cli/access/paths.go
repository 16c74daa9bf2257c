package access

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"capstan.dev/capstan/apis/v1alpha1"
)

// Analyse works out the paths to and from some Addons. It knows of no other NetworkPolicy than theirs.
func Analyse(apps []*App) Report {
	a := analysis{byNamespace: map[string][]*pods{}, workloads: map[string]int{}}
	report := Report{Addons: []Posture{}}
	for _, app := range apps {
		report.Addons = append(report.Addons, app.posture)
		a.byNamespace[app.posture.Namespace] = append(a.byNamespace[app.posture.Namespace], app.pods...)
		a.workloads[app.posture.Addon] = len(app.pods)
	}
	for _, app := range apps {
		a.open = append(a.open, app.routes...)
		for _, own := range app.pods {
			a.follow(own, ingress)
			a.follow(own, egress)
		}
	}
	slices.SortFunc(report.Addons, func(a, b Posture) int { return strings.Compare(a.Addon, b.Addon) })
	report.Paths, report.Blocked = a.merge(a.open), a.merge(a.withoutEffect())
	return report
}

type analysis struct {
	byNamespace map[string][]*pods
	// workloads counts each Addon's.
	workloads map[string]int
	// open and blocked have an entry for each workload, until they are merged.
	open, blocked []Path
}

// withoutEffect returns the blocked paths whose rules open nothing at all between their two Addons. It is no mistake
// that a rule which names an Addon reaches only some of its workloads.
func (a *analysis) withoutEffect() []Path {
	type use struct {
		from, to string
		grant    Grant
	}
	used := map[use]bool{}
	for _, p := range a.open {
		for _, grant := range p.AllowedBy {
			used[use{p.From.Addon, p.To.Addon, grant}] = true
		}
	}
	return slices.DeleteFunc(a.blocked, func(p Path) bool { return used[use{p.From.Addon, p.To.Addon, p.AllowedBy[0]}] })
}

// direction is that of a rule, as the pods that have it see it.
type direction int

const (
	ingress direction = iota
	egress
)

func (d direction) opposite() direction { return 1 - d }

// orient returns two ends as caller and callee.
func orient[T any](d direction, own, other T) (from, to T) {
	if d == ingress {
		return other, own
	}
	return own, other
}

// follow adds the paths that some pods' own rules give in one direction.
func (a *analysis) follow(own *pods, d direction) {
	for _, r := range own.rulesOf(d) {
		if len(r.Peers) == 0 {
			a.open = append(a.open, own.pathsWith(Party{Kind: Unisolated}, d, r)...)
		}
		for _, p := range r.Peers {
			if p.Namespace == "" {
				a.open = append(a.open, own.pathsWith(p.party(), d, r)...)
			} else {
				a.followToPods(own, d, r, p)
			}
		}
	}
}

// followToPods adds the paths of a rule whose peer is pods, which have their own say. A peer that picks out some
// Addons gives a path for each. A whole namespace stays one path, less those that do not have all of it.
func (a *analysis) followToPods(own *pods, d direction, r rule, p peer) {
	others := slices.DeleteFunc(slices.Clone(a.byNamespace[p.Namespace]), func(o *pods) bool { return !p.selects(o) })
	asAWhole, whole := len(p.Selector) == 0 || len(others) == 0, p.party()
	for _, other := range others {
		paths, refusal := connect(own, other, d, r)
		unrestricted := slices.ContainsFunc(paths, func(path Path) bool { return path.Ports.includes(own.ports(d, r)) })
		widened := slices.ContainsFunc(paths, func(path Path) bool {
			_, callee := orient(d, own, other)
			return !r.Ports.numbered(callee.portNumbers).includes(path.Ports)
		})
		if asAWhole && unrestricted && !widened {
			continue
		}
		a.open, whole.Except = append(a.open, paths...), append(whole.Except, other.party())
		if len(paths) == 0 && !asAWhole && r.declared() {
			blocked := own.pathWith(other.party(), d, r)
			blocked.Refusal, blocked.MTLS = refusal, false
			a.blocked = append(a.blocked, blocked)
		}
	}
	if asAWhole {
		whole.Except = a.mergeParties(whole.Except)
		a.open = append(a.open, own.pathsWith(whole, d, r)...)
	}
}

// connect returns what the other end and the mesh leave of a rule or, if that is nothing, why.
func connect(own, other *pods, d direction, r rule) (paths []Path, refusal string) {
	caller, callee := orient(d, own, other)
	refusal = fmt.Sprintf("%s has no %s rule for it", other.addon, [...]string{"ingress", "egress"}[d.opposite()])
	for _, answer := range other.rulesFor(own, d.opposite()) {
		ports, common := r.Ports.numbered(callee.portNumbers).intersect(answer.Ports.numbered(callee.portNumbers))
		if tunnelled, some := throughTunnel(caller, callee, r, answer); some && common {
			ports = ports.union(tunnelled)
		} else if some {
			ports, common = tunnelled, true
		}
		if !common {
			refusal = "the two ends name different ports"
			continue
		}
		if callee.strict && !caller.meshed {
			if ports, common = callee.withoutMTLS(ports); !common {
				refusal = fmt.Sprintf("%s is not in the mesh, and %s admits only mTLS", caller.addon, callee.addon)
				continue
			}
		}
		sent, received := orient(d, own.grant(r), other.grant(answer))
		paths = append(paths, Path{
			From: caller.party(), To: callee.party(), Ports: ports, MTLS: callee.needsMTLS(ports),
			AllowedBy: slices.Compact(slices.Concat([]Grant{}, received, sent)),
		})
	}
	return paths, refusal
}

// pathWith returns the path of one rule, as if the other end had no say.
func (p *pods) pathWith(other Party, d direction, r rule) Path {
	path := Path{Ports: p.ports(d, r), AllowedBy: p.grant(r)}
	path.From, path.To = orient(d, p.party(), other)
	path.MTLS = d == ingress && p.needsMTLS(path.Ports)
	return path
}

// pathsWith is pathWith and, where only some of its ports need mTLS, a second path for the others.
func (p *pods) pathsWith(other Party, d direction, r rule) []Path {
	path := p.pathWith(other, d, r)
	if ports, some := p.withoutMTLS(path.Ports); path.MTLS && some {
		plain := path
		plain.Ports, plain.MTLS = ports, false
		return []Path{path, plain}
	}
	return []Path{path}
}

// ports returns those of one of the pods' own rules. Only an ingress rule names them as these pods do.
func (p *pods) ports(d direction, r rule) Ports {
	if d == ingress {
		return r.Ports.numbered(p.portNumbers)
	}
	return r.Ports
}

// rulesOf returns those of one direction. Pods that are not isolated have one that admits everything.
func (p *pods) rulesOf(d direction) []rule {
	if !p.isolated[d] {
		return []rule{{}}
	}
	return p.rules[d]
}

// rulesFor returns the rules that admit other pods.
func (p *pods) rulesFor(other *pods, d direction) []rule {
	return slices.DeleteFunc(slices.Clone(p.rulesOf(d)), func(r rule) bool {
		return len(r.Peers) > 0 && !slices.ContainsFunc(r.Peers, func(peer peer) bool { return peer.selects(other) })
	})
}

func (p *pods) grant(r rule) []Grant {
	if r.Origin == "" {
		return []Grant{}
	}
	return []Grant{{Addon: p.addon, Field: r.Origin}}
}

// withoutMTLS returns those of some ports that a caller outside the mesh can use. A mesh carries only TCP.
func (p *pods) withoutMTLS(ports Ports) (Ports, bool) {
	usable := slices.Clone(p.plaintext)
	for _, port := range ports {
		if port.Protocol != corev1.ProtocolTCP {
			usable = append(usable, port)
		}
	}
	if len(usable) == 0 {
		return nil, false
	}
	return ports.intersect(usable)
}

// needsMTLS reports whether any of some ports is closed to callers outside the mesh.
func (p *pods) needsMTLS(ports Ports) bool {
	usable, some := p.withoutMTLS(ports)
	return p.strict && (!some || !usable.includes(ports))
}

// declared reports whether an author wrote the rule. The others are derived, and may have nobody at the other end.
func (r rule) declared() bool {
	return strings.HasPrefix(r.Origin, v1alpha1.KeyNetwork+".ingress.") ||
		strings.HasPrefix(r.Origin, v1alpha1.KeyNetwork+".egress.")
}
