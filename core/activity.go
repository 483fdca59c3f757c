package core

import "sync/atomic"

// activity counts the executors that have work or may yet find some. At zero
// nothing is queued, running or pending anywhere in the worker.
type activity struct {
	_     [cacheLine]byte // n is often written, and the job's other fields are read for each tuple
	n     atomic.Int64
	_     [cacheLine]byte
	quiet bell
}

func (a *activity) begin() { a.n.Add(1) }

func (a *activity) end() {
	if a.n.Add(-1) == 0 {
		a.quiet.ring()
	}
}
