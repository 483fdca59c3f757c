//go:build !linux && !darwin

package keeper

import (
	"errors"
	"os"
	"os/exec"
)

// Supported reports whether workers can be kept on this operating system.
const Supported = false

// Detach does nothing here.
func Detach(*exec.Cmd) {}

// Tether does nothing here.
func Tether(*exec.Cmd) {}

// KillGroup does nothing here.
func KillGroup(int) {}

func terminate(int)                    {}
func tryLock(string) (*os.File, error) { return nil, errors.ErrUnsupported }
func keepLockPrivate()                 {}
func birth(int) string                 { return "" }
