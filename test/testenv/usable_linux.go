package testenv

import "golang.org/x/sys/unix"

// room is enough for the system tests, whose clusters each keep several copies of a program.
const room = 6 << 30

// usable reports whether tests can write to a folder and run programs from it.
// A container's /dev/shm is by default too small, and forbids programs.
func usable(dir string) bool {
	var stat unix.Statfs_t
	if unix.Statfs(dir, &stat) != nil || unix.Access(dir, unix.W_OK) != nil {
		return false
	}
	return stat.Flags&unix.ST_NOEXEC == 0 && stat.Bavail*uint64(stat.Bsize) >= room
}
