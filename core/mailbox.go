package core

import (
	"slices"
	"sync"
	"sync/atomic"
)

// A ticket is the place in line of an item that was put into a full queue,
// counted from the queue's first item ever. Zero means that there was room.
type ticket uint64

// A mailbox is all the input of one executor: a bounded queue of items and,
// beside it, signals, which never wait.
//
// Senders append to a slice and the executor swaps it for an empty one, so a
// busy executor takes large chunks, an idle one gets a lone item at once, and
// no timer is involved.
//
// A put always succeeds. The bound holds because a sender that is given a
// ticket waits until it is admitted. That serves senders in turn, and lets a
// spout do its waiting outside the emit.
type mailbox[T any] struct {
	size      uint64
	bell      bell
	activity  *activity
	signalled atomic.Bool // signals is not empty; read between items, without mu

	_ [cacheLine]byte // keeps the senders' writes away from that read

	mu       sync.Mutex
	items    []T
	signals  []signal
	puts     uint64 // items ever put, apart from those of visits
	released uint64 // those of them that the executor has finished with
	waiters  []waiter
	parked   bool // the executor is waiting for the bell
	resting  bool // and is not counted in activity
	closed   bool
	visits   []visit // oldest first

	_ [cacheLine]byte // and from the next mailbox
}

const cacheLine = 64

type waiter struct {
	ticket ticket
	bell   bell
}

func newMailbox[T any](size int, a *activity) *mailbox[T] {
	a.begin()
	return &mailbox[T]{size: uint64(size), bell: newBell(), activity: a}
}

func (m *mailbox[T]) put(item *T) ticket {
	m.mu.Lock()
	if m.closed {
		return m.added(0)
	}
	m.items = append(m.items, *item)
	return m.added(1)
}

// putAll is put for several items. The ticket is the last one's.
func (m *mailbox[T]) putAll(items []T) ticket {
	m.mu.Lock()
	if m.closed {
		return m.added(0)
	}
	m.items = append(m.items, items...)
	return m.added(len(items))
}

// added ends a put of n items, and unlocks.
func (m *mailbox[T]) added(n int) (t ticket) {
	m.puts += uint64(n)
	if n > 0 && !m.fits(ticket(m.puts)) {
		t = ticket(m.puts)
	}
	if m.parked {
		m.unlockAndWake()
	} else {
		m.mu.Unlock()
	}
	return t
}

func (m *mailbox[T]) signal(s signal) {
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
func (m *mailbox[T]) unlockAndWake() {
	parked := m.parked
	if m.resting {
		m.activity.begin()
	}
	m.parked, m.resting = false, false
	m.mu.Unlock()
	if parked {
		m.bell.ring()
	}
}

func (m *mailbox[T]) fits(t ticket) bool { return uint64(t) <= m.released+m.size }

// admitted reports whether t is within the bound. If not, b rings when it is.
// A bell waits for one ticket at a time.
func (m *mailbox[T]) admitted(t ticket, b bell) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.fits(t) {
		return true
	}
	if w := (waiter{t, b}); !slices.Contains(m.waiters, w) {
		m.waiters = append(m.waiters, w)
	}
	return false
}

// take returns every queued item and keeps spare to collect the next ones. The
// items count against the bound until they are released.
func (m *mailbox[T]) take(spare []T) []T {
	m.mu.Lock()
	defer m.mu.Unlock()
	chunk := m.items
	m.items = spare[:0]
	return chunk
}

// stride is how many items to finish between releases: few enough that senders
// refill the queue before it runs dry, and enough to be worth waking them.
func (m *mailbox[T]) stride() int { return int(max(1, m.size/4)) }

func (m *mailbox[T]) release(n int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.visits) > 0 {
		n = m.releaseVisits(n)
	}
	m.released += uint64(n)
	if len(m.waiters) > 0 {
		m.waiters = admit(m.waiters, ticket(m.released+m.size))
	}
}

// admit wakes those whose tickets are no higher than last, and returns the others.
func admit(waiters []waiter, last ticket) []waiter {
	return slices.DeleteFunc(waiters, func(w waiter) bool {
		if w.ticket <= last {
			w.bell.ring()
		}
		return w.ticket <= last
	})
}

// takeSignals is take for signals.
func (m *mailbox[T]) takeSignals(spare []signal) []signal {
	m.mu.Lock()
	defer m.mu.Unlock()
	signals := m.signals
	m.signals = spare[:0]
	m.signalled.Store(false)
	return signals
}

// park reports whether the mailbox is empty. If so, the bell rings at the next
// arrival. An executor that rests promises to send nothing until then.
func (m *mailbox[T]) park(rest bool) bool {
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

// close drops what is queued and all that arrives later.
func (m *mailbox[T]) close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, v := range m.visits {
		v.end()
	}
	m.closed, m.items, m.signals, m.visits = true, nil, nil, nil
}
