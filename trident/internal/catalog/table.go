package catalog

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident/internal/table"
)

// Table describes the keyed state of one step.
type Table struct {
	Layout table.Layout `json:"layout"`
	// Hidden is set for state that has no rows to show.
	Hidden bool `json:"hidden,omitempty"`

	// FollowsChanges is set if any of its input is a change stream. It can then have no gaps: it would be told to remove rows that it lacks.
	FollowsChanges bool `json:"follows_changes,omitempty"`

	// These may not change between runs, and neither may the layout's keys.
	Contents  Contents  `json:"contents"`
	EventTime EventTime `json:"event_time,omitzero"`
	Input     Input     `json:"input"`
	// Reads tells apart the columns that it takes from a change stream, whatever they are named.
	Reads []int `json:"reads,omitempty"`

	// These may change, and so may the layout's Keep. The timers, and a ranking's rows, are then made again.
	// EmitsClosed is set if some step takes the table's closed windows.
	EmitsClosed bool    `json:"emits_closed,omitempty"`
	Ranking     Ranking `json:"ranking,omitzero"`

	// MaxAhead is set for calendar windows. No run so far has taken a row that was further ahead of the clock.
	MaxAhead time.Duration `json:"max_ahead,omitempty"`

	// Streams has the sources that the table is made from, and FedBy the tables on the way from those.
	Streams []string `json:"streams"`
	FedBy   []string `json:"fed_by,omitempty"`
	// LeftOutAfter is the last txid that the table took part in. It is nil while the pipeline has the table.
	LeftOutAfter *uint64 `json:"left_out_after,omitempty"`
	Gaps         []Gap   `json:"gaps,omitempty"`
	// Migrated is set from when the entry is read from format 1 until a pipeline declares the table again.
	Migrated bool `json:"migrated,omitempty"`
}

// Gap is a range of txids whose input a table has missed, with both ends included.
type Gap struct {
	From uint64 `json:"from"`
	To   uint64 `json:"to"`
}

func (g Gap) String() string { return fmt.Sprintf("batches %d to %d", g.From, g.To) }

// GapsAt returns the batches that the table has missed, up to a commit.
func (t Table) GapsAt(record protocol.Record) []Gap {
	if t.LeftOutAfter == nil || *t.LeftOutAfter == record.Batch.Txid {
		return t.Gaps
	}
	after := *t.LeftOutAfter
	// Windows may have been due to close in any batch, whatever it read.
	hadOpenWindows := t.Layout.Window != nil && after > 0
	missedInput := slices.ContainsFunc(t.Streams, func(stream string) bool { return record.Streams[stream].LastRead > after })
	if !hadOpenWindows && !missedInput {
		return t.Gaps
	}
	return append(slices.Clip(t.Gaps), Gap{From: after + 1, To: record.Batch.Txid})
}

// Operator is the stored name of a kind of step that keeps state.
type Operator string

// The operators.
const (
	Aggregate  Operator = "aggregate"
	Distinct   Operator = "distinct"
	Process    Operator = "process"
	WindowJoin Operator = "window join"
	Rank       Operator = "ranking"
	Best       Operator = "ranking in groups"
	Upsert     Operator = "table"
	Recall     Operator = "function of changes"
	Join       Operator = "join"
	AsOfJoin   Operator = "join as of"
)

// Contents says what a table's stored values mean.
type Contents struct {
	Operator Operator `json:"operator"`
	// Slots has an aggregate's aggregators, in the order of their columns in the state.
	Slots []Slot `json:"slots,omitempty"`
	// Expires is set for an aggregate whose keys expire.
	Expires bool `json:"expires,omitempty"`
	// Parts has the rows that any other operator stores.
	Parts []Part `json:"parts,omitempty"`
}

// Slot is one aggregator's share of a key's state.
type Slot struct {
	Signature string       `json:"signature"`
	State     []batch.Type `json:"state"`
	// Since is the first txid that it took part in. Format 1 did not record that: there
	// it is the first txid from which the table had missed no input.
	Since uint64 `json:"since"`
	// Continues is as in ops.Aggregation. Only a pipeline's slots have it.
	Continues string `json:"-"`
}

// Part is one kind of row that an operator stores.
type Part struct {
	// Name is stored, and messages show it.
	Name   string       `json:"name"`
	Schema batch.Schema `json:"schema"`
}

// The names of the parts that format 1 had.
const (
	StatePart   = "state"
	WaitingPart = "waiting rows"
	LeftPart    = "left rows"
	RightPart   = "right rows"
)

// reads reports whether values that were stored under other contents mean the same under these.
func (c Contents) reads(stored Contents) bool {
	samePart := func(a, b Part) bool { return a.Name == b.Name && slices.Equal(a.Schema, b.Schema) }
	return c.Operator == stored.Operator &&
		c.Expires == stored.Expires &&
		slices.EqualFunc(c.Slots, stored.Slots, Slot.reads) &&
		slices.EqualFunc(c.Parts, stored.Parts, samePart)
}

func (s Slot) reads(stored Slot) bool {
	if s.Continues != "" && s.Continues == stored.Signature {
		return len(s.State) == len(stored.State)
	}
	return s.Signature == stored.Signature && slices.Equal(s.State, stored.State)
}

func (c Contents) String() string {
	var items []string
	for _, slot := range c.Slots {
		items = append(items, slot.Signature)
	}
	for _, part := range c.Parts {
		items = append(items, part.Name+" "+part.Schema.String())
	}
	if c.Expires {
		items = append(items, "expiry")
	}
	list := strings.Join(items, ", ")
	switch {
	case len(c.Slots) > 0:
		return list
	case list == "":
		return string(c.Operator)
	default:
		return string(c.Operator) + " with " + list
	}
}

// stateTypes shows a change that the signatures alone would hide.
func (c Contents) stateTypes() string {
	text := ""
	for _, slot := range c.Slots {
		for _, typ := range slot.State {
			text += " " + typ.String()
		}
	}
	return text
}

// EventTime says how a table goes by its rows' times. It is zero for one that does not.
type EventTime struct {
	// Window is zero for a table that has only timers.
	Window ops.Window `json:"window,omitzero"`
	// HasLateness is set if windows close, and timers fire, as the job runs.
	HasLateness bool `json:"has_lateness,omitempty"`
	// Columns has each source's time column, in lower case.
	Columns []string `json:"columns"`
}

func (e EventTime) equal(other EventTime) bool {
	return e.Window == other.Window && e.HasLateness == other.HasLateness && slices.Equal(e.Columns, other.Columns)
}

func (e EventTime) String() string {
	if e.equal(EventTime{}) {
		return "none"
	}
	what := "timers"
	if e.Window != (ops.Window{}) {
		what = e.Window.String()
	}
	lateness := "no lateness"
	if e.HasLateness {
		lateness = "a lateness"
	}
	return fmt.Sprintf("%s with %s on %s", what, lateness, strings.Join(e.Columns, ", "))
}

// Ranking says which rows of another table a ranking holds. Of is empty for one of a stream. It is zero for any other table.
type Ranking struct {
	Of string `json:"of"`
	N  int    `json:"n"`
	// By is an index in the layout's State.
	By         int  `json:"by"`
	Descending bool `json:"descending,omitempty"`
}
