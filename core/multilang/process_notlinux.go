//go:build unix && !linux

package multilang

import "syscall"

// Here the child learns of the parent's death from the end of its input.
func dieWithParent(*syscall.SysProcAttr) {}
