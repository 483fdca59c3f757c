package wire

import (
	"slices"

	"github.com/galestream/gale/core/internal/queue"
)

// maxBytesInFlight bounds what one worker has on its way to one executor, or queued there.
const maxBytesInFlight = 8 << 20

// Credits is this worker's share of the queue of an executor on another. As with a
// mailbox, an item is always sent, and its sender waits afterwards if it was one too
// many. So the other side can always read on, and a full queue never blocks the link.
//
// It asks for a receipt after each quarter of its size, in items or in bytes. A
// ticket is the number of credits that must have come back for them.
//
// With a size of 8, a receipt is asked for after items 2, 4, 6 and so on. Items 1 to 8 need
// no ticket. Items 9 and 10 get ticket 1, so their sender waits until the executor is through
// with item 2. Item 11 gets ticket 2.
type Credits struct {
	Buffer   *Buffer
	executor uint64
	size     uint64

	sent, asked, credited load
	awaited               []load // what had been sent at each receipt that is still out
	granted               queue.Ticket
	waiters               queue.Waiters
}

type load struct{ items, bytes uint64 }

// NewCredits returns the share of a queue of size items, whose executor is reached through the buffer.
func NewCredits(buffer *Buffer, executor, size int) *Credits {
	return &Credits{Buffer: buffer, executor: uint64(executor), size: uint64(size)}
}

// Add accounts for an item that has just been written to the locked buffer. Its own
// bytes do not count against it, so there is room for an item of any size, and a
// ticket waits only for earlier items.
func (c *Credits) Add(bytes int) (t queue.Ticket) {
	before := c.sent
	c.sent = load{before.items + 1, before.bytes + uint64(bytes)}
	fits := func(gone load) bool {
		return before.items-gone.items < c.size && before.bytes-gone.bytes < maxBytesInFlight
	}
	if !fits(c.credited) {
		t = c.granted + 1 + queue.Ticket(slices.IndexFunc(c.awaited, fits))
	}
	if c.sent.items-c.asked.items >= max(1, c.size/4) || c.sent.bytes-c.asked.bytes >= maxBytesInFlight/4 {
		c.asked = c.sent
		c.awaited = append(c.awaited, c.sent)
		c.Buffer.Open = AppendRecord(c.Buffer.Open, RecordReceipt, c.executor)
	}
	return t
}

// Admitted is like that of a [queue.Mailbox].
func (c *Credits) Admitted(t queue.Ticket, b queue.Bell) bool {
	c.Buffer.mu.Lock()
	defer c.Buffer.mu.Unlock()
	if t > c.granted {
		c.waiters.Add(t, b)
	}
	return t <= c.granted
}

// Grant takes the answer to the oldest receipt, and reports whether there was one.
func (c *Credits) Grant() bool {
	c.Buffer.mu.Lock()
	defer c.Buffer.mu.Unlock()
	if len(c.awaited) == 0 {
		return false
	}
	c.credited = c.awaited[0]
	c.awaited = c.awaited[1:]
	c.granted++
	c.waiters.Admit(c.granted)
	return true
}
