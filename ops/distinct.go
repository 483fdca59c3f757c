package ops

import (
	"encoding/binary"
	"slices"

	"github.com/galestream/gale/batch"
)

// maxListed is how many distinct hashes are stored as a list. A group with more is stored as
// registers. So the form depends on the values alone, and not on how they were batched.
const maxListed = 1024

// ApproxDistinct counts a column's distinct values, into an int column named
// "distinct". It is exact up to 1,024 values, but for collisions of 64-bit hashes.
// Beyond that it is a HyperLogLog estimate with a standard error of 0.8%. A group's
// state takes 8 bytes for each value at first, and about 8 KiB at most.
func ApproxDistinct(name string) Aggregator {
	a := overColumn("approx_distinct", name, func(batch.Field) Aggregation {
		return Aggregation{Kind: IgnoresRepeats, State: []batch.Type{batch.Int, batch.Bytes}, NewAccumulator: func() Accumulator { return new(distincts) }}
	})
	return a.As("distinct")
}

// distinct is one group, which has the values of all three fields. Most groups of a batch
// get few rows, so they go through shared registers in State and never have their own.
type distinct struct {
	// stored is the first state that was merged in. It is not copied out of its column.
	stored []byte
	// hashes may have repeats. It is empty once there are registers.
	hashes []uint64
	// registers is set only for a group that is known to have more than maxListed values.
	registers *registers
}

func (d *distinct) size() int {
	size := len(d.stored) + 8*cap(d.hashes)
	if d.registers != nil {
		size += registerCount
	}
	return size
}

func (d *distinct) add(hash uint64) {
	if d.registers != nil {
		d.registers.add(hash)
		return
	}
	d.hashes = append(d.hashes, hash)
	if len(d.hashes) < 2*maxListed {
		return
	}
	d.hashes = sortedSet(d.hashes)
	if len(d.hashes) > maxListed {
		d.moveTo(new(registers))
	}
}

func sortedSet(hashes []uint64) []uint64 {
	slices.Sort(hashes)
	return slices.Compact(hashes)
}

// moveTo gives the group empty registers, and its hashes to them.
func (d *distinct) moveTo(r *registers) {
	for _, hash := range d.hashes {
		r.add(hash)
	}
	d.hashes = nil
	d.registers = r
}

func (d *distinct) merge(stored []byte) error {
	switch {
	case len(stored) == 0:
		return nil
	case stored[0] == listedForm && len(stored)%8 != 1:
		return errMalformedDistinct
	case d.stored == nil:
		d.stored = stored
		return nil
	case stored[0] == listedForm:
		for hash := range slices.Chunk(stored[1:], 8) {
			d.add(binary.BigEndian.Uint64(hash))
		}
		return nil
	case d.registers == nil:
		d.moveTo(new(registers))
	}
	return d.registers.merge(stored)
}

// distinctEncoder has the memory that the groups share while their states are made.
type distinctEncoder struct {
	hashes    []uint64
	registers registers
	state     []byte
}

// encode returns a group's count and its state, which is valid until the next call.
func (e *distinctEncoder) encode(d distinct) (int64, []byte, error) {
	if len(d.stored) > 0 && d.registers == nil && len(d.hashes) <= maxPatched {
		state, count, ok := patch(append(e.state[:0], d.stored...), d.hashes)
		e.state = state
		if ok {
			return count, state, nil
		}
	}
	sketched := len(d.stored) > 0 && d.stored[0] != listedForm
	e.hashes = append(e.hashes[:0], d.hashes...)
	if len(d.stored) > 0 && !sketched {
		for hash := range slices.Chunk(d.stored[1:], 8) {
			e.hashes = append(e.hashes, binary.BigEndian.Uint64(hash))
		}
	}
	if d.registers == nil && !sketched {
		e.hashes = sortedSet(e.hashes)
		if len(e.hashes) <= maxListed {
			e.state = append(e.state[:0], listedForm)
			for _, hash := range e.hashes {
				e.state = binary.BigEndian.AppendUint64(e.state, hash)
			}
			return int64(len(e.hashes)), e.state, nil
		}
	}

	all := d.registers
	if all == nil {
		all = &e.registers
		clear(all[:])
	}
	for _, hash := range e.hashes {
		all.add(hash)
	}
	if sketched {
		if err := all.merge(d.stored); err != nil {
			return 0, nil, err
		}
	}
	counts := countBytes(all[:])
	if !counts.valid() {
		return 0, nil, errMalformedDistinct
	}
	e.state = all.appendTo(e.state[:0], &counts)
	return counts.count(), e.state, nil
}

type distincts struct {
	groups []distinct
	// held is the sum of the groups' sizes.
	held    int
	hashes  []uint64
	encoder distinctEncoder
}

func (d *distincts) Init(n int)                       { d.groups = grown(d.groups, n) }
func (d *distincts) Load(state []*batch.Column) error { return loadByMerge(d, state) }
func (d *distincts) Size() int                        { return sizeOf(d.groups) + d.held }

func (d *distincts) Add(groups []uint32, in *batch.Batch) error {
	d.hashes = batch.Hash(d.hashes[:0], batch.EncodeRows(in.Columns(), in.Len()))
	for row, hash := range d.hashes {
		g := &d.groups[groups[row]]
		switch {
		case in.Column(0).IsNull(row):
		case g.registers != nil:
			g.registers.add(hash)
		default:
			d.held -= g.size()
			g.add(hash)
			d.held += g.size()
		}
	}
	return nil
}

func (d *distincts) Merge(groups []uint32, state []*batch.Column) (err error) {
	for row := 0; row < len(groups) && err == nil; row++ {
		g := &d.groups[groups[row]]
		d.held -= g.size()
		err = g.merge(state[1].Bytes(row))
		d.held += g.size()
	}
	return err
}

func (d *distincts) State() ([]*batch.Column, error) {
	groups := d.groups
	d.groups, d.held = nil, 0
	// Room for all the states at once spares the copies of a growing column.
	room := 0
	for _, g := range groups {
		room += 1 + max(len(g.stored), min(g.size(), packedSize+16))
	}
	counts := batch.NewBuilder(batch.Int)
	states := batch.NewBuilder(batch.Bytes)
	states.Grow(len(groups), room)
	for _, g := range groups {
		count, state, err := d.encoder.encode(g)
		if err != nil {
			return nil, err
		}
		counts.AppendInt(count)
		states.AppendBytes(state)
	}
	return []*batch.Column{counts.Finish(), states.Finish()}, nil
}
