package object

// The marks by which Helm recognises a release's objects. Capstan sets them too, and watches by the label.
const (
	LabelManagedBy             = "app.kubernetes.io/managed-by"
	AnnotationReleaseName      = "meta.helm.sh/release-name"
	AnnotationReleaseNamespace = "meta.helm.sh/release-namespace"
)

// Values of LabelManagedBy. The second is for objects that are no part of a Helm manifest.
const (
	ManagedByHelm    = "Helm"
	ManagedByCapstan = "capstan"
)

// AnnotationHook makes an object of a chart a hook.
const AnnotationHook = "helm.sh/hook"
