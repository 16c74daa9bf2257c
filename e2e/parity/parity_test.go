// Package parity_test holds Capstan's handling of charts against the Helm CLI's.
package parity_test

import (
	"testing"

	"capstan.dev/capstan/e2e/internal/harness"
)

var env = harness.Suite(harness.Options{Bare: true})

func TestParity(t *testing.T) { harness.Run(t, "Parity with Helm") }
