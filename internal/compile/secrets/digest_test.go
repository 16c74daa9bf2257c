package secrets

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/object"
	"capstan.dev/capstan/internal/released"
)

func TestStoredDigestsAreAsReleased(t *testing.T) {
	ref := object.Ref{Kind: "Secret", Namespace: "shop", Name: "session"}
	built := []model.Object{{Content: newSecret(ref, corev1.SecretTypeOpaque, nil, Data{"key": []byte("value")})}}
	workload := released.Sample[unstructured.Unstructured](t, "workload")
	released.Pin(t, "the checksum on a pod template", Checksum(workload, built), "7c4cf91b98b1e97d8a7f5d26")
	released.Pin(t, "that of a custom object", MentionChecksum(workload, built), "7c4cf91b98b1e97d8a7f5d26")
}

// If either changed, old tokens would rotate again, and retired values could return.
func TestReceiptsKeepTheirForm(t *testing.T) {
	released.Pin(t, "a receipt's key", receiptKey("password.db", "1"), "rotated.ee0ce7db9ce2f1d4d2e01f0e.password.db")
	released.Pin(t, "its content", fingerprint("password.db", []byte("old")), "7226b956360fdd45c08f3a50")
}
