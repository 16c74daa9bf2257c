//go:build !linux

package capture

import (
	"errors"
	"time"
)

// Record needs the real node, which runs only on Linux.
func Record(time.Duration) ([]Segment, error) { return nil, errors.ErrUnsupported }
