package core

import "slices"

// windowBytes bounds what one worker has on its way to one executor, or queued there.
const windowBytes = 8 << 20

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
