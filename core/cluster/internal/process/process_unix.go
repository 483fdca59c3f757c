//go:build linux || darwin

package process

import (
	"os/exec"
	"syscall"
)

// Supported reports whether this operating system has all that the package needs.
const Supported = true

// Detach has cmd start a session, and so a process group, of its own.
func Detach(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} }

// KillGroup ends a detached process and those that it started.
func KillGroup(pid int) { _ = syscall.Kill(-pid, syscall.SIGKILL) } // they may have gone

// Terminate asks a process to end.
func Terminate(pid int) { _ = syscall.Kill(pid, syscall.SIGTERM) } // it may have gone
