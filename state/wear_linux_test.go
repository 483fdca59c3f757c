package state

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// bytesDirtied returns what this process has given the system to write. Linux counts
// a whole folio each time that one goes from clean to dirty, as it then writes it whole.
func bytesDirtied(t *testing.T) (n int) {
	text, err := os.ReadFile("/proc/self/io")
	if err != nil {
		t.Skip("this system does not count what a process writes")
	}
	_, after, _ := strings.Cut(string(text), "\nwrite_bytes:")
	_, err = fmt.Sscan(after, &n)
	must(t, err)
	return n
}

func TestASmallCommitWritesAboutOnePage(t *testing.T) {
	j := newJob(t, 0)
	commit := func(entry []byte, i int) {
		id := j.nextID()
		for range 4 {
			must(t, j.store.Append("j", id, entry))
		}
		var record []byte
		for partition := range 300 {
			record = fmt.Appendf(record, `"partition %d":%d,`, partition, 1000*partition+max(0, i-1000*partition))
		}
		must(t, j.store.Commit(id, record))
	}
	// This leads into Badger's second log, and far enough for the system's read-ahead to have gathered pace.
	for range 34 {
		commit(make([]byte, 64<<10), 0)
	}
	const commits = 50
	before := bytesDirtied(t)
	for i := range commits {
		commit([]byte("a small entry"), i)
	}
	// The file system's own blocks, such as the log's inode, may count too.
	if each := (bytesDirtied(t) - before) / commits; each > 3*os.Getpagesize() {
		t.Errorf("a commit of four small entries and a record of 6 KiB wrote %d bytes", each)
	}
}
