// Package queue has the bounded input queue of an executor, and the means to wait on it.
package queue

import (
	"slices"
	"sync"
	"sync/atomic"
)

// A Ticket is the place in line of an item that was put into a full queue,
// counted from the queue's first item ever. Zero means that there was room.
type Ticket uint64

// A Mailbox is all the input of one executor: a bounded queue of items of type T and,
// beside it, signals of type S, which never wait.
//
// Senders append to a slice and the executor swaps it for an empty one, so a
// busy executor takes large chunks, an idle one gets a lone item at once, and
// no timer is involved.
//
// A put always succeeds. The bound holds because a sender that is given a
// ticket waits until it is admitted. That serves senders in turn, and lets a
// spout do its waiting outside the emit.
type Mailbox[T, S any] struct {
	size      uint64
	Bell      Bell
	activity  *Activity
	signalled atomic.Bool // signals is not empty; read between items, without mu

	_ [CacheLine]byte // keeps the senders' writes away from that read

	mu       sync.Mutex
	items    []T
	signals  []S
	puts     uint64 // items ever put, apart from those of remote runs
	released uint64 // those of them that the executor has finished with
	waiters  Waiters
	parked   bool // the executor is waiting for the bell
	resting  bool // and is not counted in activity
	closed   bool
	remote   []remoteRun // oldest first

	_ [CacheLine]byte // and from the next mailbox
}

// CacheLine is the padding that keeps apart what different cores write.
const CacheLine = 64

// NewMailbox returns a mailbox whose executor counts as active in a until it rests.
func NewMailbox[T, S any](size int, a *Activity) *Mailbox[T, S] {
	a.begin()
	return &Mailbox[T, S]{size: uint64(size), Bell: NewBell(), activity: a}
}

// Put queues a copy of the item. A ticket other than zero means that the queue was full.
func (m *Mailbox[T, S]) Put(item *T) Ticket {
	m.mu.Lock()
	if m.closed {
		return m.added(0)
	}
	m.items = append(m.items, *item)
	return m.added(1)
}

// PutAll is Put for several items. The ticket is the last one's.
func (m *Mailbox[T, S]) PutAll(items []T) Ticket {
	m.mu.Lock()
	if m.closed {
		return m.added(0)
	}
	m.items = append(m.items, items...)
	return m.added(len(items))
}

// added ends a put of n items, and unlocks.
func (m *Mailbox[T, S]) added(n int) (t Ticket) {
	m.puts += uint64(n)
	if n > 0 && !m.fits(Ticket(m.puts)) {
		t = Ticket(m.puts)
	}
	if m.parked {
		m.unlockAndWake()
	} else {
		m.mu.Unlock()
	}
	return t
}

// Signal passes s to the executor, ahead of the queued items.
func (m *Mailbox[T, S]) Signal(s S) {
	m.mu.Lock()
	if !m.closed {
		if len(m.signals) == 0 {
			m.signalled.Store(true)
		}
		m.signals = append(m.signals, s)
	}
	m.unlockAndWake()
}

// unlockAndWake counts the executor as active before the sender can come to
// rest, so activity is never zero while an item is on its way.
func (m *Mailbox[T, S]) unlockAndWake() {
	parked := m.parked
	if m.resting {
		m.activity.begin()
	}
	m.parked = false
	m.resting = false
	m.mu.Unlock()
	if parked {
		m.Bell.Ring()
	}
}

func (m *Mailbox[T, S]) fits(t Ticket) bool { return uint64(t) <= m.released+m.size }

// Admitted reports whether t is within the bound. If not, b rings when it is.
// A bell waits for one ticket at a time.
func (m *Mailbox[T, S]) Admitted(t Ticket, b Bell) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.fits(t) {
		return true
	}
	m.waiters.Add(t, b)
	return false
}

// Take returns every queued item and keeps spare to collect the next ones. The
// items count against the bound until they are released.
func (m *Mailbox[T, S]) Take(spare []T) []T {
	m.mu.Lock()
	defer m.mu.Unlock()
	chunk := m.items
	m.items = spare[:0]
	return chunk
}

// Stride is how many items to finish between releases: few enough that senders
// refill the queue before it runs dry, and enough to be worth waking them.
func (m *Mailbox[T, S]) Stride() int { return int(max(1, m.size/4)) }

// Release says that the executor has finished with the next n items that it took.
func (m *Mailbox[T, S]) Release(n int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.remote) > 0 {
		n = m.releaseRemote(n)
	}
	m.released += uint64(n)
	if len(m.waiters) > 0 {
		m.waiters.Admit(Ticket(m.released + m.size))
	}
}

// Signalled reports whether a signal waits. It is cheap enough to call between items.
func (m *Mailbox[T, S]) Signalled() bool { return m.signalled.Load() }

// HasSignal reports whether a signal that match accepts has yet to be taken.
func (m *Mailbox[T, S]) HasSignal(match func(S) bool) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.ContainsFunc(m.signals, match)
}

// TakeSignals is Take for signals.
func (m *Mailbox[T, S]) TakeSignals(spare []S) []S {
	m.mu.Lock()
	defer m.mu.Unlock()
	signals := m.signals
	m.signals = spare[:0]
	m.signalled.Store(false)
	return signals
}

// Park reports whether the mailbox is empty. If so, the bell rings at the next
// arrival. An executor that rests promises to send nothing until then.
func (m *Mailbox[T, S]) Park(rest bool) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.items) > 0 || len(m.signals) > 0 {
		return false
	}
	m.parked = true
	if rest && !m.resting {
		m.resting = true
		m.activity.end()
	}
	return true
}

// Close drops what is queued and all that arrives later.
func (m *Mailbox[T, S]) Close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, v := range m.remote {
		v.end()
	}
	m.closed = true
	m.items = nil
	m.signals = nil
	m.remote = nil
}
