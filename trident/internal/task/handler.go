package task

import (
	"errors"

	"github.com/galestream/gale/coordinator/protocol"
)

// Handler is what a bolt's task does with each batch. The interfaces after it are optional.
type Handler interface {
	// Open starts an attempt afresh: what a failure left half done is not to be trusted.
	Open(t *Task)
	// Process is called when the task has the whole batch, and the coordinator's
	// Prepare or Gate if it subscribes to one.
	Process(w *Work) error
}

// Streamer is a Handler that takes each part as it comes, so that it has no inbox.
type Streamer interface {
	Take(w *Work, p Part) error
}

// Completer is a Handler with more to do once the tasks downstream have been told to go on.
type Completer interface {
	// Complete is called also for a DRPC call that has failed.
	Complete(w *Work) error
}

// Publisher is a Handler that keeps state. Its task answers each Prepare, and is told of each commit.
type Publisher interface {
	Publish(id protocol.BatchID) error
}

// Service is a Handler with work of its own beside the batches, for the task's whole life.
type Service interface {
	Start(t *Task)
	// Stop is called after the task's context has ended.
	Stop()
}

// Message goes between tasks out of band, within a batch.
type Message interface {
	BatchID() protocol.BatchID
}

// Receiver is a Handler that takes messages.
type Receiver interface {
	Receive(m Message) error
}

// ErrWaiting is returned by a Receiver's Process to be called again after each message.
var ErrWaiting = errors.New("the task is waiting for a message")
