package cli

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
)

func TestAFirstMistakeNamesTheNextStep(t *testing.T) {
	const addon = `{apiVersion: capstan.dev/v1alpha1, kind: Addon, metadata: {name: web},
  spec: {integrations: {logging: {}}}}`
	file := filepath.Join(t.TempDir(), "addon.yaml")
	if err := os.WriteFile(file, []byte(addon), 0o600); err != nil {
		t.Fatal(err)
	}
	for want, args := range map[string][]string{
		"give manifests with -f":              {"validate"},
		"use kubectl delete":                  {"delete", "web"},
		"use kubectl apply":                   {"apply", "-f", file},
		"Removing Capstan":                    {"uninstall"},
		"add its capabilities with -f":        {"render", "-f", file},
		"read the kubeconfig: stat none.yaml": {"status", "--kubeconfig", "none.yaml"},
	} {
		got := typed(t, "", append([]string{"capstan"}, args...)...)
		NewWithT(t).Expect(got.stderr).To(ContainSubstring(want))
		NewWithT(t).Expect(got.code).To(Equal(exitFailed), want)
	}
}

type refusingServer struct{}

func (refusingServer) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, errors.New("connection refused")
}

func TestTheDefaultServerSaysThatThereIsNoKubeconfig(t *testing.T) {
	_, err := defaultServer{refusingServer{}}.RoundTrip(nil) //nolint:bodyclose // There is no response.
	NewWithT(t).Expect(err).To(MatchError(MatchRegexp(`^connection refused; .*set KUBECONFIG`)))
}
