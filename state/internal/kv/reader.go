package kv

import (
	"cmp"
	"os"
	"runtime/debug"
	"slices"

	"github.com/galestream/gale/internal/kvstore"
)

// Reader sees the database as it was at the reader's first read. That read
// waits for the writes in progress, so reads that belong together share a
// reader; and nothing it sees is reclaimed, so it is closed soon.
type Reader struct {
	db   *DB
	view kvstore.View
	// file is the last one read, unless it is nil.
	file    *os.File
	fileKey []byte
}

// trustedSize is the most that is allocated on the word of a stored size, before the bytes are seen to exist.
const trustedSize = 16 << 20

// Reader returns a reader for use by one goroutine. It costs nothing until it reads.
func (db *DB) Reader() *Reader { return &Reader{db: db} }

// Close ends the reader's view. A later read starts another.
func (r *Reader) Close() {
	r.closeFile()
	if r.view == nil {
		return
	}
	_ = r.db.use(func() error { // a closed database has no views
		r.view.Close()
		return nil
	})
	r.view = nil
}

func (r *Reader) read(fn func() error) error {
	return r.db.use(func() (err error) {
		defer debug.SetPanicOnFault(debug.SetPanicOnFault(true)) // for a mapped page that the disk cannot read
		// Badger trusts the lengths in a block before it verifies the block's checksum.
		defer func() {
			if cause := recover(); cause != nil {
				err = cmp.Or(r.db.Damage(), Corrupt(r.db.dir, "a block is unreadable: %v", cause))
			}
		}()
		if r.view == nil {
			r.view = r.db.store.View()
		}
		if err := fn(); err != nil {
			return Corrupt(r.db.dir, "%v", err)
		}
		return nil
	})
}

// Get appends the key's value to dst. Badger passes over a block that fails
// its checksum, so a value may be missing or outdated with no error: the
// caller must know what to expect.
func (r *Reader) Get(dst, key []byte) (_ []byte, found bool, err error) {
	err = r.read(func() (err error) {
		dst, found, err = r.view.Get(dst, key)
		return err
	})
	return dst, found, err
}

// Blob appends a blob of the given size to dst, or reports that a chunk is missing.
func (r *Reader) Blob(dst, key []byte, size int64) (_ []byte, found bool, err error) {
	dst = slices.Grow(dst, int(min(size, trustedSize)))
	for i := range chunks(size) {
		dst, found, err = r.Get(dst, chunkKey(key, i))
		if !found {
			return dst, false, err
		}
	}
	return dst, true, nil
}

// Sweep deletes the keys and files that have the prefix, are not below from, and are unwanted. It may flush.
func (w *Writer) Sweep(prefix, from []byte, unwanted func(key []byte) bool) error {
	r := w.db.Reader()
	defer r.Close()
	var keys [][]byte
	err := r.read(func() error {
		r.view.Keys(prefix, from, func(key []byte) {
			if unwanted(key) {
				keys = append(keys, slices.Clone(key))
			}
		})
		return nil
	})
	if err == nil {
		err = w.SweepFiles(prefix, from, unwanted)
	}
	if err != nil {
		return err
	}
	for _, key := range keys {
		if err := w.Spill(); err != nil {
			return err
		}
		w.Delete(key)
	}
	return nil
}
