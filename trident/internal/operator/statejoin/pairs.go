package statejoin

import (
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/trident/internal/codec"
	"github.com/galestream/gale/trident/internal/col"
	"github.com/galestream/gale/trident/internal/table"
	"github.com/galestream/gale/trident/internal/task"
)

// pairs gathers a join's rows, and passes them on a chunk at a time. After an error it takes no more.
type pairs struct {
	*Join
	loaded  *loaded
	work    *task.Work
	out     *task.Emitter
	removed bool

	key  []int32
	rows [2][]row
	// times is empty unless the rows have them.
	times []int64
	size  int
	err   error
}

// chunkBytes keeps a chunk in the processor's cache on its way through the steps after the join.
const chunkBytes = 192 << 10

// add pairs a row of one side with one of the other, and reports whether all is well.
func (p *pairs) add(key, side int, own, other row) bool {
	p.key = append(p.key, int32(key))
	p.rows[side] = append(p.rows[side], own)
	p.rows[1-side] = append(p.rows[1-side], other)
	p.size += len(own.value) + len(other.value)
	if len(p.key) >= table.ChunkRows || p.size >= chunkBytes {
		return p.flush() == nil
	}
	return p.err == nil
}

// addAt is add for a row with an event time.
func (p *pairs) addAt(at int64, key, side int, own, other row) bool {
	p.times = append(p.times, at)
	return p.add(key, side, own, other)
}

// flush returns the first error.
func (p *pairs) flush() error {
	if p.err == nil && len(p.key) > 0 {
		p.err = p.emit()
	}
	p.key = p.key[:0]
	p.rows = [2][]row{p.rows[left][:0], p.rows[right][:0]}
	p.times = nil
	p.size = 0
	return p.err
}

func (p *pairs) emit() error {
	columns := col.Gather(p.loaded.keys, p.key)
	for side, rows := range p.rows {
		encoded := batch.NewBuilder(batch.Bytes)
		encoded.Grow(len(rows), p.size)
		for _, r := range rows {
			if r.sortKey == nil {
				encoded.AppendNull()
			} else {
				encoded.AppendBytes(r.value)
			}
		}
		values := encoded.Finish()
		decoded, err := batch.DecodeRows(p.Sides[side].Columns, values)
		if err != nil {
			return err
		}
		batch.Recycle(values)
		columns = slices.Concat(columns, decoded)
	}
	out := task.Emission{Columns: columns, Len: len(p.key), Removed: p.removed, Owned: true, Times: p.times}
	out.Identity = func() *batch.Column { return col.Build(len(p.key), p.appendIdentity) }
	if p.times != nil {
		out.Order = func(dst []byte, i int) []byte { return p.appendIdentity(task.AppendTimeOrder(dst, p.times[i]), i) }
	}
	return p.out.Emit(p.work, out)
}

// appendIdentity needs the key only for rows that are numbered within it.
func (p *pairs) appendIdentity(dst []byte, i int) []byte {
	if !p.Sides[left].Changes || !p.Sides[right].Changes {
		dst = append(dst, p.loaded.collections[p.key[i]].Key()...)
	}
	return append(codec.AppendBytes(dst, p.rows[left][i].sortKey), p.rows[right][i].sortKey...)
}
