package kube

import (
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// IsRejection reports whether the API server turned a write down for what it is or who made it, so that trying it
// again changes nothing.
func IsRejection(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsForbidden(err) ||
		apierrors.IsRequestEntityTooLargeError(err) || apierrors.IsMethodNotSupported(err) ||
		// Server-side apply answers 500 for an object that does not fit its schema.
		err != nil && strings.Contains(err.Error(), "failed to create typed patch object")
}

// IsDenied reports whether authorization refused a request, as opposed to admission, which uses the same code.
func IsDenied(err error) bool {
	return apierrors.IsForbidden(err) &&
		(strings.Contains(err.Error(), " cannot ") && strings.Contains(err.Error(), "User ") ||
			strings.Contains(err.Error(), "attempting to grant RBAC permissions"))
}

// IsStale reports whether a write failed because the object is no longer the one that was read.
func IsStale(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) ||
		apierrors.IsInvalid(err) && strings.Contains(err.Error(), "metadata.uid")
}

// IsWebhookDown reports whether a write failed because an admission webhook could not be reached.
func IsWebhookDown(err error) bool {
	return apierrors.IsInternalError(err) && strings.Contains(err.Error(), "failed calling webhook")
}
