package trident

import (
	"time"

	"github.com/galestream/gale/trident/internal/plan"
)

// NeverLate is a lateness for [Stream.EventTime] that lets a row be of any age.
// Windows then update in place, and close only when the job is finished. [Table.Keep] drops old ones.
const NeverLate time.Duration = plan.NeverLate

// TimeOption adjusts [Stream.EventTime].
type TimeOption func(*timeOptions)

type timeOptions plan.EventTime

// IdleAfter sets how long a partition must be found at its end, with no new row,
// before it stops holding the watermark back. The default is 10 s.
func IdleAfter(d time.Duration) TimeOption { return func(o *timeOptions) { o.Idle = d } }

// MaxAhead sets how far ahead of the clock a row's time may be. The default is one hour.
// A row within that counts at once, and raises the watermark when the clock reaches
// its time. One beyond it is a dead letter.
func MaxAhead(d time.Duration) TimeOption { return func(o *timeOptions) { o.MaxAhead = d } }

// FollowClock lets the watermark rise with the clock, less the lateness, while
// every partition is idle, so that the last windows close without further input.
// Rows that were held up for longer than the lateness may then be late.
func FollowClock() TimeOption { return func(o *timeOptions) { o.FollowClock = true } }

// EventTime says which column has each row's time, and how far the watermark stays
// behind the largest time so far. A stream has one. It belongs after [Topology.Stream], or after
// steps that compute the time: Each, Map, Explode, Project and Rename. Rows that those drop move no watermark.
//
// A row that is behind the watermark still counts in steps without windows, and in
// its windows that end after the watermark. If a step misses it altogether, its record is also
// a dead letter. So is that of a row without a time, which reaches no later step.
//
// On a change stream it may come anywhere, and the lateness is [NeverLate].
func (s *Stream) EventTime(column string, lateness time.Duration, options ...TimeOption) *Stream {
	return s.thenTime(callSite(), eventTimeOf(column, lateness, options).For(s.node))
}

func eventTimeOf(column string, lateness time.Duration, options []TimeOption) *plan.EventTime {
	chosen := timeOptions{Column: column, Lateness: lateness, Idle: 10 * time.Second, MaxAhead: time.Hour}
	for _, option := range options {
		option(&chosen)
	}
	return (*plan.EventTime)(&chosen)
}

// ProcessingTime has windows go by when the job reads a row: its time is that of the clock when its
// batch began. No row is late, and windows close as the clock passes their ends, with or without input.
// It takes the place of [Stream.EventTime].
func (s *Stream) ProcessingTime() *Stream { return s.thenTime(callSite(), &plan.ProcessingTime{}) }

// thenTime adds a step that gives rows their time. Directly after a source it is a setting
// of that, as Preload is, and so changes this stream.
func (s *Stream) thenTime(site string, step plan.Step) *Stream {
	timed := s.then(site, step)
	if s.node.IsSource() {
		s.node = timed.node
	}
	return timed
}

// Late splits the stream at its [Stream.EventTime]: it returns the rows that are behind the
// watermark, which then reach none of the stream's own steps and make no dead letters.
// They have no event time. Call it on the stream that EventTime returned.
func (s *Stream) Late() *Stream { return s.topology.stream(s.node.Late(callSite())) }
