package controllers

// The operator deploys whatever charts the platform names, so its role covers every kind. Those charts bring roles
// of their own, which takes bind and escalate. A tenant's chart gets none of this: the operator impersonates the
// tenant's identity for it.
//
// +kubebuilder:rbac:groups=*,resources=*,verbs=get;list;watch;create;update;patch;delete
// +kubebuilder:rbac:groups=rbac.authorization.k8s.io,resources=roles;clusterroles,verbs=bind;escalate
// +kubebuilder:rbac:groups="",resources=serviceaccounts;users,verbs=impersonate
