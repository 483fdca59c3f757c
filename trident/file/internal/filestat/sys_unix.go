//go:build unix && !linux

package filestat

import (
	"io/fs"
	"syscall"
)

func (st *Stat) identify(_ string, info fs.FileInfo) {
	if sys, ok := info.Sys().(*syscall.Stat_t); ok {
		st.ID, st.Unlinked = ID{uint64(sys.Dev), uint64(sys.Ino)}, sys.Nlink == 0
	}
}
