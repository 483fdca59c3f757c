package wire

import (
	"sync"

	"github.com/galestream/gale/core/internal/codec"
	"github.com/galestream/gale/core/internal/queue"
)

// FullMessage is the size at which a message takes no more records.
const FullMessage = 256 << 10

// A Buffer gathers the records for one link. Its writer takes all that there are, so
// a busy link gets large messages, an idle one gets a lone record at once, and no
// timer is involved. A put never waits: [Credits] bound the tuples and acks.
type Buffer struct {
	Bell queue.Bell // rings when there is something to take

	mu      sync.Mutex // guards the buffer's Credits too
	full    [][]byte
	Open    []byte // the message in the making; only for the function that Put calls
	typical int    // the size of the last message
	work    uint64 // records ever put that may give an executor something to do
	closed  bool
}

// Put calls write, with the buffer locked, to add to the open message.
func (b *Buffer) Put(work bool, write func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return
	}
	if len(b.Open) >= FullMessage {
		b.full = append(b.full, b.Open)
		b.Open = nil
	}
	if b.Open == nil {
		b.Open = make([]byte, 0, 64+min(b.typical+b.typical/4, FullMessage))
		b.Bell.Ring()
	}
	b.work += Bit(work)
	write()
}

// PutRecord puts a record that has only numbers.
func (b *Buffer) PutRecord(work bool, kind byte, numbers ...uint64) {
	b.Put(work, func() { b.Open = AppendRecord(b.Open, kind, numbers...) })
}

// Attach sends the large parts of the record that is about to be written.
func (b *Buffer) Attach(large codec.Attachments) {
	if len(large) > 0 {
		b.full = append(append(b.full, AppendRecord(b.Open, RecordLarge, uint64(len(large)))), large...)
		b.Open = nil
	}
}

// Take returns the messages that have gathered, and empties the buffer.
func (b *Buffer) Take() [][]byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	messages := b.full
	if len(b.Open) > 0 {
		messages = append(messages, b.Open)
		b.typical = len(b.Open)
	}
	b.full = nil
	b.Open = nil
	return messages
}

// WorkSent returns how many records of work have ever been put.
func (b *Buffer) WorkSent() uint64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.work
}

// Close drops what has gathered and all that is put later.
func (b *Buffer) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	b.full = nil
	b.Open = nil
}
