package core

import (
	"sync/atomic"
	"time"
)

// Stats holds the counts of one component since the start, over all its tasks.
type Stats struct {
	Emitted     int64 // tuples emitted
	Transferred int64 // copies of them sent, one for each receiving task
	Executed    int64 // inputs that a bolt has been through

	// Acked and Failed count a spout's roots, and those inputs of a bolt that
	// belong to a tree.
	Acked, Failed int64
	TimedOut      int64 // those of a spout's Failed that the timeout caused

	Errors      int64 // errors and panics that the topology survived
	Restarts    int64
	LastError   *TaskError // nil if there has been none
	LastErrorAt time.Time
}

// counters are written by one executor and read by anyone.
type counters struct {
	emitted, executed       atomic.Int64
	extraCopies             atomic.Int64 // transferred minus emitted, which most emits leave alone
	acked, failed, timedOut atomic.Int64
	errors, restarts        atomic.Int64
	lastError               atomic.Pointer[datedError]
}

type datedError struct {
	err *TaskError
	at  time.Time
}

func (c *counters) count(end outcome) {
	if end == acked {
		c.acked.Add(1)
		return
	}
	c.failed.Add(1)
	if end == timedOut {
		c.timedOut.Add(1)
	}
}

// Stats returns the counts of every component, by id. While the topology runs
// they are not all of the same instant; after it has ended they are exact.
func (j *Job) Stats() map[string]Stats {
	stats := make(map[string]Stats, len(j.topology.components))
	for _, slot := range j.slots {
		s, c := stats[slot.component.ID], &slot.counters
		emitted := c.emitted.Load()
		s.Emitted += emitted
		s.Transferred += max(0, emitted+c.extraCopies.Load())
		s.Executed += c.executed.Load()
		s.Acked += c.acked.Load()
		s.Failed += c.failed.Load()
		s.TimedOut += c.timedOut.Load()
		s.Errors += c.errors.Load()
		s.Restarts += c.restarts.Load()
		if last := c.lastError.Load(); last != nil && !last.at.Before(s.LastErrorAt) {
			s.LastError, s.LastErrorAt = last.err, last.at
		}
		stats[slot.component.ID] = s
	}
	return stats
}
