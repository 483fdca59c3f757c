package process

import (
	"fmt"
	"os/exec"

	"golang.org/x/sys/unix"
)

// Birth returns the time at which a process started, or nothing if it has ended.
func Birth(pid int) string {
	const zombie = 5 // SZOMB
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil || info.Proc.P_stat == zombie {
		return ""
	}
	return fmt.Sprintf("%d.%06d", info.Proc.P_starttime.Sec, info.Proc.P_starttime.Usec)
}

// Tether does nothing here.
func Tether(*exec.Cmd) {}
