package trident

import "github.com/galestream/gale/trident/internal/plan"

// RankOption adjusts a ranking.
type RankOption func(*rankOptions)

type rankOptions plan.Rank

// Per has a table ranked within each value of some of its columns.
func Per(columns ...string) RankOption {
	return func(o *rankOptions) { o.Per = append(o.Per, columns...) }
}

// WithTies also keeps the rows that tie with the last, as FETCH FIRST n WITH TIES does. Their ranks go on counting.
func WithTies() RankOption { return func(o *rankOptions) { o.WithTies = true } }

func rankOf(name string, n int, by string, order Order, options []RankOption) plan.Rank {
	chosen := rankOptions{Name: name, N: n, By: by, Descending: order == Descending}
	for _, option := range options {
		option(&chosen)
	}
	return plan.Rank(chosen)
}

// TopN keeps, under a name of its own, the n rows with the largest values in a
// result column: of the table, or of each of its windows. Ties go by key. It is
// exact also when values fall or keys are deleted. Without options it may be added
// to a job, or changed, at any time. With [Per] or [WithTies] it keeps a sorted copy of
// the table, and must be there from the job's first run.
//
// The ranking is a table whose rows have a further column, rank, from 1. [Rows]
// returns each ranking's in order.
func (t *Table) TopN(name string, n int, by string, options ...RankOption) *Table {
	return t.topology.table(t.built().Rank(callSite(), rankOf(name, n, by, Descending, options)))
}

// BottomN is like [Table.TopN], for the smallest values.
func (t *Table) BottomN(name string, n int, by string, options ...RankOption) *Table {
	return t.topology.table(t.built().Rank(callSite(), rankOf(name, n, by, Ascending, options)))
}

// TopN keeps, for each key, the n rows with the largest values in a column. A row of the ranking is the key,
// the stream's other columns, and rank, from 1. Rows that tie are in an order that follows from their values alone.
// Only the best rows are stored, unless this is a change stream.
func (g *Grouped) TopN(name string, n int, by string, options ...RankOption) *Table {
	return g.stream.thenTable(callSite(), &plan.Best{Rank: rankOf(name, n, by, Descending, options), Key: g.key})
}

// BottomN is like [Grouped.TopN], for the smallest values.
func (g *Grouped) BottomN(name string, n int, by string, options ...RankOption) *Table {
	return g.stream.thenTable(callSite(), &plan.Best{Rank: rankOf(name, n, by, Ascending, options), Key: g.key})
}
