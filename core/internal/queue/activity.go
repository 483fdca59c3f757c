package queue

import "sync/atomic"

// Activity counts the executors that have work or may yet find some. At zero
// nothing is queued, running or pending anywhere in the worker.
type Activity struct {
	_     [CacheLine]byte // n is often written, and the job's other fields are read for each tuple
	n     atomic.Int64
	_     [CacheLine]byte
	Quiet Bell
}

// Idle reports whether the count is zero. Quiet rings each time that it gets there.
func (a *Activity) Idle() bool { return a.n.Load() == 0 }

func (a *Activity) begin() { a.n.Add(1) }

func (a *Activity) end() {
	if a.n.Add(-1) == 0 {
		a.Quiet.Ring()
	}
}
