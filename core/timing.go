package core

import (
	"math/rand/v2"
	"sync/atomic"
	"time"
)

// A stamp is a time since the job began, plus one so that zero can mean that a
// tuple is not in the sample. Taking one reads only the monotonic clock.
type stamp time.Duration

func (j *Job) now() stamp { return stamp(time.Since(j.began)) + 1 }

// A sampler picks the tuples to time: the first, and then at random gaps, so
// that a pattern in the input cannot line up with the sample.
type sampler struct{ skip int }

func (s *sampler) start(j *Job) stamp {
	if s.skip > 0 {
		s.skip--
		return 0
	}
	return s.take(j)
}

func (s *sampler) take(j *Job) stamp {
	s.skip = rand.N(2*j.config.SampleEvery - 1)
	return j.now()
}

// A latency sums the sampled times of one task.
type latency struct{ total, samples atomic.Int64 }

func (l *latency) add(j *Job, began stamp) {
	l.total.Add(int64(j.now() - began))
	l.samples.Add(1)
}

// A mean combines the latencies of tasks.
type mean struct{ total, samples float64 }

func (m *mean) add(l *latency) {
	m.total += float64(l.total.Load())
	m.samples += float64(l.samples.Load())
}

func (m *mean) value() time.Duration { return time.Duration(m.total / max(1, m.samples)) }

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
