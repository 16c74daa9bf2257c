// Package core_test holds the main job to its promises: an Addon is deployed, wired, kept quiet and removed.
package core_test

import (
	"testing"

	"capstan.dev/capstan/e2e/internal/harness"
)

var env = harness.Suite(harness.Options{})

func TestCore(t *testing.T) { harness.Run(t, "Core") }
