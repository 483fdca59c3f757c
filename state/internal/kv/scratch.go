package kv

import (
	"os"
	"path/filepath"
	"strings"
)

const scratchSuffix = ".scratch"

// Scratch is a temporary file among Badger's, for use by one goroutine at a time. It is never synced.
type Scratch struct {
	db   *DB
	file *os.File
	size int64
	// named is set if the file could not be removed while it is open, as on Windows.
	named bool
}

// CreateScratch returns an empty file.
func (db *DB) CreateScratch() (*Scratch, error) {
	s := &Scratch{db: db}
	err := db.writeFile(0, func() (err error) {
		s.file, err = os.CreateTemp(db.dir, "*"+scratchSuffix)
		return err
	})
	if err != nil {
		return nil, err
	}
	// Without a name, the file's space is freed however the process ends.
	s.named = os.Remove(s.file.Name()) != nil
	return s, nil
}

// Size returns the bytes that have been appended.
func (s *Scratch) Size() int64 { return s.size }

// Append adds to the file's end, if that leaves the database the room that it needs.
func (s *Scratch) Append(data []byte) error {
	return s.db.writeFile(len(data), func() error {
		n, err := s.file.Write(data)
		s.size += int64(n)
		return err
	})
}

// ReadAt fills p with the bytes from an offset on.
func (s *Scratch) ReadAt(p []byte, offset int64) (int, error) { return s.file.ReadAt(p, offset) }

// Close removes the file.
func (s *Scratch) Close() {
	_ = s.file.Close() // its content is unwanted
	if s.named {
		_ = os.Remove(s.file.Name()) // the next Open tries again
	}
}

// removeScratch removes the files whose names a crash has left. One that stays does no harm.
func removeScratch(dir string) {
	files, _ := os.ReadDir(dir)
	for _, file := range files {
		if strings.HasSuffix(file.Name(), scratchSuffix) {
			_ = os.Remove(filepath.Join(dir, file.Name()))
		}
	}
}
