package kv

import (
	"fmt"
	"math"
)

// room is what a process has left to write with.
type room struct{ bytes, inodes, descriptors int64 }

// unlimited stands for a resource that the system does not count.
const unlimited = math.MaxInt64

// margin returns the free bytes that Badger may need without being asked: its
// logs and their flushes, and the output of the compactions that can be running.
func margin(size int64) int64 { return 64<<20 + min(size, 1<<30) }

// checkRoom refuses to go on unless dir can take that many more bytes. Badger
// dies of SIGBUS on a full disk, and a compaction that cannot create its
// output drops the data with no error.
func checkRoom(dir string, bytes int64) error {
	files := 32 + min(bytes/tableSize, 96)
	need := room{bytes: bytes, inodes: files, descriptors: files}
	free, err := freeRoom(dir, need.descriptors)
	if err != nil {
		return fmt.Errorf("check the free space in %s: %w", dir, err)
	}
	return free.covers(need, dir)
}

func (r room) covers(need room, dir string) error {
	switch {
	case r.bytes < need.bytes:
		return fmt.Errorf("%w in %s: the disk has %d MiB free and the store needs %d MiB; free some space and start again",
			ErrNoSpace, dir, r.bytes>>20, need.bytes>>20+1)
	case r.inodes < need.inodes:
		return fmt.Errorf("%w in %s: the disk has %d inodes free and the store needs %d; remove some files and start again",
			ErrNoSpace, dir, r.inodes, need.inodes)
	case r.descriptors < need.descriptors:
		return fmt.Errorf("%w in %s: the process can open %d more files and the store needs %d; raise the limit (ulimit -n) and start again",
			ErrNoSpace, dir, r.descriptors, need.descriptors)
	}
	return nil
}
