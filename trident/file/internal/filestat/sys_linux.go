package filestat

import (
	"errors"
	"io/fs"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

func (st *Stat) identify(_ string, info fs.FileInfo) {
	if sys, ok := info.Sys().(*syscall.Stat_t); ok {
		st.ID = ID{uint64(sys.Dev), sys.Ino} //nolint:unconvert // Dev is narrower on some architectures.
		st.Changed, st.Unlinked = sys.Ctim.Nano(), sys.Nlink == 0
	}
}

// Birth tells apart files that had the same inode number in turn, which on ext4
// is the rule. It is zero where the file system keeps no such time.
func Birth(f *os.File) uint32 {
	var sx unix.Statx_t
	err := unix.Statx(int(f.Fd()), "", unix.AT_EMPTY_PATH, unix.STATX_BTIME, &sx)
	if err != nil || sx.Mask&unix.STATX_BTIME == 0 {
		return 0
	}
	return uint32(sx.Btime.Sec) ^ sx.Btime.Nsec
}

// CurrentPath says where an open file has been moved to, if the system knows.
func CurrentPath(f *os.File) (string, bool) {
	path, err := os.Readlink("/proc/self/fd/" + strconv.Itoa(int(f.Fd())))
	return path, err == nil
}

// OpenForWriting reports whether some process is known to have the file open for writing.
// The kernel refuses a read lease on such a file. It tells only the file's owner and root.
func OpenForWriting(f *os.File) bool {
	_, err := unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	if err == nil {
		_, _ = unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_UNLCK) // closing the file ends the lease too
		return false
	}
	var volume unix.Statfs_t
	if !errors.Is(err, unix.EAGAIN) || unix.Fstatfs(int(f.Fd()), &volume) != nil {
		return false
	}
	// These refuse in the same way whenever their server has not handed the file over.
	kind := uint32(volume.Type)
	return kind != unix.NFS_SUPER_MAGIC && kind != unix.CIFS_SUPER_MAGIC && kind != unix.SMB2_SUPER_MAGIC
}
