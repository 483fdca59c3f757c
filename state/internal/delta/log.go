package delta

import (
	"slices"

	"github.com/galestream/gale/internal/batchid"
	"github.com/galestream/gale/state/internal/codec"
	"github.com/galestream/gale/state/internal/kv"
)

// LogEntry lists what one commit added to one log.
type LogEntry struct {
	Batch batchid.ID
	// Deltas has one element, or in format 1 one for each task.
	Deltas []Ref
}

// Size returns the bytes of the entry's blocks.
func (e LogEntry) Size() (size int64) {
	for _, ref := range e.Deltas {
		size += ref.Size
	}
	return size
}

// RemoveDeltas deletes the entry's deltas, and leaves the entry.
func (e LogEntry) RemoveDeltas(w *kv.Writer) error {
	for _, ref := range e.Deltas {
		if err := ref.Remove(w); err != nil {
			return err
		}
	}
	return nil
}

// EachBlock calls fn for the entry's blocks from the one numbered first on, with their numbers.
// It reads each into the memory that buffer returns.
func (e LogEntry) EachBlock(view *kv.Reader, first int, buffer func() []byte, fn func(number int, last bool, data []byte) error) error {
	number := 0
	for d, ref := range e.Deltas {
		reader := NewReader(view, ref)
		blocks, err := reader.Blocks()
		if err != nil {
			return err
		}
		for i := max(first-number, 0); i < len(blocks); i++ {
			data, err := reader.Read(buffer(), blocks[i])
			if err != nil {
				return err
			}
			last := d == len(e.Deltas)-1 && i == len(blocks)-1
			if err := fn(number+i, last, data); err != nil {
				return err
			}
		}
		number += len(blocks)
	}
	return nil
}

// EachBlockBackward calls fn for the entry's blocks, from the last to the first.
func (e LogEntry) EachBlockBackward(view *kv.Reader, fn func(data []byte) error) error {
	for _, ref := range slices.Backward(e.Deltas) {
		reader := NewReader(view, ref)
		blocks, err := reader.Blocks()
		if err != nil {
			return err
		}
		for _, block := range slices.Backward(blocks) {
			data, err := reader.Read(nil, block)
			if err != nil {
				return err
			}
			if err := fn(data); err != nil {
				return err
			}
		}
	}
	return nil
}

// LogKey returns the key of a log's entry.
func LogKey(log string, seq uint64) []byte {
	return codec.AppendFixed(codec.AppendName([]byte{codec.KindLog}, log), seq)
}

// indexed begins an entry of today's format. One of format 1 begins with its txid, which is never zero.
const indexed = 0

// WriteLogEntry lists a finished delta as an entry of its log.
func WriteLogEntry(w *kv.Writer, seq uint64, ref Ref) {
	key := LogKey(ref.Log, seq)
	w.Set(key, encodeLogEntry(key, ref))
}

func encodeLogEntry(key []byte, ref Ref) []byte {
	b := codec.AppendBatchID([]byte{indexed}, ref.Batch)
	b = codec.AppendNumbers(b, uint64(ref.Size), uint64(ref.indexSize), ref.checksum)
	return codec.Seal(key, b)
}

func decodeLogEntry(log string, key, sealed []byte) (e LogEntry, ok bool) {
	d := codec.Unseal(key, sealed)
	if d.More() && d.Rest[0] == indexed {
		d.Take(1)
		e.Batch = d.BatchID()
		ref := Ref{Log: log, Batch: e.Batch, Size: d.Size(), indexSize: d.Size(), checksum: d.Number()}
		e.Deltas = []Ref{ref}
		return e, !d.Failed && !d.More() && ref.indexSize > 0
	}
	e.Batch = d.BatchID()
	for d.More() {
		e.Deltas = append(e.Deltas, Ref{Log: log, Batch: e.Batch, task: d.Number(), Size: d.Size(), checksum: d.Number()})
	}
	return e, !d.Failed && len(e.Deltas) > 0
}

// ReadLogEntry reads an entry that must exist.
func ReadLogEntry(view *kv.Reader, log string, seq uint64) (LogEntry, error) {
	key := LogKey(log, seq)
	sealed, found, err := view.Get(nil, key)
	if err != nil {
		return LogEntry{}, err
	}
	if !found {
		return LogEntry{}, view.DB().Corruptf("entry %d in the log of %s is missing", seq, log)
	}
	e, ok := decodeLogEntry(log, key, sealed)
	if !ok {
		return LogEntry{}, view.DB().Corruptf("entry %d in the log of %s fails its checksum", seq, log)
	}
	return e, nil
}
