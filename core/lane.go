package core

import "sync"

// fullMessage is the size at which a message takes no more records.
const fullMessage = 256 << 10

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
