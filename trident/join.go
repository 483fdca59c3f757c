package trident

import (
	"errors"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident/internal/plan"
)

// JoinKind says which rows without a match a join keeps. Their other side's columns are null.
type JoinKind int

// The kinds of join.
const (
	InnerJoin = JoinKind(plan.InnerJoin)
	LeftJoin  = JoinKind(plan.LeftJoin)
	RightJoin = JoinKind(plan.RightJoin)
	FullJoin  = JoinKind(plan.FullJoin)
)

// Relation is a side of a join: a [*Stream], a [*Table], which stands for its changes, or a table's [Table.Versions].
type Relation interface{ rows() *Stream }

func (s *Stream) rows() *Stream { return s }

func (t *Table) rows() *Stream { return t.Changes() }

// JoinOption says which rows a join pairs.
type JoinOption func(*joinOptions)

type joinOptions plan.StateJoin

// On has a column of the left side equal one of the right, which has the same type. It may be given several times.
func On(left, right string) JoinOption {
	return func(o *joinOptions) {
		o.On[0] = append(o.On[0], left)
		o.On[1] = append(o.On[1], right)
	}
}

// Within pairs rows only if the right one's event time, less the left one's, is from lower to upper, with both included.
// Each stream needs a lateness. A row is dropped from state when the watermark has passed its last possible match.
//
// A pair is passed on at once, with the later of its two times. In an outer join, a row without a match
// follows when it is dropped, with the time at which its interval ends. No row is ever taken back.
func Within(lower, upper time.Duration) JoinOption {
	return func(o *joinOptions) { o.Within = &plan.Interval{Lower: lower, Upper: upper} }
}

// AsOf pairs each left row with the one version of its key that held at the row's event time: the right row with
// the latest time that is not after it. The right side is a stream with a lateness, or a table's [Table.Versions].
//
// A row is passed on, with its own time, when the watermark has passed that. No row is ever taken back.
// The join is an InnerJoin or a LeftJoin.
func AsOf() JoinOption { return func(o *joinOptions) { o.AsOf = true } }

type versions struct{ stream *Stream }

func (v versions) rows() *Stream { return v.stream }

// Versions is, for a join [AsOf], all the rows that a table from [Topology.Table] has had. Each holds from the time in a
// column or, if that name is empty, from its record's own time, as Kafka stamps it. A delete always goes by the record's time.
// The lateness and the options are as in [Stream.EventTime]. Call it once for a table, and use the result in any number of joins.
func (t *Table) Versions(column string, lateness time.Duration, options ...TimeOption) Relation {
	return versions{t.topology.stream(t.built().Versions(callSite(), eventTimeOf(column, lateness, options)))}
}

// Join pairs the rows of two sides as SQL does: null matches nothing. It keeps all columns of both
// sides' rows under the given name, so Project first what is not needed. Unless it is [Within] an
// interval or [AsOf], it keeps them for as long as they stand, and a change on either side revises the result.
//
// A row of the result has the left side's columns, and then the right's but for those in [On], whose values the
// left's have in any case. A right column with the name of a left one is named after its table or stream, as in customers.name.
// The result is a change stream, unless the join goes by time or is an inner join of streams that only add rows.
func (s *Stream) Join(name string, right Relation, kind JoinKind, options ...JoinOption) *Stream {
	return s.join(callSite(), name, right, kind, options)
}

// Join is [Stream.Join] for the table's changes.
func (t *Table) Join(name string, right Relation, kind JoinKind, options ...JoinOption) *Stream {
	return t.Changes().join(callSite(), name, right, kind, options)
}

func (s *Stream) join(site, name string, right Relation, kind JoinKind, options []JoinOption) *Stream {
	chosen := &joinOptions{Name: name, Kind: plan.JoinKind(kind)}
	for _, option := range options {
		option(chosen)
	}
	if lo.IsNil(right) {
		s.topology.plan.Mistake(site, errors.New("the right side of the join is nil"))
		right = s
	}
	return s.then(site, (*plan.StateJoin)(chosen), right.rows())
}

// Join works within one batch: it pairs the rows of two streams that have equal
// keys and are in the same batch, which suits DRPC and forks of one stream. For
// rows that arrive apart, use [Stream.Join], [Grouped.WindowJoin] or [Stream.StateQuery].
//
// A row of the result is the keys, then each side's other columns. As in
// [Stream.GroupBy], null is a key like any other.
func (g *Grouped) Join(right *Grouped, kind JoinKind) *Stream {
	return g.stream.then(callSite(), &plan.BatchJoin{Join: g.join(right, kind)}, right.stream)
}

// WindowJoin pairs the rows of two streams that have equal keys and are in the
// same tumbling or calendar window, when that window closes. Until then they wait in state
// under the given name, with all their columns, so Project first what is not needed.
//
// A row of the result is the keys, window_start, window_end, and then each
// side's other columns. Its event time is the window's last instant.
func (g *Grouped) WindowJoin(name string, right *Grouped, kind JoinKind, window ops.Window) *Stream {
	return g.stream.then(callSite(), &plan.WindowJoin{Join: g.join(right, kind), Name: name, Window: window}, right.stream)
}

func (g *Grouped) join(right *Grouped, kind JoinKind) plan.Join {
	return plan.Join{Keys: [2]plan.Selection{g.key, right.key}, Kind: plan.JoinKind(kind)}
}
