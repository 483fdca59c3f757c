//go:build unix

package kv

import (
	"math"

	"golang.org/x/sys/unix"
)

// freeRoom measures the room in dir. It stops counting descriptors at enough.
func freeRoom(dir string, enough int64) (room, error) {
	var disk unix.Statfs_t
	if err := unix.Statfs(dir, &disk); err != nil {
		return room{}, err
	}
	free := room{bytes: unlimited, inodes: unlimited}
	// A file system that has no fixed number of blocks or inodes reports zero of them.
	if disk.Blocks != 0 {
		free.bytes = clamp(disk.Bavail) * clamp(disk.Bsize)
	}
	if disk.Files != 0 {
		free.inodes = clamp(disk.Ffree)
	}
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		return room{}, err
	}
	// Descriptors are handed out from the bottom, so counting from the top ends quickly.
	for fd := clamp(min(limit.Cur, math.MaxInt32)) - 1; fd >= 0 && free.descriptors < enough; fd-- {
		if _, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err != nil {
			free.descriptors++
		}
	}
	return free, nil
}

// clamp reads a count whose type differs from system to system.
func clamp[T int32 | uint32 | int64 | uint64](n T) int64 {
	return int64(min(uint64(max(n, 0)), 1<<40))
}
