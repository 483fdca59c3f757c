package core

import (
	"cmp"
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

	// Means over a sample of the tuples; see [Config.SampleEvery].
	ExecuteLatency  time.Duration // of a bolt's Execute and Finish, with any wait for room downstream
	ProcessLatency  time.Duration // from the call of Execute to the ack, for inputs in a tree
	CompleteLatency time.Duration // from a spout's emit to its Ack

	// Capacity estimates the share of the run that a bolt's busiest executor has
	// spent on its inputs. Near 1, that bolt or one after it is the bottleneck.
	Capacity float64

	Errors      int64 // errors and panics that the topology survived
	Restarts    int64
	LastError   *TaskError // nil if there has been none
	LastErrorAt time.Time
}

// counters are written by one executor and read by anyone.
type counters struct {
	emitted, executed          atomic.Int64
	extraCopies                atomic.Int64 // transferred minus emitted, which most emits leave alone
	acked, failed, timedOut    atomic.Int64
	errors, restarts           atomic.Int64
	lastError                  atomic.Pointer[datedError]
	marks                      atomic.Int64 // handled by a batch bolt, which is where it finishes batches
	execute, process, complete latency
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
	elapsed := cmp.Or(j.ended.Load(), int64(j.now()))
	for _, c := range j.topology.components {
		var s Stats
		var execute, process, complete mean
		for _, e := range c.Executors {
			busy := 0.0
			for _, id := range e.Tasks {
				task := &j.slots[id-1].counters
				s.add(task)
				execute.add(&task.execute)
				process.add(&task.process)
				complete.add(&task.complete)
				busy += task.busy()
			}
			s.Capacity = max(s.Capacity, min(1, busy/float64(elapsed)))
		}
		s.ExecuteLatency, s.ProcessLatency, s.CompleteLatency = execute.value(), process.value(), complete.value()
		stats[c.ID] = s
	}
	return stats
}

func (s *Stats) add(c *counters) {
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
}

// busy estimates the nanoseconds that a bolt's task has spent on its inputs.
func (c *counters) busy() float64 {
	var each mean
	each.add(&c.execute)
	return float64(each.value()) * float64(c.executed.Load()+c.marks.Load())
}
