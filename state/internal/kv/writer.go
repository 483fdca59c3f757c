package kv

import (
	"encoding/binary"
	"slices"

	"github.com/galestream/gale/internal/kvstore"
)

const (
	// ChunkSize is the size of the pieces of a blob. One fills a block; a larger
	// one would be copied twice as Badger builds a table.
	ChunkSize = blockSize - 128
	// maxGroup is the most that may be written between two calls of Spill.
	// With spillSize it fits Badger's largest transaction, 15% of the memtable.
	maxGroup  = 320 << 10
	spillSize = 440 << 10
	// entryCost is what an entry takes in a memtable beyond its key and value.
	entryCost = 128
)

// Writer gathers writes into few synced transactions, which land in order.
// The writes between two calls of Spill or Flush land together or not at all,
// and must stay under 320 KiB. Keys and values are kept until they have landed.
type Writer struct {
	db      *DB
	entries []kvstore.Change
	size    int
	then    []func()
	// unwanted has the files that go before the entries land.
	unwanted []string
}

// Writer returns an empty writer, for use by one goroutine.
func (db *DB) Writer() *Writer { return &Writer{db: db} }

// Set writes a small value.
func (w *Writer) Set(key, value []byte) { w.add(kvstore.Change{Key: key, Value: value}) }

// Delete removes a small value.
func (w *Writer) Delete(key []byte) { w.add(kvstore.Change{Key: key, Deleted: true}) }

func (w *Writer) add(change kvstore.Change) {
	w.entries = append(w.entries, change)
	w.size += sizeOf(change)
}

func sizeOf(change kvstore.Change) int { return len(change.Key) + len(change.Value) + entryCost }

// SetBlob writes a value of any size as numbered chunks, and may spill before each.
func (w *Writer) SetBlob(key, data []byte) error {
	for i := range chunks(int64(len(data))) {
		if err := w.Spill(); err != nil {
			return err
		}
		rest := data[i*ChunkSize:]
		w.Set(chunkKey(key, i), rest[:min(len(rest), ChunkSize)])
	}
	return nil
}

// DeleteBlob removes a blob of the given size, and may spill before each chunk.
func (w *Writer) DeleteBlob(key []byte, size int64) error {
	for i := range chunks(size) {
		if err := w.Spill(); err != nil {
			return err
		}
		w.Delete(chunkKey(key, i))
	}
	return nil
}

// Then has fn called as soon as the writes so far are durable, and never if they fail.
func (w *Writer) Then(fn func()) { w.then = append(w.then, fn) }

// Spill flushes if enough has gathered.
func (w *Writer) Spill() error {
	if w.size < spillSize {
		return nil
	}
	return w.Flush()
}

// Flush makes the writes so far durable. After an error the writer must not be used.
func (w *Writer) Flush() error {
	if len(w.unwanted) > 0 {
		if err := w.db.use(w.removeFiles); err != nil {
			return err
		}
	}
	if len(w.entries) > 0 {
		if err := w.db.use(func() error { return w.db.write(int64(w.size), 0, w.land) }); err != nil {
			return err
		}
	}
	for _, fn := range w.then {
		fn()
	}
	*w = Writer{db: w.db, entries: w.entries[:0]}
	return nil
}

func (w *Writer) land() error {
	w.db.syncs.Add(1)
	return w.db.store.Write(w.entries)
}

func chunks(size int64) int { return int((size + ChunkSize - 1) / ChunkSize) }

func chunkKey(key []byte, i int) []byte {
	return binary.BigEndian.AppendUint32(slices.Clip(key), uint32(i))
}
