package core

import (
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// toBackground gives the goroutine a thread that keeps its share of the cores but
// goes after others that wake up: Linux picks the thread with the shortest slice
// first. The thread ends with the goroutine, so no other inherits this.
func toBackground() {
	runtime.LockOSThread()
	if attr, err := unix.SchedGetAttr(0, 0); err == nil && attr.Policy == unix.SCHED_NORMAL {
		attr.Policy = unix.SCHED_BATCH
		attr.Runtime = uint64(20 * time.Millisecond)
		attr.Flags = unix.SCHED_FLAG_RESET_ON_FORK
		_ = unix.SchedSetAttr(0, attr, 0) // where it is refused, the thread is just an ordinary one
	}
}
