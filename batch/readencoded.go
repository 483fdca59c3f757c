package batch

import "sync"

// oneRow is the memory that ReadEncoded needs only while it runs.
type oneRow struct {
	encoded    Column
	bounds     [2]int32
	decoder    rowDecoder
	all, shown []*Column
}

var oneRows = sync.Pool{New: func() any { return new(oneRow) }}

// ReadEncoded is Read for one row in the encoding of EncodeRows, and makes no
// batch. The row has the columns in stored, and the reader's are those at the indexes in shown.
func (r *Reader[T]) ReadEncoded(stored Schema, shown []int, encoded []byte, dst *T) error {
	o := oneRows.Get().(*oneRow)
	defer oneRows.Put(o)
	for len(o.all) < len(stored) {
		o.all = append(o.all, new(Column))
	}
	o.encoded, o.bounds = Column{typ: Bytes, n: 1, data: encoded}, [2]int32{0, int32(len(encoded))}
	o.decoder = rowDecoder{encoded: &o.encoded, next: o.bounds[:1], ends: o.bounds[1:]}
	if err := o.decoder.decode(stored, o.all); err != nil {
		return err
	}
	o.shown = o.shown[:0]
	for _, i := range shown {
		o.shown = append(o.shown, o.all[i])
	}
	return r.Read(&Batch{columns: o.shown, rows: 1}, 0, dst)
}
