package core

import (
	"cmp"
	"slices"
)

// ticksPerTimeout sets how exact the message timeout is: a tree times out at
// the first tick that finds it older than this many whole periods.
const ticksPerTimeout = 4

// An ackEvent is news of one tree.
type ackEvent struct {
	kind  ackKind
	root  rootID
	xor   uint64 // the edges that the event opens or closes
	spout TaskID // for eventStart
}

type ackKind uint8

const (
	eventStart ackKind = iota // the spout's notice, which may come after any other event
	eventAck
	eventFail
	eventReset // start the timeout again
)

// An outcome is how a tuple or a tree ended.
type outcome uint8

const (
	undecided outcome = iota
	acked
	failed
	timedOut
)

// A verdict tells a spout task how one of its trees ended.
type verdict struct {
	spout TaskID
	root  rootID
	end   outcome
}

// An acker follows tuple trees in constant space each, and gives exactly one
// verdict for each that a spout started. It has no clock and does no I/O.
type acker struct {
	trees rootTable[tree]
	now   uint32 // in ticks
}

type tree struct {
	xor     uint64 // of every edge id heard; zero when each was heard twice
	spout   TaskID // zero until the spout's notice
	since   uint32 // the tick of the first event, the notice or the last reset
	failed  bool
	decided bool // the verdict has been given
}

func newAcker() *acker { return new(acker) }

// apply takes one event and returns the verdict that it brings about, if any.
func (a *acker) apply(e ackEvent) (v verdict, ok bool) {
	i, known := a.trees.at(e.root)
	t := &a.trees.cells[i].value
	if !known && e.kind == eventReset {
		a.trees.remove(i)
		return verdict{}, false
	}
	if !known || e.kind == eventStart || e.kind == eventReset {
		t.since = a.now
	}
	if e.kind == eventStart {
		t.spout = e.spout
	}
	t.xor ^= e.xor
	t.failed = t.failed || e.kind == eventFail

	started := t.spout != 0
	if started && !t.decided && (t.failed || t.xor == 0) {
		t.decided = true
		v, ok = verdict{t.spout, e.root, acked}, true
		if t.failed {
			v.end = failed
		}
	}
	// A failed tree stays until its other tuples have reported. Were it dropped
	// now, they would make an entry that only a timeout could remove.
	if started && t.xor == 0 {
		a.trees.remove(i)
	}
	return v, ok
}

// tick advances time by one period, forgets the trees that are too old, and
// returns the verdicts on those that had none, ordered by root.
func (a *acker) tick() []verdict {
	a.now++
	var verdicts []verdict
	a.trees.rebuild(func(root rootID, t tree) bool {
		young := a.now-t.since <= ticksPerTimeout
		if !young && t.spout != 0 && !t.decided {
			verdicts = append(verdicts, verdict{t.spout, root, timedOut})
		}
		return young
	})
	slices.SortFunc(verdicts, func(a, b verdict) int { return cmp.Compare(a.root, b.root) })
	return verdicts
}
