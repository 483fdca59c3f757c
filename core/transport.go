package core

import (
	"github.com/galestream/gale/core/internal/queue"
	"github.com/galestream/gale/core/internal/tracking"
)

// A transport carries everything that passes between tasks, addressed by task
// id alone. No call blocks, and each keeps the order of one goroutine's calls
// to one task. A [mesh] is the one that also reaches other workers.
type transport interface {
	sendTuple(e *envelope) queue.Ticket                       // copies e
	sendAcks(to TaskID, events []tracking.Event) queue.Ticket // copies them
	sendSignal(s signal)

	// admitted reports whether the sender that was given t by a send to that
	// task may go on. If not, b rings when it may.
	admitted(to TaskID, t queue.Ticket, b queue.Bell) bool
}

// A mailbox is the input of one executor.
type mailbox[T any] = queue.Mailbox[T, signal]

const cacheLine = queue.CacheLine

// An envelope is a tuple on its way to one task. Its values are immutable, and its
// node was made for this receiver and is not kept by the sender.
type envelope struct {
	to    TaskID
	tuple Tuple
}

// A signal passes the queues.
type signal struct {
	kind signalKind
	to   TaskID
	msg  any
}

type signalKind uint8

const (
	signalMessage  signalKind = iota // msg is the user's
	signalVerdicts                   // msg is a []verdict that the sender does not keep
	signalWake
	signalRestart    // msg is a restartOrder
	signalTick       // to a bolt executor
	signalDrop       // to a batch bolt's executor; msg is a map[rootID]bool of failed trees
	signalActivate   // to a spout executor: undo signalDeactivate
	signalDeactivate // to a spout executor: stop calling Next for now
	signalStop       // to a spout executor: stop calling Next for good
	signalEnded      // to a bolt executor: one upstream has no more; msg is true the first time
	signalOverdue    // to a bolt executor: stop waiting for the tuples that it holds
	signalClose      // to any executor: end once there is nothing left to do
)

// localTransport reaches the executors of this process. Its slices are indexed
// by task id.
type localTransport struct {
	tuples []*mailbox[envelope]
	acks   []*mailbox[tracking.Event]
}

func (l *localTransport) sendTuple(e *envelope) queue.Ticket { return l.tuples[e.to].Put(e) }

func (l *localTransport) sendAcks(to TaskID, events []tracking.Event) queue.Ticket {
	return l.acks[to].PutAll(events)
}

func (l *localTransport) sendSignal(s signal) {
	if box := l.tuples[s.to]; box != nil {
		box.Signal(s)
	} else {
		l.acks[s.to].Signal(s)
	}
}

func (l *localTransport) admitted(to TaskID, t queue.Ticket, b queue.Bell) bool {
	if box := l.tuples[to]; box != nil {
		return box.Admitted(t, b)
	}
	return l.acks[to].Admitted(t, b)
}
