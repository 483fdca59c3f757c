package core

import (
	"slices"
	"sync"
)

const (
	// fullMessage is the size at which a message takes no more records.
	fullMessage = 256 << 10

	// windowBytes bounds what one worker has on its way to one executor, or queued there.
	windowBytes = 8 << 20
)

// A lane gathers the records for one link. Its writer takes all that there are, so
// a busy link gets large messages, an idle one gets a lone record at once, and no
// timer is involved. A put never waits: windows bound the tuples and acks.
type lane struct {
	bell bell

	mu      sync.Mutex // guards the lane's windows too
	full    [][]byte
	open    []byte
	typical int    // the size of the last message
	work    uint64 // records ever put that may give an executor something to do
	closed  bool
}

// put calls write, with the lane locked, to add to the open message.
func (l *lane) put(work bool, write func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return
	}
	if len(l.open) >= fullMessage {
		l.full, l.open = append(l.full, l.open), nil
	}
	if l.open == nil {
		l.open = make([]byte, 0, 64+min(l.typical+l.typical/4, fullMessage))
		l.bell.ring()
	}
	l.work += bit(work)
	write()
}

// say puts a record that has only numbers.
func (l *lane) say(work bool, kind byte, numbers ...uint64) {
	l.put(work, func() { l.open = appendRecord(l.open, kind, numbers...) })
}

// attach sends the large parts of the record that is about to be written.
func (l *lane) attach(large attachments) {
	if len(large) > 0 {
		l.full = append(append(l.full, appendRecord(l.open, recordLarge, uint64(len(large)))), large...)
		l.open = nil
	}
}

func (l *lane) take() [][]byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	messages := l.full
	if len(l.open) > 0 {
		messages, l.typical = append(messages, l.open), len(l.open)
	}
	l.full, l.open = nil, nil
	return messages
}

func (l *lane) workSent() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.work
}

// close drops what has gathered and all that is put later.
func (l *lane) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed, l.full, l.open = true, nil, nil
}

// A window is this worker's share of the queue of an executor on another. As with a
// mailbox, an item is always sent, and its sender waits afterwards if it was one too
// many. So the other side can always read on, and a full queue never blocks the link.
//
// It asks for a receipt after each quarter of its size, in items or in bytes. A
// ticket is the number of credits that must have come back for them.
type window struct {
	lane     *lane
	executor TaskID
	size     uint64

	sent, asked, credited load
	awaited               []load // what had been sent at each receipt that is still out
	credits               ticket
	waiters               []waiter
}

type load struct{ items, bytes uint64 }

// add accounts for an item that has just been written to the locked lane. Its own
// bytes do not count against it, so there is room for an item of any size, and a
// ticket waits only for earlier items.
func (w *window) add(bytes int) (t ticket) {
	before := w.sent
	w.sent = load{before.items + 1, before.bytes + uint64(bytes)}
	fits := func(gone load) bool { return before.items-gone.items < w.size && before.bytes-gone.bytes < windowBytes }
	if !fits(w.credited) {
		t = w.credits + 1 + ticket(slices.IndexFunc(w.awaited, fits))
	}
	if w.sent.items-w.asked.items >= max(1, w.size/4) || w.sent.bytes-w.asked.bytes >= windowBytes/4 {
		w.asked, w.awaited = w.sent, append(w.awaited, w.sent)
		w.lane.open = appendRecord(w.lane.open, recordReceipt, uint64(w.executor))
	}
	return t
}

// admitted is like that of a [mailbox].
func (w *window) admitted(t ticket, b bell) bool {
	w.lane.mu.Lock()
	defer w.lane.mu.Unlock()
	if me := (waiter{t, b}); t > w.credits && !slices.Contains(w.waiters, me) {
		w.waiters = append(w.waiters, me)
	}
	return t <= w.credits
}

// credit takes the answer to the oldest receipt, and reports whether there was one.
func (w *window) credit() bool {
	w.lane.mu.Lock()
	defer w.lane.mu.Unlock()
	if len(w.awaited) == 0 {
		return false
	}
	w.credited, w.awaited = w.awaited[0], w.awaited[1:]
	w.credits++
	w.waiters = admit(w.waiters, w.credits)
	return true
}
