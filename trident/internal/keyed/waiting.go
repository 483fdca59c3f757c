package keyed

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/trident/internal/codec"
	"github.com/galestream/gale/trident/internal/task"
)

// Waiting makes the payloads of rows that wait for the watermark. A payload is the row's
// place, which is its side, its txid and its order, and then the encoded row.
type Waiting struct {
	txid         uint64
	side         byte
	order, rows  *batch.Column
	arena, place []byte
}

// NewWaiting encodes the rows of a part, which must have their order.
func NewWaiting(w *task.Work, p task.Part) *Waiting {
	rows := batch.EncodeRows(p.Rows.Columns(), p.Len())
	arena := make([]byte, 0, rows.Size()+p.Order.Size()+8*p.Len())
	return &Waiting{txid: w.ID.Txid, side: byte(p.Side), order: p.Order, rows: rows, arena: arena}
}

// Payload returns that of one row.
func (wt *Waiting) Payload(row int) []byte {
	wt.place = binary.BigEndian.AppendUint64(append(wt.place[:0], wt.side), wt.txid)
	wt.place = append(wt.place, wt.order.Bytes(row)...)
	start := len(wt.arena)
	wt.arena = AppendPayload(wt.arena, wt.place, wt.rows.Bytes(row))
	return wt.arena[start:]
}

// AppendPayload appends what [Timer.Waited] takes apart.
func AppendPayload(dst, place, row []byte) []byte {
	return append(codec.AppendBytes(dst, place), row...)
}

// Waited takes a waiting row's payload apart. Both parts are empty for a hint.
func (t Timer) Waited() (place, row []byte) {
	r := codec.Reader{Rest: t.Payload}
	return r.Bytes(), r.Rest
}

// SortByPlace returns timers sorted by time, then hints before rows, and then rows by their places.
func SortByPlace(timers []Timer) []Timer {
	// The first bytes of a place nearly always decide, and are compared without going to the timer.
	type prefix struct {
		words [4]uint64
		index int
	}
	prefixes := make([]prefix, len(timers))
	for i, t := range timers {
		var first [24]byte
		place, _ := t.Waited()
		copy(first[:], place)
		word := binary.BigEndian.Uint64
		prefixes[i] = prefix{[4]uint64{uint64(t.At) ^ 1<<63, word(first[:]), word(first[8:]), word(first[16:])}, i}
	}
	slices.SortFunc(prefixes, func(a, b prefix) int {
		for i := range a.words {
			if a.words[i] != b.words[i] {
				return cmp.Compare(a.words[i], b.words[i])
			}
		}
		first, _ := timers[a.index].Waited()
		second, _ := timers[b.index].Waited()
		return bytes.Compare(first, second)
	})
	return lo.Map(prefixes, func(p prefix, _ int) Timer { return timers[p.index] })
}
