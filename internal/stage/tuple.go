package stage

import (
	"cmp"
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
)

// A tuple between two stages has one value: a data or an end. It travels on a
// direct stream that is named after the receiving bolt.

// data is a part of a batch: Records from a source task, and otherwise Rows.
type data struct {
	Batch coordinator.BatchID
	Place place

	Records *batch.Records
	// Trial asks for a coordinator.Run.
	Trial bool

	Rows *batch.Batch
	// Combined is set when Rows holds aggregators' state in place of their input.
	Combined bool
}

// end says that a task has sent all its data of a batch to this one.
type end struct {
	Batch coordinator.BatchID
	Count int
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
