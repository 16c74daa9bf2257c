package cli

import (
	"os"
	"testing"

	"capstan.dev/capstan/internal/worker"
)

func TestMain(m *testing.M) {
	worker.Main()
	os.Exit(m.Run())
}
