//go:build !linux && !darwin

package process

import "os/exec"

// Supported reports whether this operating system has all that the package needs.
const Supported = false

// Detach does nothing here.
func Detach(*exec.Cmd) {}

// Tether does nothing here.
func Tether(*exec.Cmd) {}

// KillGroup does nothing here.
func KillGroup(int) {}

// Terminate does nothing here.
func Terminate(int) {}

// Birth knows of no process here.
func Birth(int) string { return "" }
