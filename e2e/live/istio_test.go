package live_test

import (
	"fmt"

	"capstan.dev/capstan/e2e/internal/sandbox"
)

// ambientSettings returns the provider istio's settings for ambient mode on this cluster. The charts' own requests
// would take most of a small node.
func ambientSettings() string {
	var folders string
	if env.OnRealNode() {
		folders = fmt.Sprintf("cniBinDir: %s, cniConfDir: %s", sandbox.CNIBinDir, sandbox.CNIConfDir)
	}
	const small = "{values: {resources: {requests: {cpu: 100m, memory: 128Mi}}}}"
	return fmt.Sprintf("{config: {mode: Ambient}, components: {cni: {values: {%s}}, istiod: %s, ztunnel: %[2]s}}",
		folders, small)
}
