package core

import (
	"cmp"
	"iter"
	"slices"
	"sync"
	"time"
)

const (
	maxBundled = 64
	// maxAckDelay is about how long a slow Execute can hold up the acks of the tuples before it.
	maxAckDelay = time.Millisecond
)

// An ackBundle gathers the acks of an executor that has more tuples at hand. An acker's
// queue is shared by all executors, so each visit to it takes memory from another core.
type ackBundle struct {
	job *Job

	// mu is shared only with the timer.
	mu     sync.Mutex
	events []ackEvent
	debts  []debt // for what has been sent, until the executor takes them
	timer  *time.Timer
	armed  bool
}

// add reports whether the bundle is full. If hold is set, the timer sends it unless the executor does.
func (b *ackBundle) add(e ackEvent, hold bool) (full bool) {
	b.mu.Lock()
	if n := len(b.events); n > 0 && e.kind == eventAck && b.events[n-1].root == e.root {
		b.events[n-1].xor ^= e.xor
	} else {
		b.events = append(b.events, e)
	}
	if hold && !b.armed {
		b.arm()
	}
	full = len(b.events) >= maxBundled
	b.mu.Unlock()
	return full
}

func (b *ackBundle) arm() {
	b.armed = true
	if b.timer != nil {
		b.timer.Reset(maxAckDelay)
		return
	}
	b.timer = time.AfterFunc(maxAckDelay, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.armed = false
		b.sendLocked()
	})
}

func (b *ackBundle) stop() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.armed {
		b.timer.Stop()
	}
}

// send empties the bundle, and appends to debts what the executor must now wait for.
func (b *ackBundle) send(debts []debt) []debt {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.sendLocked()
	debts, b.debts = append(debts, b.debts...), b.debts[:0]
	return debts
}

func (b *ackBundle) sendLocked() {
	j := b.job
	if j.config.Ackers > 1 {
		slices.SortStableFunc(b.events, func(x, y ackEvent) int { return cmp.Compare(j.ackerOf(x), j.ackerOf(y)) })
	}
	for run := range runs(b.events, j.ackerOf) {
		to := j.ackerOf(run[0])
		if t := j.transport.sendAcks(to, run); t != 0 {
			b.debts = append(b.debts, debt{to, t})
		}
	}
	b.events = b.events[:0]
}

func (j *Job) ackerOf(e ackEvent) TaskID {
	return TaskID(j.topology.tasks + 1 + int(uint64(e.root)%uint64(j.config.Ackers)))
}

// runs yields the stretches of s whose elements have the same key.
func runs[T any, K comparable](s []T, key func(T) K) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		for rest := s; len(rest) > 0; {
			n := 1
			for n < len(rest) && key(rest[n]) == key(rest[0]) {
				n++
			}
			if !yield(rest[:n]) {
				return
			}
			rest = rest[n:]
		}
	}
}
