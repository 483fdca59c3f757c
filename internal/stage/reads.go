package stage

import (
	"bytes"
	"errors"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/state"
)

// Window chooses among a table's windows. Its zero value is all of them.
type Window struct {
	// Latest is the one that starts last among the entries given.
	Latest bool
	// One is the one that begins at Start.
	One   bool
	Start int64
}

// RowsIn is Rows for some windows. Those left out are never spelled out.
func (l Layout) RowsIn(window Window, keys, values *batch.Column, at coordinator.Time, f func(*batch.Batch) error) error {
	if window == (Window{}) {
		return l.Rows(keys, values, at, f)
	}
	s, err := l.spans(keys, values)
	if err != nil {
		return err
	}
	s = s.within(&l, l.Horizon(at), coordinator.EndOfTime)
	start, slide := window.Start, l.slide()
	if window.Latest {
		start = coordinator.NoTime
		for _, item := range s.items {
			start = max(start, item.start+int64(item.n-1)*slide)
		}
	}
	kept := s.items[:0]
	for _, item := range s.items {
		if ahead := start - item.start; ahead == 0 || start > item.start && start <= item.start+int64(item.n-1)*slide && ahead%slide == 0 {
			item.start, item.end, item.n = start, item.end+ahead, 1
			kept = append(kept, item)
		}
	}
	s.items = kept
	return l.expand(s, f)
}

// ScanKey passes to f all entries of one key in a table of windows. It reads that key's shard alone.
func ScanKey(pin Pin, table string, key []byte, f func(keys, values *batch.Column) error) error {
	return pin.ScanPart(table, state.ShardOf(batch.HashKey(key)), state.Shards, func(keys, values *batch.Column) error {
		own := slices.DeleteFunc(sequence(keys.Len()), func(i int32) bool {
			other, _ := cutSuffix(keys.Bytes(int(i)))
			return !bytes.Equal(other, key)
		})
		return f(keys.Gather(own), values.Gather(own))
	})
}

// NewestDeadLetters passes up to n dead letters to f, newest first. It reads no older batch than it must.
func NewestDeadLetters(pin Pin, n int, f func(DeadLetter) error) error {
	enough := errors.New("enough")
	err := pin.JournalBackward(DeadLettersID, func(txid uint64, frames []byte) error {
		batches, err := readFrames(DeadLettersID, txid, frames)
		for i := len(batches) - 1; err == nil && i >= 0; i-- {
			rows := sequence(batches[i].Len())
			slices.Reverse(rows)
			rows = rows[:min(n, len(rows))]
			if err, n = eachLetter(batches[i].Gather(rows), f), n-len(rows); err == nil && n == 0 {
				return enough
			}
		}
		return err
	})
	if errors.Is(err, enough) {
		return nil
	}
	return err
}

// RowDecoder makes a row of one entry of a plain table, with all that does not depend on the entry worked out ahead.
type RowDecoder struct {
	// stored is the keys and then the state, and shown has the indexes in it of schema's columns.
	stored, schema batch.Schema
	shown          []int
	keyed          bool
}

// RowDecoder returns the layout's decoder. That of a layout without keys ignores them.
func (l Layout) RowDecoder() RowDecoder {
	d := RowDecoder{stored: slices.Concat(l.Keys, l.State), shown: lo.Range(len(l.Keys)), keyed: len(l.Keys) > 0}
	for _, i := range l.Results {
		d.shown = append(d.shown, len(l.Keys)+i)
	}
	d.schema = d.stored.Select(d.shown)
	return d
}

// joined returns the key and the value side by side, which is the encoding of one wider row.
func (d *RowDecoder) joined(key, value []byte) []byte {
	if d.keyed {
		return slices.Concat(key, value)
	}
	return value
}

// ReadRow reads an entry with a reader of the decoder's rows.
func ReadRow[T any](d *RowDecoder, reader *batch.Reader[T], key, value []byte, dst *T) error {
	return reader.ReadEncoded(d.stored, d.shown, d.joined(key, value), dst)
}

// Decode returns an entry as a batch of one row.
func (d *RowDecoder) Decode(key, value []byte) (*batch.Batch, error) {
	all, err := batch.DecodeRows(d.stored, oneValue(d.joined(key, value)))
	if err != nil {
		return nil, err
	}
	columns := make([]*batch.Column, len(d.shown))
	for i, index := range d.shown {
		columns[i] = all[index]
	}
	return batch.New(d.schema, columns, 1), nil
}
