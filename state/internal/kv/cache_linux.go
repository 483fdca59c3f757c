package kv

import (
	"os"

	"golang.org/x/sys/unix"
)

// uncache gives back the memory in which the system keeps a synced file. The next file gets
// the same pages, which is cheaper than fresh ones and crowds nothing else out.
func uncache(file *os.File) {
	_ = unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED) // only a hint
}
