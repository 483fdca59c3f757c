package ops

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/axiomhq/hyperloglog"

	"github.com/galestream/gale/batch"
)

// maxListed is how many hashes a group lists before it turns to a sketch. The
// library's own sparse form is not used, because when it turns dense depends on
// the order of the merges, and the estimate with it.
const maxListed = 1024

// The first byte of a stored distinct count.
const (
	listedForm = iota
	sketchForm
)

// ApproxDistinct counts a column's distinct values, into an int column named
// "distinct". It is exact up to 1,024 values, but for collisions of 64-bit hashes.
// Beyond that it is a HyperLogLog estimate with a standard error of 0.8%, and takes
// 16 KiB for each group.
func ApproxDistinct(name string) Aggregator {
	a := overColumn("approx_distinct", name, func(batch.Field) Aggregation {
		return Aggregation{State: []batch.Type{batch.Int, batch.Bytes}, NewAccumulator: func() Accumulator { return new(distincts) }}
	})
	return a.As("distinct")
}

type distinct struct {
	// hashes may have repeats. It is unused once there is a sketch.
	hashes []uint64
	sketch *hyperloglog.Sketch
}

func (d *distinct) add(hash uint64) {
	if d.sketch != nil {
		d.sketch.InsertHash(hash)
	} else {
		d.hashes = append(d.hashes, hash)
		if len(d.hashes) > 2*maxListed {
			d.tidy()
		}
	}
}

func (d *distinct) tidy() {
	slices.Sort(d.hashes)
	d.hashes = slices.Compact(d.hashes)
	if len(d.hashes) > maxListed {
		d.use(hyperloglog.NewNoSparse())
	}
}

func (d *distinct) use(sketch *hyperloglog.Sketch) {
	for _, hash := range d.hashes {
		sketch.InsertHash(hash)
	}
	d.hashes, d.sketch = nil, sketch
}

func (d *distinct) merge(stored []byte) error {
	if stored[0] == listedForm && len(stored)%8 == 1 {
		for hash := range slices.Chunk(stored[1:], 8) {
			d.add(binary.BigEndian.Uint64(hash))
		}
		return nil
	}
	if stored[0] != sketchForm {
		return errors.New("a stored distinct count is malformed")
	}
	sketch := new(hyperloglog.Sketch)
	if err := sketch.UnmarshalBinary(slices.Clone(stored[1:])); err != nil {
		return err
	}
	if d.sketch != nil {
		return d.sketch.Merge(sketch)
	}
	d.use(sketch)
	return nil
}

type distincts struct{ groups []distinct }

func (d *distincts) Init(n int)                       { d.groups = grown(d.groups, n) }
func (d *distincts) Load(state []*batch.Column) error { return loadByMerge(d, state) }

func (d *distincts) Add(groups []uint32, in *batch.Batch) error {
	for row, hash := range batch.Hash(nil, batch.EncodeRows(in.Columns(), in.Len())) {
		if !in.Column(0).IsNull(row) {
			d.groups[groups[row]].add(hash)
		}
	}
	return nil
}

func (d *distincts) Merge(groups []uint32, state []*batch.Column) (err error) {
	for row := 0; row < len(groups) && err == nil; row++ {
		if stored := state[1].Bytes(row); len(stored) > 0 {
			err = d.groups[groups[row]].merge(stored)
		}
	}
	return err
}

func (d *distincts) State() (_ []*batch.Column, err error) {
	counts, forms := batch.NewBuilder(batch.Int), batch.NewBuilder(batch.Bytes)
	var stored []byte
	for i := 0; i < len(d.groups) && err == nil; i++ {
		g := &d.groups[i]
		g.tidy()
		if g.sketch != nil {
			counts.AppendInt(max(int64(g.sketch.Estimate()), maxListed+1))
			stored, err = g.sketch.AppendBinary(append(stored[:0], sketchForm))
		} else {
			counts.AppendInt(int64(len(g.hashes)))
			stored, err = binary.Append(append(stored[:0], listedForm), binary.BigEndian, g.hashes)
		}
		forms.AppendBytes(stored)
	}
	d.groups = nil
	return []*batch.Column{counts.Finish(), forms.Finish()}, err
}
