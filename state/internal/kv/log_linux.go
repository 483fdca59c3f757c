package kv

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
)

// Badger writes its log through a memory map. Linux takes the page faults for a sequential read, and
// reads ahead into ever larger folios, which are its unit of caching. A store into a mapped folio
// dirties all of it, so a sync of a few hundred bytes comes to write half a megabyte or more.
//
// Badger offers no way to advise the kernel on that map. But the kernel reads ahead only where pages are
// missing, so logCache has the whole log cached in single pages before Badger gets there. That
// reads nothing from the disk, as a new log is one hole, and it cannot change what the file holds.
type logCache struct {
	mu sync.Mutex
	// number is that of the newest log at the last search.
	number int
	// left is the bytes that may be written before the next fill.
	left int
}

// fillEvery is soon enough to meet a new log before its folios have grown. A
// fill also brings back the pages that the system has evicted.
const fillEvery = 128 << 10

// wrote is called after each write to Badger, which may have started a new log.
// Errors are ignored: the next fill tries again, and only wear is at stake.
func (c *logCache) wrote(dir string, size int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.left -= size
	if c.left > 0 {
		return
	}
	c.left = fillEvery
	if !fillLog(dir, c.number) {
		c.number = newestLog(dir)
		fillLog(dir, c.number)
	}
	// A log stays until its memtable is flushed, and the next is in use meanwhile.
	if fillLog(dir, c.number+1) {
		c.number++
	}
}

// fillLog reports whether the log could be opened.
func fillLog(dir string, number int) bool {
	file, err := os.Open(filepath.Join(dir, fmt.Sprintf("%05d.mem", number)))
	if err != nil {
		return false
	}
	defer file.Close()
	cacheInPages(file, fullMemtable)
	return true
}

func newestLog(dir string) (newest int) {
	files, _ := os.ReadDir(dir)
	for _, file := range files {
		if name, isLog := strings.CutSuffix(file.Name(), ".mem"); isLog {
			number, _ := strconv.Atoi(name)
			newest = max(newest, number)
		}
	}
	return newest
}
