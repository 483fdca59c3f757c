package stage

import (
	"fmt"
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/ops"
)

// Aggregation is one aggregator of a Grouping.
type Aggregation struct {
	ops.Aggregation
	// Inputs has the columns that Aggregation.Reads stands for.
	Inputs Columns
	Result Column
}

// Grouping is what both ends of a shuffle know: the keys, and what is computed for each.
type Grouping struct {
	// Name is the step's name and its place in the user's source.
	Name         string
	Keys         Columns
	Aggregations []Aggregation
	// Window and Time are set for a windowed table.
	Window *ops.Window
	Time   Column
	// Order is set when rows must be seen in order, and so cannot be combined.
	Order Column
}

// Inputs returns each aggregator's input columns in turn.
func (g *Grouping) Inputs() (inputs Columns) {
	for _, a := range g.Aggregations {
		inputs = append(inputs, a.Inputs...)
	}
	return inputs
}

// Results returns each aggregator's result.
func (g *Grouping) Results() (results Columns) {
	for _, a := range g.Aggregations {
		results = append(results, a.Result)
	}
	return results
}

// Layout returns how the groups are stored.
func (g *Grouping) Layout() Layout {
	l := Layout{Keys: g.Keys.Schema(), Window: g.Window}
	for _, a := range g.Aggregations {
		l.Results = append(l.Results, len(l.State))
		l.State = append(l.State, a.Result.Field)
		for i, typ := range a.State[1:] {
			l.State = append(l.State, batch.Field{Name: fmt.Sprintf("%s#%d", a.Result.Name, i+1), Type: typ})
		}
	}
	return l
}

// Merges reports whether every aggregator has a merge.
func (g *Grouping) Merges() bool {
	for _, a := range g.Aggregations {
		if _, ok := a.NewAccumulator().(ops.Merger); !ok {
			return false
		}
	}
	return true
}

// forgets reports whether the columns that pass through the accumulators may be recycled.
func (g *Grouping) forgets() bool {
	return !slices.ContainsFunc(g.Aggregations, func(a Aggregation) bool { return !a.Forgets })
}

// inOrder returns the parts as the accumulators must see them.
func (g *Grouping) inOrder(parts []data) []data {
	if g.Order.ID == 0 {
		return parts
	}
	return []data{{Rows: concat(parts, slices.Concat(keyedSchema, g.sent().Schema()), true)}}
}

// sent returns the columns that follow the key in rows that are not combined.
func (g *Grouping) sent() Columns { return g.Inputs().with(g.Order) }

// Reads returns all the input columns that the grouping needs.
func (g *Grouping) Reads() Columns { return slices.Concat(g.Keys, g.sent()).with(g.Time) }
