package trident

import (
	"errors"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/trident/internal/plan"
	"github.com/galestream/gale/trident/internal/sink"
)

// To writes the stream's rows to a sink, each exactly once and in the order of
// their batches. They commit with their batch, and are delivered after that. While
// the sink is down they wait, and when too many do the job stops reading.
//
// A table's new values and closed windows are keyed, which lets a database update
// rows in place. They stay so through steps that keep the key and repeat no row.
// Its [Table.Changes] are keyed too, and bring deletes, so they need a sink that can delete.
func (s *Stream) To(name string, to coordinator.Sink) {
	s.node.To(callSite(), &plan.Sink{Name: name, To: to})
}

// ErrMarker is the class of errors that refuse an output which does not belong
// with the job's state: one of the two was wiped, or restored from an older copy.
var ErrMarker = coordinator.ErrMarker

// RefusedError stops a job when a sink will never take a row. Find it with [errors.As].
type RefusedError struct {
	// Sink, Txid and Row name the row for [Stored.SetAside].
	Sink string
	Txid uint64
	Row  int
	// JSON shows the row.
	JSON string
	// Cause is the sink's own error.
	Cause error

	message string
}

// Error names the row and the way on.
func (e *RefusedError) Error() string { return e.message }

// Unwrap returns the cause.
func (e *RefusedError) Unwrap() error { return e.Cause }

// publicError lets [errors.As] find a RefusedError in a job's error, and changes nothing else.
func publicError(err error) error {
	r, ok := errors.AsType[*sink.Refused](err)
	if !ok {
		return err
	}
	return withRefusal{err, &RefusedError{Sink: r.Sink, Txid: r.Txid, Row: r.Row, JSON: r.JSON, Cause: r.Cause, message: r.Error()}}
}

type withRefusal struct {
	error
	refusal *RefusedError
}

func (e withRefusal) Unwrap() []error { return []error{e.error, e.refusal} }
