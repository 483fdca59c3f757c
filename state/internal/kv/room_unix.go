//go:build unix

package kv

import (
	"math"

	"golang.org/x/sys/unix"
)

// freeOnDisk measures the bytes and inodes that are free in dir.
func freeOnDisk(dir string) (room, error) {
	var disk unix.Statfs_t
	if err := unix.Statfs(dir, &disk); err != nil {
		return room{}, err
	}
	free := room{bytes: unlimited, inodes: unlimited, descriptors: unlimited}
	// A file system that has no fixed number of blocks or inodes reports zero of them.
	if disk.Blocks != 0 {
		free.bytes = clamp(disk.Bavail) * clamp(disk.Bsize)
	}
	if disk.Files != 0 {
		free.inodes = clamp(disk.Ffree)
	}
	return free, nil
}

// freeDescriptors counts the files that the process can still open, and stops at enough.
func freeDescriptors(enough int64) (free int64, _ error) {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		return 0, err
	}
	// Descriptors are handed out from the bottom, so counting from the top ends quickly.
	for fd := clamp(min(limit.Cur, math.MaxInt32)) - 1; fd >= 0 && free < enough; fd-- {
		if _, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err != nil {
			free++
		}
	}
	return free, nil
}

// clamp reads a count whose type differs from system to system.
func clamp[T int32 | uint32 | int64 | uint64](n T) int64 {
	return int64(min(uint64(max(n, 0)), 1<<40))
}
