package plan

import (
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident/internal/shuffle"
)

// updates describes rows that come from a table's NewValues. A key has one such row in each batch that
// touches it, so how many it has, and which values they catch on the way, depends on the batching.
// Only its last row does not. An aggregate of them is allowed if it comes to the same whichever of
// the earlier rows there were.
//
// A key with three records has the counts 1, 2, 3 in batches of one record, and only 3 in one batch.
// Their sum is 6 or 3, and is refused. Their maximum is 3 either way, because a count only rises.
type updates struct {
	table *Table
	// key has, for each part of the table's key, the IDs of the columns that hold it.
	key [][]int
	// trends is by column ID.
	trends map[int]trend
	// once is set after Distinct has left one row of each key.
	once bool
	// lastMayBeDropped is set after any Distinct, which prefers a key's earlier rows.
	lastMayBeDropped bool
	// perBatch is set after a step that works within one batch, whose rows are documented to depend on it.
	perBatch bool
}

// trend is how a column's value goes from one of a key's rows to the next.
type trend int

const (
	varies trend = iota
	fixed
	rises
	falls
)

// newUpdates describes a table's new values.
func newUpdates(t *Table) *updates {
	u := &updates{table: t, trends: map[int]trend{}}
	columns := t.columns()
	for _, c := range t.rowKey() {
		ids := []int{c.ID}
		if indexOf(columns.windowStart, c) >= 0 {
			ids = append(ids, columns.windowEnd[0].ID) // its end names a window as well as its start
		}
		u.key = append(u.key, ids)
		for _, id := range ids {
			u.trends[id] = fixed
		}
	}
	for i, c := range columns.results {
		u.trends[c.ID] = t.trend(i)
	}
	return u
}

// trend returns that of one of the table's results.
func (t *Table) trend(result int) trend {
	if r := t.ranking(); r != nil && t.layout.Results[result] == r.by {
		// If every key's value rises, so does the value at each rank.
		return r.of.trend(result)
	}
	if t.aggregate() == nil {
		return varies
	}
	a := t.aggregate().grouping.Aggregations[result]
	// One that picks by another column has a result that varies.
	picksByItself := len(a.Inputs) == 1
	switch {
	case a.Kind == ops.Counts, a.Kind == ops.KeepsLargest && picksByItself:
		return rises
	case a.Kind == ops.KeepsSmallest && picksByItself:
		return falls
	default:
		return varies
	}
}

// The methods that follow a step return a changed copy, and nil for nil.

func (u *updates) clone() *updates {
	next := *u
	next.key = slices.Clone(u.key)
	next.trends = maps.Clone(u.trends)
	return &next
}

func (u *updates) allFixed(columns Columns) bool {
	return lo.EveryBy(columns, func(c Column) bool { return u.trends[c.ID] == fixed })
}

// afterFunction follows a step that works out some columns from others.
func (u *updates) afterFunction(reads, adds Columns) *updates {
	if u == nil {
		return nil
	}
	next := u.clone()
	if u.allFixed(reads) {
		for _, c := range adds {
			next.trends[c.ID] = fixed
		}
	}
	return next
}

// afterMap follows a step whose columns are all new. One with the name and the type of a
// fixed one is taken to carry it on, since a function that keeps the key has no other way to say so.
func (u *updates) afterMap(before, after Columns) *updates {
	if u == nil {
		return nil
	}
	next := u.clone()
	for _, c := range after {
		i, err := before.Schema().Index(c.Name)
		if err == nil && before[i].Type == c.Type && u.trends[before[i].ID] == fixed {
			next.carry(u, before[i].ID, c.ID)
		}
	}
	return next
}

// carry notes that a column has the values that another had in from.
func (u *updates) carry(from *updates, old, id int) {
	if u.trends[id] != fixed {
		u.trends[id] = from.trends[old]
	}
	for part, ids := range from.key {
		if slices.Contains(ids, old) {
			u.key[part] = append(slices.Clip(u.key[part]), id)
		}
	}
}

// afterDistinct follows a step that keeps the first row for each value of some columns.
func (u *updates) afterDistinct(keys Columns) *updates {
	if u == nil {
		return nil
	}
	next := u.clone()
	next.once = u.allFixed(keys)
	next.lastMayBeDropped = true
	// Which row came first depends on the batching, and with it every column that the keys do not settle.
	maps.DeleteFunc(next.trends, func(id int, t trend) bool {
		settled := indexOf(keys, Column{ID: id}) >= 0 || t == fixed && u.keyedBy(keys)
		return !settled
	})
	return next
}

// afterBatchStep follows an aggregate or a join within one batch.
func (u *updates) afterBatchStep() *updates {
	if u == nil {
		return nil
	}
	return &updates{table: u.table, perBatch: true}
}

// mergeUpdates follows a Merge. aligned has each input's columns in the order of the node's.
func mergeUpdates(n *Node, aligned []Columns) *updates {
	var merged *updates
	for side, in := range n.Inputs {
		if in.updates == nil {
			continue
		}
		own := in.updates.clone()
		own.trends = map[int]trend{}
		for i, c := range n.Columns {
			own.carry(in.updates, aligned[side][i].ID, c.ID)
		}
		if merged == nil {
			merged = own
			continue
		}
		merged.key = append(merged.key, own.key...)
		merged.once = merged.once && own.once
		merged.lastMayBeDropped = merged.lastMayBeDropped || own.lastMayBeDropped
		merged.perBatch = merged.perBatch || own.perBatch
		maps.DeleteFunc(merged.trends, func(id int, t trend) bool { return own.trends[id] != t })
	}
	return merged
}

// keyedBy reports whether some columns have the whole of the table's key.
func (u *updates) keyedBy(columns Columns) bool {
	return lo.EveryBy(u.key, func(ids []int) bool {
		return slices.ContainsFunc(columns, func(c Column) bool { return slices.Contains(ids, c.ID) })
	})
}

// allows reports whether an aggregate by some keys is the same for any batching.
func (u *updates) allows(keys Columns, a shuffle.Aggregation) bool {
	if u.perBatch {
		// These pick a value. The others would add up a key's rows from batch to batch.
		return slices.Contains([]ops.Kind{ops.KeepsFirst, ops.KeepsLast, ops.KeepsSmallest, ops.KeepsLargest}, a.Kind)
	}
	if !u.allFixed(keys.With(a.Condition)) {
		return false
	}
	switch a.Kind {
	case ops.KeepsLast:
		// If a value never goes back, the last row that is kept has the final one.
		monotonic := u.reaches(a.Inputs, rises) || u.reaches(a.Inputs, falls)
		return u.keyedBy(keys) && (!u.lastMayBeDropped || monotonic)
	case ops.KeepsFirst:
		return u.keyedBy(keys) && u.allFixed(a.Inputs)
	case ops.KeepsLargest:
		return u.reaches(a.Inputs, rises)
	case ops.KeepsSmallest:
		return u.reaches(a.Inputs, falls)
	case ops.IgnoresRepeats:
		return u.allFixed(a.Inputs)
	default:
		return u.once && u.allFixed(a.Inputs)
	}
}

// reaches reports whether a key's last row has the extreme of the last of some columns, while the others stay fixed.
func (u *updates) reaches(columns Columns, toward trend) bool {
	if u.allFixed(columns) {
		return true
	}
	last := len(columns) - 1
	// The last value of a key that is deleted may never make a row.
	deletes := u.table.unranked().tombstoneSource() != nil
	return u.allFixed(columns[:last]) && u.trends[columns[last].ID] == toward && !deletes
}

// unranked returns the table that a ranking is of, and any other table itself.
func (t *Table) unranked() *Table {
	if r := t.ranking(); r != nil {
		return r.of
	}
	return t
}

// checkUpdates finds an aggregate of new values whose result would depend on the batching.
func checkUpdates(t *Table) error {
	input := Edge{To: t.node}
	if t.aggregate() == nil || input.Mode() != Update {
		return nil
	}
	u, g := input.From().updates, t.aggregate().grouping
	refused, found := lo.Find(g.Aggregations, func(a shuffle.Aggregation) bool { return !u.allows(g.Keys, a) })
	if !found {
		return nil
	}
	advice := "aggregate the original stream, which fills table " + u.table.unranked().Name
	if u.table.layout.Window != nil {
		advice += ", or the final rows of Closed"
	}
	return fmt.Errorf("%s: %s by %v over the NewValues of table %s would depend on the size of batches, "+
		"since a key has a new row in every batch that touches it; %s; or, to keep the newest row, use ops.Last by the same key, %v",
		t.node.Site, refused.Result.Name, g.Keys.Schema().Names(), u.table.Name, advice, u.table.rowKey().Schema().Names())
}
