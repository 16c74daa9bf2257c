//go:build unix && !linux

package process

import "syscall"

// Only Linux can tie a child to its parent. Elsewhere a child outlives a parent that is killed.
func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
