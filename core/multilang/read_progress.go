package multilang

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/galestream/gale/core"
)

// A readProgress knows how far a bolt's child has read, and what it holds.
//
// Room in the pipe shows neither: a child that waits for task ids reads on, and
// keeps what it finds in memory. But it takes tuples in order, so naming one, or
// answering the heartbeat behind one, shows that it has got that far.
type readProgress struct {
	sent       int64 // the last tuple's id; they count from 1
	read       int64 // the child has got to this one
	forgotten  int64 // tuples up to this one may have been failed behind its back
	system     int64 // the last tick's or heartbeat's id; they count down from -1
	held       map[int64]core.Tuple
	heartbeats []heartbeat // oldest first
	prompt     bool        // it settles each tuple before it takes the next
}

// A heartbeat is an unanswered heartbeat.
type heartbeat struct {
	after int64 // the tuple before it
	tick  bool  // it follows a tick
}

// synced takes the answer to a heartbeat. A spare one is harmless.
func (l *readProgress) synced() {
	if len(l.heartbeats) == 0 {
		return
	}
	after := l.heartbeats[0].after
	l.heartbeats = l.heartbeats[1:]
	l.read = max(l.read, after)
	if after > 0 {
		_, holds := l.held[after]
		l.prompt = !holds
	}
}

func (l *readProgress) tickUnread() bool {
	return slices.ContainsFunc(l.heartbeats, func(m heartbeat) bool { return m.tick })
}

// name takes an id from the child, and returns it as a number.
func (l *readProgress) name(raw json.RawMessage) (int64, error) {
	id, err := strconv.ParseInt(string(bytes.Trim(raw, `"`)), 10, 64)
	if err != nil || id == 0 || id > l.sent || id < l.system {
		return 0, fmt.Errorf("unknown id %s; use the id that came with the tuple", excerpt(bytes.Trim(raw, `"`)))
	}
	l.read = max(l.read, id)
	return id, nil
}

// settled reports whether the child itself has acked or failed the tuple. Ticks
// and heartbeats never are: children differ on whether to ack them.
func (l *readProgress) settled(id int64) bool {
	_, holds := l.held[id]
	return !holds && id > l.forgotten
}

// failAll fails every tuple that the child holds.
func (l *readProgress) failAll(out *core.Collector) {
	for _, in := range l.held {
		out.Fail(in)
	}
	clear(l.held)
	l.forgotten = l.sent
}
