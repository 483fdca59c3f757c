package kv

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// uncache gives back the memory in which the system keeps a synced file. The next file gets
// the same pages, which is cheaper than fresh ones and crowds nothing else out.
func uncache(file *os.File) {
	_ = unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED) // only a hint
}

// startWriteback has the disk start on the whole pages among a file's first bytes. The last
// page is left, since the next write would have to wait for it.
func startWriteback(file *os.File, size int64) {
	if pages := size &^ int64(os.Getpagesize()-1); pages > 0 {
		_ = unix.SyncFileRange(int(file.Fd()), 0, pages, unix.SYNC_FILE_RANGE_WRITE) // only a hint
	}
}

// allocate does nothing on a file system that cannot hold room back.
func (s *spare) allocate(dir string, size int64) (err error) {
	if s.file == nil {
		s.file, err = os.OpenFile(dir, os.O_WRONLY|unix.O_TMPFILE, 0o600)
	}
	if err == nil {
		err = unix.Fallocate(int(s.file.Fd()), 0, 0, size)
	}
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		return fmt.Errorf("%w in %s: %w; free some space and start again", ErrNoSpace, dir, err)
	}
	return nil
}
