package task

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/col"
)

// Part is some of a batch's rows, on their way from one bolt to another. It travels on
// a direct stream that is named after the receiving bolt.
type Part struct {
	Batch protocol.BatchID
	Place Place
	// Side tells the inputs of a bolt that has several apart.
	Side int
	// Oversize is as in protocol.Read.
	Oversize bool

	Rows *batch.Batch
	// Combined is set when Rows holds aggregators' state in place of their input.
	Combined bool

	// Each of these is nil, or has a value for each row. Keys has the encoded keys of rows that go by
	// key, and Hashes the one hash that serves both the route and the table. Marks is as in Rows.
	Keys, Hashes, Time, Order, Marks *batch.Column

	// Owned is set when the columns were made for the receiver, which may recycle them.
	Owned bool
	// Local stands in for all of the above in a part that never leaves its worker, such as raw records.
	Local any
}

// slotSchema describes what slots returns.
var slotSchema = batch.Schema{
	{Name: "#key", Type: batch.Bytes}, {Name: "#hash", Type: batch.Uint}, {Name: "#time", Type: batch.Time},
	{Name: "#order", Type: batch.Bytes}, {Name: "#mark", Type: batch.Bytes},
}

func (p *Part) slots() [5]**batch.Column {
	return [...]**batch.Column{&p.Keys, &p.Hashes, &p.Time, &p.Order, &p.Marks}
}

// Len returns the number of rows.
func (p Part) Len() int { return p.Rows.Len() }

// Size returns the bytes that the part's columns take.
func (p Part) Size() int {
	if p.Rows == nil {
		return 0
	}
	size := 0
	for _, c := range p.Rows.Columns() {
		size += c.Size()
	}
	for _, slot := range p.slots() {
		if *slot != nil {
			size += (*slot).Size()
		}
	}
	return size
}

// StateKeys returns the rows' keys, to look up in a table.
func (p Part) StateKeys() state.Keys { return state.Keys{Keys: p.Keys, Hashes: p.Hashes.Uints()} }

// Gather returns a copy of the picked rows.
func (p Part) Gather(picked []int32) Part {
	marks := GatherMarks(p.Marks, picked)
	p.Marks = nil
	p.Rows = p.Rows.Gather(picked)
	for _, slot := range p.slots() {
		if *slot != nil {
			*slot = (*slot).Gather(picked)
		}
	}
	p.Marks = marks
	p.Owned = true
	return p
}

// Parts is all that a task has of a batch.
type Parts []Part

// OnSide returns the parts of one input.
func (ps Parts) OnSide(side int) Parts {
	return slices.DeleteFunc(slices.Clone(ps), func(p Part) bool { return p.Side != side })
}

// Packed returns each row's last column, which is of bytes, without a copy. The rows are as Merge has those without an Order.
func (ps Parts) Packed() [][]byte {
	ps.SortByPlace()
	values := make([][]byte, 0, lo.SumBy(ps, Part.Len))
	for _, p := range ps {
		packed := lo.LastOrEmpty(p.Rows.Columns())
		for row := range p.Len() {
			values = append(values, packed.Bytes(row))
		}
	}
	return values
}

// Recycle ends the use of the parts that are Owned.
func (ps Parts) Recycle() {
	for _, p := range ps {
		if !p.Owned {
			continue
		}
		batch.Recycle(p.Rows.Columns()...)
		for _, slot := range p.slots() {
			if *slot != nil {
				batch.Recycle(*slot)
			}
		}
	}
}

// SortByPlace puts the parts in the order of the input.
func (ps Parts) SortByPlace() {
	slices.SortStableFunc(ps, func(a, b Part) int {
		return cmp.Or(cmp.Compare(a.Place.Task, b.Place.Task), cmp.Compare(a.Place.Seq, b.Place.Seq))
	})
}

// Merge makes one part of parts whose rows have a schema. If they have an order, its rows
// are sorted by it. With no parts to go by, it has every slot but Marks.
func (ps Parts) Merge(schema batch.Schema) Part {
	ps.SortByPlace()
	columns := make([]*batch.Column, len(schema))
	for i, field := range schema {
		columns[i] = ps.concat(field.Type, func(p *Part) *batch.Column { return p.Rows.Column(i) })
	}
	all := Part{Rows: batch.New(schema, columns, lo.SumBy(ps, Part.Len))}
	for i, slot := range all.slots() {
		column := func(p *Part) *batch.Column { return *p.slots()[i] }
		if len(ps) == 0 && slot != &all.Marks || slices.ContainsFunc(ps, func(p Part) bool { return column(&p) != nil }) {
			*slot = ps.concat(slotSchema[i].Type, column)
		}
	}
	if all.Order == nil {
		return all
	}
	return all.sortByOrder()
}

// concat takes nulls from a part that lacks the column.
func (ps Parts) concat(typ batch.Type, column func(*Part) *batch.Column) *batch.Column {
	// The empty one keeps the result from being a part's own column, which may yet be recycled.
	pieces := []*batch.Column{batch.NewBuilder(typ).Finish()}
	for i := range ps {
		c := column(&ps[i])
		if c == nil {
			nulls := batch.NewBuilder(typ)
			nulls.AppendNulls(ps[i].Len())
			c = nulls.Finish()
		}
		pieces = append(pieces, c)
	}
	return batch.Concat(pieces)
}

func (p Part) sortByOrder() Part {
	rows := col.Order(p.Order)
	if slices.IsSorted(rows) {
		return p
	}
	return p.Gather(rows)
}
