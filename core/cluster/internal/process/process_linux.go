package process

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"syscall"
)

// Birth returns the boot and the tick in which a process started, or nothing if it has ended.
func Birth(pid int) string {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return ""
	}
	// The second field is the program's name, which may hold anything. The 3rd is the state, the 22nd the start.
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) < 20 || string(fields[0]) == "Z" {
		return ""
	}
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // where it is hidden, the tick must do
	return fmt.Sprintf("%s/%s", bytes.TrimSpace(boot), fields[19])
}

// Tether has a detached command killed when the thread that starts it ends, as it does with its process.
func Tether(cmd *exec.Cmd) { cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL }
