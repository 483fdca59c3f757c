package kv

import (
	"os"
	"sync"
)

// spare is room that is held back for Close, since somebody else may fill the disk while the
// database is idle. Closing writes the memtable to a file: without the bytes for that Badger
// dies of SIGBUS, and without an inode or a descriptor it fails.
type spare struct {
	mu sync.Mutex
	// file has no name, so that a crash leaves nothing. It is nil until the first write.
	file *os.File
	size int64
}

// cover holds back what a memtable needs after so many bytes have been written.
func (s *spare) cover(dir string, written int64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	need := min(written, fullMemtable) + 64<<10
	if need <= s.size {
		return nil
	}
	size := min(2*need, fullMemtable+64<<10)
	err := s.allocate(dir, size)
	if err == nil {
		s.size = size
	}
	return err
}

func (s *spare) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file != nil {
		_ = s.file.Close() // it holds nothing
	}
}
