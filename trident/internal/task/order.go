package task

import (
	"encoding/binary"

	"github.com/galestream/gale/batch"
)

// A row's order is a hidden column of bytes, made only when a later operator needs it.
// It is the same under any tuning, wherever the rows themselves are: it begins as
// the record's place, grows when a row becomes several, and for rows that time
// releases begins with that time.

// Place is where in its batch a part began. Sorting by it restores each
// partition's order, whichever tasks the parts went through.
type Place struct {
	// Task is the reader, or the aggregating task, that the rows came from.
	Task, Seq int
}

// AppendOrder appends the order of a record of the part at p, which rises along its partition.
func (p Place) AppendOrder(dst []byte, record int) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(p.Task)<<52|uint64(p.Seq)<<28|uint64(record))
}

// AppendTimeOrder appends bytes that sort as times do.
func AppendTimeOrder(dst []byte, t int64) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(t)^1<<63)
}

// AppendCount appends bytes that sort as small numbers do.
func AppendCount(dst []byte, n int) []byte { return binary.BigEndian.AppendUint32(dst, uint32(n)) }

// AppendOrdered appends bytes that sort as the rows of some columns do.
func AppendOrdered(dst []byte, columns []*batch.Column, row int) []byte {
	for _, c := range columns {
		dst = c.AppendOrdered(dst, row, false)
	}
	return dst
}

// ByTimeAnd orders rows by their times, then by some columns, and then as they stand.
func ByTimeAnd(times []int64, columns []*batch.Column) func(dst []byte, row int) []byte {
	return func(dst []byte, row int) []byte {
		return AppendOrdered(AppendTimeOrder(dst, times[row]), columns, row)
	}
}
