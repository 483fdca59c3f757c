//go:build unix && !linux

package file

import (
	"io/fs"
	"syscall"
)

func (st *stat) identify(_ string, info fs.FileInfo) {
	if sys, ok := info.Sys().(*syscall.Stat_t); ok {
		st.fileID, st.unlinked = fileID{uint64(sys.Dev), uint64(sys.Ino)}, sys.Nlink == 0
	}
}
