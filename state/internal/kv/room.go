package kv

import (
	"cmp"
	"fmt"
	"math"
	"sync"
	"time"
)

// room is what a process has left to write with.
type room struct{ bytes, inodes, descriptors int64 }

// unlimited stands for a resource that the system does not count.
const unlimited = math.MaxInt64

// margin returns the free bytes that Badger may need without being asked: its
// logs and their flushes, and the output of the compactions that can be running.
func margin(size int64) int64 { return 64<<20 + min(size, 1<<30) }

// roomFor returns the room that it takes to write so many bytes as Badger's files.
func roomFor(bytes int64) room {
	files := 32 + min(bytes/tableSize, 96)
	return room{bytes: bytes, inodes: files, descriptors: files}
}

// A survey counts what is costly to count: the bytes in Badger's tables, and the free descriptors,
// which takes a system call for each. Badger needs more of either only after it has filled
// a memtable, so a survey holds for a second or a quarter of a memtable, whichever ends first.
const (
	surveyInterval = time.Second
	surveyBytes    = memtableSize / 4
)

// A roomGuard refuses a write before room runs out. Badger dies of SIGBUS on a
// full disk, and a compaction that cannot create its output drops the data with no error.
type roomGuard struct {
	dir        string
	tableBytes func() int64

	mu sync.Mutex
	// surveyed is the time of the last survey that passed, and margin is what that found Badger to need.
	surveyed time.Time
	margin   int64
	// written counts the bytes since then.
	written int64
}

// admit refuses a write of so many bytes to Badger, beside files of so many, unless there is room.
//
// Between surveys it makes one system call, for the free bytes and inodes. That cannot wait: another
// program can fill the disk in an instant, and the very next write to Badger's log could end the process.
func (g *roomGuard) admit(changeBytes, fileBytes int64) error {
	margin, err := g.survey(changeBytes + fileBytes)
	if err != nil {
		return err
	}
	return checkDisk(g.dir, roomFor(margin+fileBytes))
}

// survey returns the margin, and makes a survey first if one is due.
func (g *roomGuard) survey(bytes int64) (int64, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.written += bytes
	if g.written < surveyBytes && time.Since(g.surveyed) < surveyInterval {
		return g.margin, nil
	}
	g.margin = margin(g.tableBytes())
	if err := checkDescriptors(g.dir, roomFor(g.margin)); err != nil {
		return 0, err
	}
	g.surveyed = time.Now()
	g.written = 0
	return g.margin, nil
}

// checkRoomToOpen asks for half the margin, so that a store that stopped for lack of room can still be read.
func checkRoomToOpen(dir string, tableBytes int64) error {
	need := roomFor(margin(tableBytes) / 2)
	return cmp.Or(checkDisk(dir, need), checkDescriptors(dir, need))
}

func checkDisk(dir string, need room) error {
	free, err := freeOnDisk(dir)
	if err != nil {
		return fmt.Errorf("check the free space in %s: %w", dir, err)
	}
	return free.covers(need, dir)
}

func checkDescriptors(dir string, need room) error {
	free, err := freeDescriptors(need.descriptors)
	if err != nil {
		return fmt.Errorf("check how many files can be opened in %s: %w", dir, err)
	}
	return room{bytes: unlimited, inodes: unlimited, descriptors: free}.covers(need, dir)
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
