package core

import (
	"cmp"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/galestream/gale/core/internal/queue"
	"github.com/galestream/gale/core/internal/tracking"
)

// A sender is the sending side of one executor. It bundles acks, and waits for room in other
// executors' queues.
type sender struct {
	job   *Job
	room  queue.Bell
	debts []debt
	busy  *stopwatch // nil for a spout
	acks  ackBundle
	// bundling is set while the executor has more tuples at hand. It calls sendAcks after them.
	bundling bool
	ackDebts []debt // scratch

	_ [cacheLine]byte // it is used for every tuple, and must not share a line with another executor's
}

// A debt is an item that was put into a full queue and is not yet admitted.
type debt struct {
	to     TaskID
	ticket queue.Ticket
}

func newSender(j *Job) *sender {
	return &sender{job: j, room: queue.NewBell(), acks: ackBundle{job: j}}
}

// clear reports whether there are no debts. If there are, room will ring.
func (s *sender) clear() bool {
	for len(s.debts) > 0 {
		last := len(s.debts) - 1
		if d := s.debts[last]; !s.job.transport.admitted(d.to, d.ticket, s.room) {
			return false
		}
		s.debts = s.debts[:last]
	}
	return true
}

// wait blocks until there are no debts, or the topology is aborted.
func (s *sender) wait() error {
	for !s.clear() {
		if !s.busy.await(s.job, s.room) {
			return ErrStopped
		}
	}
	return nil
}

// tellAcker sends an event to the acker of its tree.
func (s *sender) tellAcker(e tracking.Event) {
	hold := s.bundling && e.Kind == tracking.EventAck
	if full := s.acks.add(e, hold); full || !hold {
		s.sendAcks()
	}
}

// sendAcks sends what has been bundled, and waits for room in the ackers' queues.
func (s *sender) sendAcks() {
	s.ackDebts = s.acks.send(s.ackDebts[:0])
	for _, d := range s.ackDebts {
		for !s.job.transport.admitted(d.to, d.ticket, s.room) && s.busy.await(s.job, s.room) {
		}
	}
}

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
	events []tracking.Event
	debts  []debt // for what has been sent, until the executor takes them
	timer  *time.Timer
	armed  bool
}

// add reports whether the bundle is full. If hold is set, the timer sends it unless the executor does.
func (b *ackBundle) add(e tracking.Event, hold bool) (full bool) {
	b.mu.Lock()
	if n := len(b.events); n > 0 && e.Kind == tracking.EventAck && b.events[n-1].Root == e.Root {
		b.events[n-1].XOR ^= e.XOR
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
		slices.SortStableFunc(b.events, func(x, y tracking.Event) int { return cmp.Compare(j.ackerOf(x), j.ackerOf(y)) })
	}
	for run := range runs(b.events, j.ackerOf) {
		to := j.ackerOf(run[0])
		if t := j.transport.sendAcks(to, run); t != 0 {
			b.debts = append(b.debts, debt{to, t})
		}
	}
	b.events = b.events[:0]
}

func (j *Job) ackerOf(e tracking.Event) TaskID {
	return TaskID(j.topology.tasks + 1 + int(uint64(e.Root)%uint64(j.config.Ackers)))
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
