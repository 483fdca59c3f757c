package stage

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
)

// waiting makes the payloads of rows that wait for the watermark: each one's
// place, which is its txid and its order, and then the row.
type waiting struct {
	txid         uint64
	order, rows  *batch.Column
	arena, place []byte
}

func newWaiting(w *work, columns []*batch.Column, order *batch.Column) *waiting {
	rows := batch.EncodeRows(columns, order.Len())
	return &waiting{txid: w.id.Txid, order: order, rows: rows, arena: make([]byte, 0, rows.Size()+order.Size()+8*order.Len())}
}

func (wt *waiting) payload(side, row int) []byte {
	start := len(wt.arena)
	wt.place = append(binary.BigEndian.AppendUint64(append(wt.place[:0], byte(side)), wt.txid), wt.order.Bytes(row)...)
	wt.arena = append(appendField(wt.arena, wt.place), wt.rows.Bytes(row)...)
	return wt.arena[start:]
}

// waited takes a payload apart. The place begins with the row's side.
func (t timer) waited() (place, row []byte) {
	f := fields{rest: t.payload}
	return f.bytes(), f.rest
}

// sortDue returns timers sorted by time, then hints before rows, and then rows by their places.
func sortDue(due []timer) []timer {
	// The first bytes of a place nearly always decide, and are compared without going to the timer.
	type mark struct {
		words [4]uint64
		index int
	}
	marks := make([]mark, len(due))
	for i, t := range due {
		var start [24]byte
		place, _ := t.waited()
		copy(start[:], place)
		word := binary.BigEndian.Uint64
		marks[i] = mark{[4]uint64{uint64(t.at) ^ 1<<63, word(start[:]), word(start[8:]), word(start[16:])}, i}
	}
	slices.SortFunc(marks, func(a, b mark) int {
		for i := range a.words {
			if a.words[i] != b.words[i] {
				return cmp.Compare(a.words[i], b.words[i])
			}
		}
		first, _ := due[a.index].waited()
		second, _ := due[b.index].waited()
		return bytes.Compare(first, second)
	})
	return lo.Map(marks, func(m mark, _ int) timer { return due[m.index] })
}
