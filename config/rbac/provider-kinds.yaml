# The providers' kinds that upstream charts commonly hold, and that a namespace's admin, and so a tenant's chart, may
# write. Kinds that claim a host, a client or a certificate, relax mTLS or silence a detection are left out: an Addon
# gets those through its integrations, where Capstan checks them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: capstan-provider-kinds
  labels:
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
- apiGroups: [monitoring.coreos.com]
  resources: [podmonitors, prometheusrules, servicemonitors]
  verbs: [get, list, watch, create, update, patch, delete, deletecollection]
- apiGroups: [operator.victoriametrics.com]
  resources: [vmpodscrapes, vmrules, vmservicescrapes]
  verbs: [get, list, watch, create, update, patch, delete, deletecollection]
- apiGroups: [security.istio.io]
  resources: [authorizationpolicies]
  verbs: [get, list, watch, create, update, patch, delete, deletecollection]
- apiGroups: [policy.linkerd.io]
  resources: [authorizationpolicies, meshtlsauthentications, networkauthentications]
  verbs: [get, list, watch, create, update, patch, delete, deletecollection]
