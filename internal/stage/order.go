package stage

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/galestream/gale/batch"
)

// A row's order is a hidden column of bytes, made only when a later step needs it.
// It is the same under any tuning, wherever the rows themselves are: it begins as
// the record's place, grows when a row becomes several, and for rows that time
// releases begins with that time.

// appendOrder numbers a record of the run at p, rising along its partition.
func (p place) appendOrder(dst []byte, record int) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(p.Task)<<52|uint64(p.Seq)<<28|uint64(record))
}

func appendTimeOrder(dst []byte, t int64) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(t)^1<<63)
}

func appendCount(dst []byte, n int) []byte { return binary.BigEndian.AppendUint32(dst, uint32(n)) }

// orderColumn builds the order of n rows.
func orderColumn(n int, appendRow func(dst []byte, row int) []byte) *batch.Column {
	b := batch.NewBuilder(batch.Bytes)
	b.Grow(n, 8*n)
	var order []byte
	for row := range n {
		order = appendRow(order[:0], row)
		b.AppendBytes(order)
	}
	return b.Finish()
}

// byTimeAnd orders rows by their times, then by some columns, and then as they stand.
func byTimeAnd(times []int64, columns []*batch.Column) func(dst []byte, row int) []byte {
	return func(dst []byte, row int) []byte {
		dst = appendTimeOrder(dst, times[row])
		for _, c := range columns {
			dst = c.AppendOrdered(dst, row, false)
		}
		return dst
	}
}

// sortByOrder sorts rows by their last column.
func sortByOrder(all *batch.Batch) *batch.Batch {
	order, rows := all.Column(len(all.Columns())-1), sequence(all.Len())
	compare := func(a, b int32) int {
		return cmp.Or(bytes.Compare(order.Bytes(int(a)), order.Bytes(int(b))), cmp.Compare(a, b))
	}
	if slices.IsSortedFunc(rows, compare) {
		return all
	}
	slices.SortFunc(rows, compare)
	return all.Gather(rows)
}
