// Package reachability tests that the capabilities compose. It renders manifests as the CLI does, and decides
// connections from the generated NetworkPolicies and mesh policies as a network plugin and each mesh's proxy would.
// It needs no cluster, and runs none of those programs.
package reachability
