//go:build unix

package multilang

import (
	"os"
	"syscall"
)

// isolation gives the child a process group, so that what it starts can be
// killed with it, and a terminal's Ctrl-C leaves it alive for a graceful stop.
func isolation() *syscall.SysProcAttr {
	attr := &syscall.SysProcAttr{Setpgid: true}
	dieWithParent(attr)
	return attr
}

func killGroup(p *os.Process) {
	_ = syscall.Kill(-p.Pid, syscall.SIGKILL) // fails if the group is already empty
}
