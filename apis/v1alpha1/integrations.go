package v1alpha1

// Integrations says what an app needs from the platform, by capability.
type Integrations struct{}
