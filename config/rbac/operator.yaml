apiVersion: v1
kind: ServiceAccount
metadata:
  name: capstan
  namespace: capstan-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: capstan-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: capstan-operator}
subjects:
- {kind: ServiceAccount, name: capstan, namespace: capstan-system}
