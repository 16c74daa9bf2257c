// Capstan is a Kubernetes operator and CLI that deploys unmodified Helm charts and wires them to a platform.
package main

import (
	"os"

	"capstan.dev/capstan/internal/cli"
)

func main() {
	os.Exit(cli.Main())
}
