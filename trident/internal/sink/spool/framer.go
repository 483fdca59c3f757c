package spool

import (
	"sort"

	"github.com/galestream/gale/batch"
)

// framer joins small batches and cuts large ones, so that each that it emits has up to limit bytes, or one row.
type framer struct {
	schema batch.Schema
	limit  int
	emit   func(*batch.Batch) error
	// forgets is set if emit keeps nothing of a frame.
	forgets bool

	pending      []*batch.Batch
	pendingBytes int
}

func (f *framer) add(rows *batch.Batch) error {
	size := sizerOf(rows)
	if f.pendingBytes+size.between(0, rows.Len()) > f.limit {
		if err := f.flush(); err != nil {
			return err
		}
	}
	for from := 0; from < rows.Len(); {
		fitting := sort.Search(rows.Len()-from, func(more int) bool { return size.between(from, from+more+1) > f.limit })
		to := from + max(fitting, 1)
		f.pending = append(f.pending, slice(rows, from, to))
		f.pendingBytes += size.between(from, to)
		if to == rows.Len() {
			break
		}
		if err := f.flush(); err != nil {
			return err
		}
		from = to
	}
	return nil
}

func (f *framer) flush() error {
	if len(f.pending) == 0 {
		return nil
	}
	columns := make([]*batch.Column, len(f.schema))
	pieces := make([]*batch.Column, len(f.pending))
	for c := range columns {
		for i, rows := range f.pending {
			pieces[i] = rows.Column(c)
		}
		columns[c] = batch.Concat(pieces)
	}
	total := 0
	for _, rows := range f.pending {
		total += rows.Len()
	}
	if f.forgets && len(f.pending) > 1 { // or else the columns are the caller's
		defer batch.Recycle(columns...)
	}
	f.pending = nil
	f.pendingBytes = 0
	return f.emit(batch.New(f.schema, columns, total))
}

// rowOverhead is what a row costs beside its values: its number in a delivery. It also bounds a frame of no columns.
const rowOverhead = 4

// sizer measures ranges of a batch's rows.
type sizer struct {
	// fixed is the bytes that every row takes. varying has the other columns.
	fixed   int
	varying []*batch.Column
}

func sizerOf(rows *batch.Batch) sizer {
	s := sizer{fixed: rowOverhead}
	for _, c := range rows.Columns() {
		if c.Type().Varies() {
			s.varying = append(s.varying, c)
		} else {
			s.fixed += c.Size() / max(rows.Len(), 1)
		}
	}
	return s
}

func (s sizer) between(from, to int) int {
	size := s.fixed * (to - from)
	for _, c := range s.varying {
		size += c.SizeOf(from, to)
	}
	return size
}

// slice returns the rows from one up to another, which is a copy unless they are all.
func slice(rows *batch.Batch, from, to int) *batch.Batch {
	if to-from == rows.Len() {
		return rows
	}
	picked := make([]int32, to-from)
	for i := range picked {
		picked[i] = int32(from + i)
	}
	return rows.Gather(picked)
}
