package trident

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident/internal/task"
)

// NeverLate is a lateness for [Stream.EventTime] that lets a row be of any age.
// Windows then update in place, and close only when the job is finished.
const NeverLate time.Duration = -1

// longest bounds every span of time, so that sums of them stay within 64 bits.
const longest = 10 * 366 * 24 * time.Hour

type eventTime struct {
	protocol.Timing
	maxAhead time.Duration
}

// TimeOption adjusts [Stream.EventTime].
type TimeOption func(*eventTime)

// IdleAfter sets how long a partition must be found at its end, with nothing new,
// before it stops holding the watermark back. The default is 10 s.
func IdleAfter(d time.Duration) TimeOption { return func(e *eventTime) { e.Idle = d } }

// MaxAhead sets how far ahead of the clock a row's time may be. The default is one hour.
// A row within that counts at once, and raises the watermark when the clock reaches
// its time. One beyond it is a dead letter.
func MaxAhead(d time.Duration) TimeOption { return func(e *eventTime) { e.maxAhead = d } }

// FollowClock lets the watermark rise with the clock, less the lateness, while
// every partition is idle, so that the last windows close without further input.
// Rows that were held up for longer than the lateness may then be late.
func FollowClock() TimeOption { return func(e *eventTime) { e.FollowClock = true } }

// EventTime says which column has each row's time, and how far the watermark stays
// behind the largest time so far. It belongs directly after [Topology.Stream].
//
// A row that is behind the watermark still counts in steps without windows, and in
// its windows that end after the watermark. If a step misses it altogether, it is also
// a dead letter. A row without a time is a dead letter, and reaches no step.
func (s *Stream) EventTime(column string, lateness time.Duration, options ...TimeOption) *Stream {
	t := s.topology
	at := t.node(callSite(), s)
	e := &eventTime{Timing: protocol.Timing{Lateness: lateness, Idle: 10 * time.Second}, maxAhead: time.Hour}
	for _, option := range options {
		option(e)
	}
	from, found := s.sourceFor(at.site, "EventTime"), s.find(at, "EventTime", []string{column})
	switch {
	case len(found) == 0:
		from.node.unknown = true
	case found[0].Type != batch.Time:
		t.mistake(at, fmt.Errorf("column %q is of type %v; event time needs a time.Time", column, found[0].Type))
	case from.time != nil || len(from.node.next) > 0:
		t.mistake(at, errors.New("call EventTime once, before the stream is used"))
	case lateness < 0 && lateness != NeverLate || e.Idle <= 0 || e.maxAhead < 0 || max(lateness, e.Idle, e.maxAhead) > longest:
		t.mistake(at, errors.New("the lateness, IdleAfter and MaxAhead must be from zero to ten years, and IdleAfter above zero"))
	}
	from.time, from.node.time = e, lo.FirstOrEmpty(found)
	return s
}

func (s *source) hasLateness() bool { return s.time != nil && s.time.Lateness != NeverLate }

// Late splits the stream at its source: it returns the rows that are behind the
// watermark, which then reach none of the stream's own steps and make no dead letters.
// They have no event time. Call it on the stream that [Stream.EventTime] returned.
func (s *Stream) Late() *Stream {
	site := callSite()
	from := s.sourceFor(site, "Late")
	if from.name != "" && !from.hasLateness() {
		s.topology.mistakeAt(site, errors.New("only a stream that EventTime gave a lateness has late rows"))
	}
	if from.late == nil {
		f := s.node.flow
		f.time, f.origin = task.Column{}, "late rows of "+f.origin
		from.late = s.topology.port(s.node, f)
	}
	return from.late
}

func checkSpan(what string, d time.Duration) error {
	if d <= 0 || d > longest {
		return fmt.Errorf("%s(%v): the time must be above zero and at most ten years", what, d)
	}
	return nil
}

func (t *Topology) bounded() bool {
	return lo.EveryBy(t.sources(), func(n *node) bool { return n.unknown || n.bolt.source.source.Info().Bounded })
}

// checkClosing finds windows that are waited for and would never close.
func (t *Topology) checkClosing() (errs []error) {
	for _, n := range t.tables() {
		if table := n.bolt.table; table.closedAt != "" && !table.timed && !t.bounded() && !n.unknown {
			errs = append(errs, fmt.Errorf("%s: the windows of %s would never close: its input has no end, so give EventTime a lateness", table.closedAt, table.name))
		}
	}
	return errs
}

// watermarkGroup numbers the streams so that those whose rows meet in a table
// that goes by event time, directly or by way of others, have one number.
func (t *Topology) watermarkGroup(s *source) int {
	group := []string{s.name}
	for grown := true; grown; {
		before := len(group)
		for _, n := range t.tables() {
			if table := n.bolt.table; table.goesByTime() && lo.Some(table.layout.Streams, group) {
				group = lo.Union(group, table.layout.Streams)
			}
		}
		grown = len(group) > before
	}
	return slices.IndexFunc(t.sources(), func(n *node) bool { return slices.Contains(group, n.bolt.name) })
}

func (t *Table) goesByTime() bool {
	return t.window != ops.Window{} || t.timed && t.node.bolt.kind == "process"
}
