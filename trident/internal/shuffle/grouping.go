package shuffle

import (
	"fmt"
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident/internal/table"
	"github.com/galestream/gale/trident/internal/task"
)

// Aggregation is one aggregator of a Grouping.
type Aggregation struct {
	ops.Aggregation
	// Inputs has the columns that Aggregation.Reads stands for.
	Inputs task.Columns
	// Condition, if set, says which rows the aggregator sees.
	Condition task.Column
	// Result is hidden for the count of a change stream's rows.
	Result task.Column
}

// Grouping is what both ends of a shuffle know: the keys, and what is computed for each.
type Grouping struct {
	// Name is the operator's name and its place in the user's source.
	Name         string
	Keys         task.Columns
	Aggregations []Aggregation
	// Window and Time are set for a windowed table.
	Window *ops.Window
	Time   task.Column
	// Order is set when rows must be seen in order, and so cannot be combined.
	Order task.Column
	// Weight is set for a change stream. The last aggregation then counts each group's rows.
	Weight task.Column
}

// Inputs returns each aggregator's input columns and condition in turn, and then the weight.
func (g *Grouping) Inputs() (inputs task.Columns) {
	for _, a := range g.Aggregations {
		inputs = append(inputs, a.Inputs...).With(a.Condition)
	}
	return inputs.With(g.Weight)
}

// Results returns each aggregator's result.
func (g *Grouping) Results() (results task.Columns) {
	for _, a := range g.Aggregations {
		results = append(results, a.Result)
	}
	return results
}

// Reads returns all the input columns that the grouping needs.
func (g *Grouping) Reads() task.Columns {
	return slices.Concat(g.Keys, g.Inputs()).With(g.Order).With(g.Time)
}

// Layout returns how the groups are stored.
func (g *Grouping) Layout() table.Layout {
	l := table.Layout{Keys: g.Keys.Schema(), Window: g.Window}
	for _, a := range g.Aggregations {
		if !a.Result.Hidden {
			l.Results = append(l.Results, len(l.State))
		}
		l.State = append(l.State, a.Result.Field)
		for i, typ := range a.State[1:] {
			l.State = append(l.State, batch.Field{Name: fmt.Sprintf("%s#%d", a.Result.Name, i+1), Type: typ})
		}
	}
	return l
}

// Emptied returns, for some groups' state, which have no rows left. It is nil if all have some.
func (g *Grouping) Emptied(state []*batch.Column) (emptied []bool) {
	if g.Weight.ID == 0 {
		return nil
	}
	rows := state[len(state)-1].Ints()
	for group, n := range rows {
		if n != 0 {
			continue
		}
		if emptied == nil {
			emptied = make([]bool, len(rows))
		}
		emptied[group] = true
	}
	return emptied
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

// Forgets reports whether the columns that pass through the accumulators may be recycled.
func (g *Grouping) Forgets() bool {
	return !slices.ContainsFunc(g.Aggregations, func(a Aggregation) bool { return !a.Forgets })
}

// InOrder returns a batch's parts as the accumulators must see them.
func (g *Grouping) InOrder(parts task.Parts) task.Parts {
	if g.Order.ID == 0 {
		return parts
	}
	return task.Parts{parts.Merge(g.Inputs().Schema())}
}
