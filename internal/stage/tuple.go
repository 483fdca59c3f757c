package stage

import (
	"cmp"
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator/protocol"
)

// A tuple between two stages has one value: a data or an end. It travels on a
// direct stream that is named after the receiving bolt.

// data is a part of a batch: Records from a source task, and otherwise Rows.
type data struct {
	Batch protocol.BatchID
	Place place
	// Side tells the inputs of a bolt that has several apart.
	Side int

	Records *batch.Records
	// Trial asks for a protocol.Sample.
	Trial bool
	// Now is the batch's time on the clock.
	Now int64
	// Decoded and Behind are added by a Parse and a Clock, for a stream with a lateness.
	Decoded *batch.Decoded
	Behind  []behindRow

	Rows *batch.Batch
	// Marks is as in rows.
	Marks *batch.Column
	// Combined is set when Rows holds aggregators' state in place of their input.
	Combined bool
	// gathered is set when Rows was made for the receiver, which may recycle it.
	gathered bool
}

// end says that a task has sent all its data of a batch to this one.
type end struct {
	Batch protocol.BatchID
	Count int
	// Err is why a DRPC call has failed upstream.
	Err error
}

// place is where in its batch some data began. Sorting by it restores each
// partition's order, whichever tasks the data went through.
type place struct {
	// Task is the reader, or the aggregating task, that the rows came from.
	Task, Seq int
}

func sortByPlace(parts []data) {
	slices.SortStableFunc(parts, func(a, b data) int {
		return cmp.Or(cmp.Compare(a.Place.Task, b.Place.Task), cmp.Compare(a.Place.Seq, b.Place.Seq))
	})
}

// onSide returns the parts of one input.
func onSide(parts []data, side int) []data {
	return slices.DeleteFunc(slices.Clone(parts), func(d data) bool { return d.Side != side })
}

// concat makes one batch of parts that have a schema in common. If ordered, their
// last column is the order, and the rows are sorted by it.
func concat(parts []data, schema batch.Schema, ordered bool) *batch.Batch {
	sortByPlace(parts)
	columns, n := make([]*batch.Column, len(schema)), 0
	for i, field := range schema {
		pieces := []*batch.Column{batch.NewBuilder(field.Type).Finish()}
		for _, part := range parts {
			pieces = append(pieces, part.Rows.Column(i))
		}
		columns[i] = batch.Concat(pieces)
	}
	for _, part := range parts {
		n += part.Rows.Len()
	}
	all := batch.New(schema, columns, n)
	if ordered {
		return sortByOrder(all)
	}
	return all
}
