package core

import (
	"sync/atomic"
	"time"
)

// A stopwatch adds up the time for which one executor works. It reads the clock
// only when the executor blocks, so a busy one pays nothing for it.
//
// Stopped, it holds the total. Running, it holds the total less the stamp of its
// start, which is negative, so that a reader gets both in one load.
type stopwatch struct{ value atomic.Int64 }

func (w *stopwatch) start(j *Job) { w.value.Add(-int64(j.now())) }

func (w *stopwatch) stop(j *Job) { w.value.Add(int64(j.now())) }

func (w *stopwatch) read(j *Job) time.Duration {
	value := w.value.Load()
	if value < 0 {
		value += int64(j.now())
	}
	return time.Duration(value)
}

// await is [Job.await] with the time left out. The stopwatch may be nil or stopped.
// A signal that has already come takes no time, and costs no reading of the clock.
func (w *stopwatch) await(j *Job, c <-chan struct{}) bool {
	if w != nil && len(c) == 0 && w.value.Load() < 0 {
		w.stop(j)
		defer w.start(j)
	}
	return j.await(c)
}
