package task

import (
	"slices"

	"github.com/galestream/gale/batch"
)

// A change stream has two more hidden columns. A row's weight is 1 if it is added and -1 if it is removed, as in
// DBSP, and its identity tells it from the other rows that stand. An update is a removal and an addition.
//
// Within a batch the rows have no order, and need none, because every operator keeps this invariant:
// a removal takes back a row, whole, that stood before the batch, and an addition still stands after it.
// So an identity has at most one of each.

func weights(n int, removed bool) *batch.Column {
	weight := int64(1)
	if removed {
		weight = -1
	}
	b := batch.NewBuilder(batch.Int)
	b.AppendInts(slices.Repeat([]int64{weight}, n))
	return b.Finish()
}

// SplitByWeight returns the rows that are added, and those that are removed.
func SplitByWeight(weights *batch.Column) (added, removed []int32) {
	added = make([]int32, 0, weights.Len())
	for row, weight := range weights.Ints() {
		if weight > 0 {
			added = append(added, int32(row))
		} else {
			removed = append(removed, int32(row))
		}
	}
	return added, removed
}
