package kv

import (
	"cmp"
	"errors"
	"os"
	"runtime/debug"
	"slices"

	"github.com/dgraph-io/badger/v4"
)

// Reader sees the database as it was at the reader's first read. That read
// waits for the writes in progress, so reads that belong together share a
// reader; and nothing it sees is reclaimed, so it is closed soon.
type Reader struct {
	db  *DB
	txn *badger.Txn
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
	if r.txn == nil {
		return
	}
	_ = r.db.use(func() error { r.txn.Discard(); return nil }) // a closed database has no views
	r.txn = nil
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
		if r.txn == nil {
			r.txn = r.db.badger.NewTransaction(false)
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
	err = r.read(func() error {
		item, err := r.txn.Get(key)
		if errors.Is(err, badger.ErrKeyNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		return item.Value(func(value []byte) error {
			dst, found = append(dst, value...), true
			return nil
		})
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
		it := r.txn.NewIterator(badger.IteratorOptions{Prefix: prefix})
		defer it.Close()
		for it.Seek(from); it.Valid(); it.Next() {
			if unwanted(it.Item().Key()) {
				keys = append(keys, it.Item().KeyCopy(nil))
			}
		}
		return nil
	})
	if err == nil {
		err = w.sweepFiles(prefix, from, unwanted)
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
