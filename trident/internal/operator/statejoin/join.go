// Package statejoin has the joins that keep each side's rows, so that a row is paired with all that came
// before it: [Regular], which keeps them for as long as they stand, and [Interval] and [AsOf], which let go of them in time.
//
// A key has one collection. In the first two it has both sides. An entry's sort key begins with its side, so a side's rows lie
// together, and a change to one row reads and writes a page however many rows the key has.
package statejoin

import (
	"encoding/binary"
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/col"
	"github.com/galestream/gale/trident/internal/keyed"
	"github.com/galestream/gale/trident/internal/operator"
	"github.com/galestream/gale/trident/internal/shuffle"
	"github.com/galestream/gale/trident/internal/task"
)

// The sides.
const left, right = 0, 1

// Join is what the joins have in common. Its output is the key, and then each side's other columns.
type Join struct {
	State  operator.State
	Sides  [2]Side
	Output task.Output
}

// Side describes one input.
type Side struct {
	// Columns leaves out the key. They come packed, as the last column of the input.
	Columns batch.Schema
	// Outer is set if rows without a match are kept.
	Outer bool
	// Changes is set for a change stream, whose input has the identity and the weight before that.
	Changes bool
}

var changesSchema = batch.Schema{{Name: "#identity", Type: batch.Bytes}, {Name: "#weight", Type: batch.Int}}

// inOrder returns one side's rows, with some columns and then the packed one, which it also returns by itself.
func inOrder(b *operator.Batch, side int, before ...batch.Field) (task.Part, *batch.Column) {
	part := b.Parts.OnSide(side).Merge(append(before, shuffle.PackedField))
	return part, part.Rows.Column(len(before))
}

// row is one side's. Its sort key is nil if it stands for the nulls that pad the other side's row.
type row struct{ sortKey, value []byte }

// loaded is the keys that a batch, or a slice of it, touches.
type loaded struct {
	collections []keyed.Collection
	// groups has, for each row of each list that was loaded, the index of its key.
	groups [][]uint32
	keys   []*batch.Column
}

func (j *Join) load(w *task.Work, from *keyed.Collections, lists ...state.Keys) (l loaded, err error) {
	l.collections, l.groups, err = from.OfAll(w, lists...)
	if err != nil {
		return l, err
	}
	encoded := col.Build(len(l.collections), func(dst []byte, g int) []byte { return append(dst, l.collections[g].Key()...) })
	l.keys, err = batch.DecodeRows(j.State.Layout.Keys, encoded)
	return l, from.Wrap(err)
}

// matchesNothing reports whether a key has a null.
func (l *loaded) matchesNothing(key int) bool {
	return slices.ContainsFunc(l.keys, func(c *batch.Column) bool { return c.IsNull(key) })
}

// arrivals numbers the rows that have no identity of their own. A key's rows go to one task in each batch, so
// the txid and a count tell them apart, and sort them as they came.
type arrivals struct {
	txid  uint64
	count uint32
}

const arrivalSize = 8 + 4

func (a *arrivals) appendNext(dst []byte, txid uint64) []byte {
	if a.txid != txid {
		*a = arrivals{txid: txid}
	}
	a.count++
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(dst, txid), a.count)
}
