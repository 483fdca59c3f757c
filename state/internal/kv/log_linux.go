package kv

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// logPreparer readies Badger's log ahead of its writes, so that a small one costs the disk about a page.
// Badger makes the log as one hole, and writes it through a memory map. That has two costs.
//
// Linux takes the page faults for a sequential read, and reads ahead into ever larger folios, which are
// its unit of caching. A store into a mapped folio dirties all of it, so a sync of a few hundred bytes
// comes to write megabytes. Badger offers no way to advise the kernel on its map. But the kernel reads ahead
// only where pages are missing, so the whole log is cached in single pages first. That reads nothing from the disk.
//
// And a sync that reaches a new page allocates a block, which commits the file system's
// journal: five pages more. So while writes are small, blocks are allocated many at a time.
//
// Neither step can change what the file holds. Their errors are ignored, as only wear is at stake.
type logPreparer struct {
	mu sync.Mutex
	// number is that of the newest log that is known.
	number int
	// uncached and unallocated count the bytes that were written since each step.
	uncached, unallocated int
}

const (
	// cacheEvery is soon enough to meet a new log before its folios have grown. The
	// step also brings back the pages that the system has evicted.
	cacheEvery = 128 << 10
	// smallWrite is the most that is worth allocating for, since those blocks are written twice.
	smallWrite     = 16 << 10
	allocationStep = 64 << 10
)

// wrote is called after each write to Badger, which may have started a new log.
func (p *logPreparer) wrote(dir string, size int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.uncached += size
	if size <= smallWrite {
		p.unallocated += size
	}
	if p.number > 0 && p.uncached < cacheEvery && p.unallocated < smallWrite {
		return
	}
	known := p.number
	log, err := p.open(dir)
	if err != nil {
		return
	}
	defer func() { _ = log.Close() }() // no bytes are written through it
	if p.number != known || p.uncached >= cacheEvery {
		p.uncached = 0
		cacheInPages(log)
	}
	if p.unallocated >= smallWrite {
		p.unallocated = 0
		allocateAhead(log)
	}
}

// open opens the newest log. It lists the folder, which may have thousands of files, only if it has lost count.
func (p *logPreparer) open(dir string) (*os.File, error) {
	// A log stays until its memtable is flushed, and the next is in use meanwhile.
	for _, number := range []int{p.number + 1, p.number} {
		if log, err := openLog(dir, number); err == nil {
			p.number = number
			return log, nil
		}
	}
	files, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		if name, isLog := strings.CutSuffix(file.Name(), ".mem"); isLog {
			number, _ := strconv.Atoi(name)
			p.number = max(p.number, number)
		}
	}
	return openLog(dir, p.number)
}

func openLog(dir string, number int) (*os.File, error) {
	return os.OpenFile(filepath.Join(dir, fmt.Sprintf("%05d.mem", number)), os.O_RDWR, 0)
}

func cacheInPages(log *os.File) {
	// Linux cuts each request down to the device's read-ahead, which is this much by default.
	const step = 128 << 10
	for offset := int64(0); offset < fullMemtable; offset += step {
		_ = unix.Fadvise(int(log.Fd()), offset, step, unix.FADV_WILLNEED)
	}
}

// allocateAhead dirties the pages that follow the log's last block, once the entries have come near it.
// The next sync writes them. A write of zeros would do the same, but could overwrite an entry that came meanwhile.
func allocateAhead(log *os.File) {
	end, err := log.Seek(0, unix.SEEK_HOLE)
	if err != nil || end >= fullMemtable {
		return
	}
	tail := make([]byte, min(end, allocationStep/2))
	if _, err := log.ReadAt(tail, end-int64(len(tail))); err != nil {
		return
	}
	if !slices.ContainsFunc(tail, func(b byte) bool { return b != 0 }) {
		return
	}
	pages, err := unix.Mmap(int(log.Fd()), end-end%int64(os.Getpagesize()), allocationStep, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return
	}
	_ = unix.Madvise(pages, unix.MADV_POPULATE_WRITE)
	_ = unix.Munmap(pages)
}
