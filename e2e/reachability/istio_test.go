package reachability

import (
	"cmp"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// istioPolicies models both modes with policies that select workloads, and no default for the mesh or a namespace.
type istioPolicies struct {
	authentications []scoped[peerAuthentication]
	authorizations  []scoped[istioAuthorization]
}

type peerAuthentication struct {
	Selector      metav1.LabelSelector `json:"selector"`
	MTLS          istioMTLS            `json:"mtls"`
	PortLevelMTLS map[string]istioMTLS `json:"portLevelMtls"`
}

type istioMTLS struct {
	Mode string `json:"mode"`
}

type istioAuthorization struct {
	Selector metav1.LabelSelector `json:"selector"`
	Action   string               `json:"action"`
	Rules    []istioRule          `json:"rules"`
}

type istioRule struct {
	From []struct {
		Source istioSource `json:"source"`
	} `json:"from"`
	To []struct {
		Operation struct {
			Ports []string `json:"ports"`
		} `json:"operation"`
	} `json:"to"`
}

type istioSource struct {
	Namespaces      []string `json:"namespaces"`
	Principals      []string `json:"principals"`
	NotPrincipals   []string `json:"notPrincipals"`
	ServiceAccounts []string `json:"serviceAccounts"`
}

func hasSidecar(pod endpoint) bool { return pod.labels["sidecar.istio.io/inject"] == "true" }

func inIstio(pod endpoint) bool { return hasSidecar(pod) || inAmbient(pod) }

func (p istioPolicies) decide(conn connection) verdict {
	var modes []string
	for _, a := range p.authentications {
		if a.namespace != conn.to.namespace || !matches(&a.spec.Selector, conn.to.labels) {
			continue
		}
		mtls, ok := a.spec.PortLevelMTLS[strconv.Itoa(int(conn.port))]
		if !ok {
			mtls = a.spec.MTLS
		}
		modes = append(modes, mtls.Mode)
	}
	switch {
	case len(modes) > 1:
		return ambiguous
	case slices.Contains(modes, "STRICT") && !inIstio(conn.from), !p.authorize(conn):
		return deniedByMesh
	}
	return allowed
}

// authorize lets a DENY rule win. Otherwise it needs an ALLOW rule, once any ALLOW policy selects the pod.
func (p istioPolicies) authorize(conn connection) bool {
	var guarded, granted bool
	for _, a := range p.authorizations {
		if a.namespace != conn.to.namespace || !matches(&a.spec.Selector, conn.to.labels) {
			continue
		}
		hit := slices.ContainsFunc(a.spec.Rules, func(r istioRule) bool {
			return r.hasSource(conn) && r.hasPort(conn.port)
		})
		if a.spec.Action == "DENY" {
			if hit {
				return false
			}
			continue
		}
		guarded, granted = true, granted || hit
	}
	return granted || !guarded
}

func (r istioRule) hasSource(conn connection) bool {
	for _, from := range r.From {
		if from.Source.has(conn) {
			return true
		}
	}
	return len(r.From) == 0
}

func (r istioRule) hasPort(port int32) bool {
	for _, to := range r.To {
		if slices.Contains(to.Operation.Ports, strconv.Itoa(int(port))) {
			return true
		}
	}
	return len(r.To) == 0
}

// has needs every field that is set to hold. They are read from the caller's certificate, which only a meshed one has.
func (s istioSource) has(conn connection) bool {
	caller, account := conn.from, cmp.Or(conn.from.account, "default")
	// istiod puts the mesh's trust domain in place of cluster.local, but only for sidecars.
	trustDomain := "cluster.local"
	if inAmbient(conn.to) {
		trustDomain = "mesh.example.com"
	}
	principal := trustDomain + "/ns/" + caller.namespace + "/sa/" + account
	among := func(values []string, value string) bool {
		return inIstio(caller) && (slices.Contains(values, value) || slices.Contains(values, "*"))
	}
	return (len(s.Namespaces) == 0 || among(s.Namespaces, caller.namespace)) &&
		(len(s.Principals) == 0 || among(s.Principals, principal)) &&
		(len(s.ServiceAccounts) == 0 || among(s.ServiceAccounts, caller.namespace+"/"+account)) &&
		!among(s.NotPrincipals, principal)
}
