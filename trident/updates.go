package trident

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/galestream/gale/trident/internal/shuffle"
	tables "github.com/galestream/gale/trident/internal/table"
	"github.com/galestream/gale/trident/internal/task"
)

// updates describes rows that come from a table's NewValues. A key has one such row in each batch that
// touches it, so how many it has, and which values they catch on the way, depends on the batching.
// Only its last row does not. An aggregate of them is allowed if it comes to the same whichever of
// the earlier rows there were.
type updates struct {
	table *Table
	// key has, for each part of the table's key, the IDs of the columns that hold it.
	key [][]int
	// trends is by column ID.
	trends map[int]trend
	// once is set after Distinct has left one row of each key.
	once bool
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

// builtin returns the name of one of package ops' aggregators, or nothing for a user's own.
func builtin(a shuffle.Aggregation) string {
	if strings.Contains(a.Signature, " with state ") {
		return ""
	}
	name, _, _ := strings.Cut(a.Signature, "(")
	return name
}

// updates describes the table's new values, which have these columns and this key.
func (t *Table) updates(columns, key task.Columns) *updates {
	u := &updates{table: t, trends: map[int]trend{}}
	for _, c := range key {
		ids := []int{c.ID}
		if start := len(t.layout.Keys); t.HasWindows() && c.ID == columns[start].ID {
			ids = append(ids, columns[start+1].ID) // its end names a window as well as its start
		}
		u.key = append(u.key, ids)
		for _, id := range ids {
			u.trends[id] = fixed
		}
	}
	first := len(t.layout.Keys)
	if t.HasWindows() {
		first += len(tables.WindowSchema)
	}
	for i := range t.results() {
		u.trends[columns[first+i].ID] = t.trend(i)
	}
	return u
}

// trend returns that of one of the table's results.
func (t *Table) trend(result int) trend {
	switch {
	case t.ranking != nil && t.layout.Results[result] == t.ranking.by:
		// If every key's value rises, so does the value at each rank.
		return t.ranking.of.trend(result)
	case t.grouping == nil || result >= len(t.grouping.Aggregations):
		return varies
	}
	return map[string]trend{"count": rises, "max": rises, "min": falls}[builtin(t.grouping.Aggregations[result])]
}

// The methods that follow a step return a changed copy, and nil for nil.

func (u *updates) clone() *updates {
	next := *u
	next.key, next.trends = slices.Clone(u.key), maps.Clone(u.trends)
	return &next
}

func (u *updates) allFixed(columns task.Columns) bool {
	return lo.EveryBy(columns, func(c task.Column) bool { return u.trends[c.ID] == fixed })
}

// afterFunction follows a step that works out some columns from others.
func (u *updates) afterFunction(reads, adds task.Columns) *updates {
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
func (u *updates) afterMap(before, after task.Columns) *updates {
	if u == nil {
		return nil
	}
	next := u.clone()
	for _, c := range after {
		if i, err := before.Schema().Index(c.Name); err == nil && before[i].Type == c.Type && u.trends[before[i].ID] == fixed {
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
func (u *updates) afterDistinct(keys task.Columns) *updates {
	if u == nil || !u.allFixed(keys) {
		return u
	}
	next := u.clone()
	next.once = true
	// Which row came first depends on the batching, and with it every column that the keys do not settle.
	maps.DeleteFunc(next.trends, func(id int, t trend) bool {
		return t != fixed || !u.keyedBy(keys) && indexOf(keys, task.Column{ID: id}) < 0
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

// mergeUpdates follows a Merge. sides has each input's columns in the order of the result's.
func mergeUpdates(inputs []*updates, sides []task.Columns, columns task.Columns) *updates {
	var merged *updates
	for side, u := range inputs {
		if u == nil {
			continue
		}
		own := u.clone()
		own.trends = map[int]trend{}
		for i, c := range columns {
			own.carry(u, sides[side][i].ID, c.ID)
		}
		if merged == nil {
			merged = own
			continue
		}
		merged.key = append(merged.key, own.key...)
		merged.once, merged.perBatch = merged.once && own.once, merged.perBatch || own.perBatch
		maps.DeleteFunc(merged.trends, func(id int, t trend) bool { return own.trends[id] != t })
	}
	return merged
}

// keyedBy reports whether some columns have the whole of the table's key.
func (u *updates) keyedBy(columns task.Columns) bool {
	return lo.EveryBy(u.key, func(ids []int) bool {
		return slices.ContainsFunc(columns, func(c task.Column) bool { return slices.Contains(ids, c.ID) })
	})
}

// allows reports whether an aggregate by some keys is the same for any batching.
func (u *updates) allows(keys task.Columns, a shuffle.Aggregation) bool {
	name := builtin(a)
	if u.perBatch {
		// These pick a value. The others would add up a key's rows from batch to batch.
		return slices.Contains([]string{"first", "last", "min", "max", "min_by", "max_by"}, name)
	}
	if !u.allFixed(keys) {
		return false
	}
	switch name {
	case "last":
		return u.keyedBy(keys)
	case "first":
		return u.keyedBy(keys) && u.allFixed(a.Inputs)
	case "max", "max_by":
		return u.reaches(a.Inputs, rises)
	case "min", "min_by":
		return u.reaches(a.Inputs, falls)
	case "approx_distinct":
		return u.allFixed(a.Inputs)
	default:
		return u.once && u.allFixed(a.Inputs)
	}
}

// reaches reports whether a key's last row has the extreme of the last of some columns, while the others stay fixed.
func (u *updates) reaches(columns task.Columns, toward trend) bool {
	last := len(columns) - 1
	return u.allFixed(columns) || u.allFixed(columns[:last]) && u.trends[columns[last].ID] == toward && !u.table.hasTombstones()
}

// hasTombstones reports whether a key can be deleted, in which case its last value may never make a row.
func (t *Table) hasTombstones() bool {
	if t.ranking != nil {
		return t.ranking.of.hasTombstones()
	}
	return slices.ContainsFunc(t.node.sources(), func(s *source) bool { return slices.Contains(t.topology.buried(s), t.node) })
}

// checkUpdates finds the aggregates of new values whose results would depend on the batching.
func (t *Topology) checkUpdates() (errs []error) {
	for _, n := range t.tables() {
		u, g := t.updates[n.inputs[0]], n.bolt.table.grouping
		if u == nil || g == nil || n.unknown {
			continue
		}
		refused, found := lo.Find(g.Aggregations, func(a shuffle.Aggregation) bool { return !u.allows(g.Keys, a) })
		if found {
			errs = append(errs, fmt.Errorf("%s: %s by %v over the NewValues of table %s would depend on the size of batches, "+
				"since a key has a new row in every batch that touches it; %s",
				n.site, refused.Result.Name, g.Keys.Schema().Names(), u.table.name, u.table.adviceOnUpdates()))
		}
	}
	return errs
}

func (t *Table) adviceOnUpdates() string {
	original := t
	if t.ranking != nil {
		original = t.ranking.of
	}
	advice := "aggregate the original stream, which fills table " + original.name
	if t.HasWindows() {
		advice += ", or the final rows of Closed"
	}
	key := t.newValues.node.key.Schema().Names()
	return fmt.Sprintf("%s; or, to keep the newest row, use ops.Last by the same key, %v", advice, key)
}
