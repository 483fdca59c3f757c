// Package tracking follows tuple trees, as Storm's acker does.
//
// Each edge of a tree has a random id, which reaches the acker twice: once when the
// parent is acked, and once when the child is. The acker keeps only the XOR of all that
// it has heard, so a tree is complete when that is zero, in whatever order the news comes.
//
// For a spout that emits a, from which a bolt emits b and c:
//
//	event          it carries    the acker holds
//	spout starts   a             a
//	b is acked     b             a^b
//	a is acked     a^b^c         c
//	c is acked     c             0, so the spout hears Ack
package tracking

import (
	"cmp"
	"slices"
)

// TicksPerTimeout sets how exact the message timeout is: a tree times out at
// the first tick that finds it older than this many whole periods.
const TicksPerTimeout = 4

// An Event is news of one tree.
type Event struct {
	Kind  EventKind
	Root  RootID
	XOR   uint64 // the edges that the event opens or closes
	Spout int    // the task, for EventStart
}

// EventKind says what has happened to a tree.
type EventKind uint8

// The kinds of event.
const (
	EventStart EventKind = iota // the spout's notice, which may come after any other event
	EventAck
	EventFail
	EventReset // start the timeout again
)

// An Outcome is how a tuple or a tree ended.
type Outcome uint8

// The outcomes.
const (
	Undecided Outcome = iota
	Acked
	Failed
	TimedOut
)

// A Verdict tells a spout task how one of its trees ended.
type Verdict struct {
	Spout int
	Root  RootID
	End   Outcome
}

// An Acker follows tuple trees in constant space each, and gives exactly one
// verdict for each that a spout started. It has no clock and does no I/O.
// The zero value is ready.
type Acker struct {
	trees RootTable[tree]
	now   uint32 // in ticks
}

type tree struct {
	xor     uint64 // of every edge id heard; zero when each was heard twice
	spout   int    // zero until the spout's notice
	since   uint32 // the tick of the first event, the notice or the last reset
	failed  bool
	decided bool // the verdict has been given
}

// Len returns how many trees it follows.
func (a *Acker) Len() int { return a.trees.Len() }

// Apply takes one event and returns the verdict that it brings about, if any.
func (a *Acker) Apply(e Event) (v Verdict, ok bool) {
	i, known := a.trees.At(e.Root)
	t := &a.trees.cells[i].value
	if !known && e.Kind == EventReset {
		a.trees.Remove(i)
		return Verdict{}, false
	}
	if !known || e.Kind == EventStart || e.Kind == EventReset {
		t.since = a.now
	}
	if e.Kind == EventStart {
		t.spout = e.Spout
	}
	t.xor ^= e.XOR
	t.failed = t.failed || e.Kind == EventFail

	started := t.spout != 0
	if started && !t.decided && (t.failed || t.xor == 0) {
		t.decided = true
		v = Verdict{t.spout, e.Root, Acked}
		ok = true
		if t.failed {
			v.End = Failed
		}
	}
	// A failed tree stays until its other tuples have reported. Were it dropped
	// now, they would make an entry that only a timeout could remove.
	if started && t.xor == 0 {
		a.trees.Remove(i)
	}
	return v, ok
}

// Tick advances time by one period, forgets the trees that are too old, and
// returns the verdicts on those that had none, ordered by root.
func (a *Acker) Tick() []Verdict {
	a.now++
	var verdicts []Verdict
	a.trees.Rebuild(func(root RootID, t tree) bool {
		young := a.now-t.since <= TicksPerTimeout
		if !young && t.spout != 0 && !t.decided {
			verdicts = append(verdicts, Verdict{t.spout, root, TimedOut})
		}
		return young
	})
	slices.SortFunc(verdicts, func(a, b Verdict) int { return cmp.Compare(a.Root, b.Root) })
	return verdicts
}
