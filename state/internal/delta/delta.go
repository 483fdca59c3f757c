// Package delta stores what one batch changes in one table or journal, and the log entry that lists it.
//
// A delta is blocks end to end, and then an index that has each block's size and checksum. A table's block is
// the sections of some shards, and a journal's is one entry. All of a worker's tasks append their blocks to the
// same delta, so what a commit writes and syncs does not depend on their number. A reader needs memory for
// one block, and can begin at any.
//
//	log entry   batch 7@2.0, 900 bytes of blocks, an index of 20 bytes with checksum c
//	delta       | block, 500 bytes | block, 400 bytes | 500, its checksum, 400, its checksum |
//
// A small delta is a blob in Badger, which the commit's own transaction writes. A large one is a file.
//
// The tables and journals of a batch do not share a delta, because each gives up its deltas in its own time.
// One shared file would last as long as the oldest dead letter, or as the log of the table that flushes least.
//
// In format 1 each task had a delta of its own, with no index. It is read as a delta of one block.
package delta

import (
	"encoding/binary"
	"fmt"

	"github.com/galestream/gale/internal/batchid"
	"github.com/galestream/gale/state/internal/codec"
	"github.com/galestream/gale/state/internal/kv"
)

// MinFile is the size of blocks from which a delta is a file. It is part of the format.
const MinFile = 256 << 10

// Ref says where a stored delta is, and what to expect there.
type Ref struct {
	Log   string
	Batch batchid.ID
	// Size is the bytes of the blocks.
	Size int64

	// indexSize is zero in format 1, where checksum is that of the one block. Otherwise checksum is the index's.
	indexSize int64
	checksum  uint64
	// task is set only in format 1.
	task uint64
}

// Block is a part of a delta that is read and checked by itself.
type Block struct {
	offset, size int64
	checksum     uint64
}

func (r Ref) inFile() bool { return r.Size >= MinFile }

// keyOf starts with the txid, so that the deltas which a crash left uncommitted sort last.
func keyOf(log string, id batchid.ID) []byte {
	key := codec.AppendFixed([]byte{codec.KindDelta}, id.Txid, id.Attempt.Epoch, id.Attempt.Counter)
	return codec.AppendName(key, log)
}

// Where the epoch and the log's name begin in a delta's key.
const (
	epochAt = 1 + 8
	nameAt  = 1 + 3*8
)

func (r Ref) key() []byte {
	key := keyOf(r.Log, r.Batch)
	if r.indexSize == 0 {
		key = codec.AppendFixed(key, r.task, r.checksum)
	}
	return key
}

func (r Ref) describe(key []byte) string {
	words := fmt.Sprintf("the delta of %s for batch %v", r.Log, r.Batch)
	if r.inFile() {
		words += kv.InFile(key)
	}
	return words
}

// Remove deletes the delta.
func (r Ref) Remove(w *kv.Writer) error { return r.remove(w, r.key()) }

func (r Ref) remove(w *kv.Writer, key []byte) error {
	if r.inFile() {
		return w.DeleteFile(key)
	}
	return w.DeleteBlob(key, r.Size+r.indexSize)
}

// SweepUncommitted deletes the deltas that attempts before an epoch left above the last committed txid.
func SweepUncommitted(w *kv.Writer, committed, epoch uint64) error {
	prefix := []byte{codec.KindDelta}
	return w.Sweep(prefix, codec.AppendFixed(prefix, committed+1), func(key []byte) bool {
		return binary.BigEndian.Uint64(key[epochAt:]) < epoch
	})
}

// SweepUncommittedFiles deletes the files of all deltas above the last committed txid, which takes no room.
// No attempt may be under way.
func SweepUncommittedFiles(w *kv.Writer, committed uint64) error {
	prefix := []byte{codec.KindDelta}
	return w.SweepFiles(prefix, codec.AppendFixed(prefix, committed+1), func([]byte) bool { return true })
}

// SweepLog deletes all deltas of a log.
func SweepLog(w *kv.Writer, log string) error {
	prefix := []byte{codec.KindDelta}
	name := string(codec.AppendName(nil, log))
	return w.Sweep(prefix, prefix, func(key []byte) bool { return string(key[nameAt:][:len(name)]) == name })
}
