// Capstan is a Kubernetes operator and CLI that deploys unmodified Helm charts and wires them to a platform.
package main

import (
	"os"

	"capstan.dev/capstan/internal/cli"
	"capstan.dev/capstan/internal/worker"
)

func main() {
	worker.Main() // Returns unless this process was started as a worker.
	os.Exit(cli.Main())
}
