package stage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/state"
)

// An outbox that holds this much stops the job from reading. One delivery takes about as much.
const (
	maxOutboxBytes   = 64 << 20
	maxOutboxBatches = 1000
)

// OutboxJournal names the journal that has a sink's undelivered rows.
func OutboxJournal(sink string) string { return "outbox:" + sink }

// RowID names a row in an outbox.
type RowID struct {
	Txid uint64 `json:"txid"`
	Row  int    `json:"row"`
}

// Outbox is a sink's committed rows, from the store to the sink. An entry is
// trimmed only after the sink has it, so the sink's marker is always the last
// entry trimmed or one of those that are left.
type Outbox struct {
	Sink        coordinator.Sink
	Spec        coordinator.SinkSpec
	Store       *state.Store
	Incarnation string
	// Branches is the commit record's.
	Branches []coordinator.Marker
	// Runs has, oldest first, those that a marker can name.
	Runs []Run
	// Dropped is the last txid before an earlier outbox of this name was dropped, or zero.
	Dropped uint64
	// SetAside has rows that are not to be delivered.
	SetAside []RowID
	// Topology is the job's name on its cluster, or empty in a single process.
	Topology string

	// writer is nil after an error. marker is the sink's, as far as is known.
	writer coordinator.Writer
	marker coordinator.Marker
	woken  chan struct{}
	// hurried has the next delivery go at once, whatever the sink's pace.
	hurried atomic.Bool

	// mu keeps the reports in order.
	mu      sync.Mutex
	tell    func(coordinator.Outbox)
	trouble error
}

// Open connects to the sink, and checks its marker against the job's history.
func (o *Outbox) Open(ctx context.Context) error {
	o.woken = make(chan struct{}, 1)
	return o.blame(contain(func() error { return o.connect(ctx) }))
}

// Close closes the writer, once nothing is being delivered.
func (o *Outbox) Close() error {
	writer := o.writer
	if o.writer = nil; writer == nil {
		return nil
	}
	return o.blame(writer.Close())
}

func (o *Outbox) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("sink %s: %w", o.Spec.Name, err)
}

func (o *Outbox) connect(ctx context.Context) error {
	writer, err := o.Sink.Open(ctx, o.Spec)
	if err != nil {
		return err
	}
	o.writer = writer
	backlog, head, err := o.backlog()
	if err != nil {
		return err
	}
	if o.marker = o.markerAt(backlog.Trimmed); o.Sink.Info().Unmarked {
		return nil
	}
	marker, err := writer.Marker(ctx)
	if err != nil || marker == o.marker {
		return err
	}
	// The sink may have stood anywhere in the outbox that was dropped.
	if backlog.Trimmed == 0 && marker.Txid <= o.Dropped && marker == o.markerAt(marker.Txid) {
		o.marker = marker
		return nil
	}
	if err := o.check(marker, head); err != nil {
		return err
	}
	o.marker = marker
	return o.Store.Trim(OutboxJournal(o.Spec.Name), marker.Txid)
}

func (o *Outbox) backlog() (_ state.Backlog, head uint64, _ error) {
	pin, err := o.Store.Pin()
	if err != nil {
		return state.Backlog{}, 0, err
	}
	defer pin.Release()
	return pin.Backlog(OutboxJournal(o.Spec.Name)), pin.Head().Batch.Txid, nil
}

func isFull(b state.Backlog) bool { return b.Bytes >= maxOutboxBytes || b.Batches >= maxOutboxBatches }

// Status returns what is waiting, and the last error if the sink is failing.
func (o *Outbox) Status() (state.Backlog, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	backlog, _, _ := o.backlog() // a closed store has nothing to show
	return backlog, o.trouble
}

// report tells the coordinator where the outbox stands.
func (o *Outbox) report() (state.Backlog, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	backlog, through, err := o.backlog()
	if backlog.Batches > 0 {
		through = backlog.Trimmed
	}
	if err == nil {
		o.tell(coordinator.Outbox{Through: through, Full: isFull(backlog), Failing: o.trouble != nil})
	}
	return backlog, err
}

// Hurry has what is waiting delivered without a pause.
func (o *Outbox) Hurry() {
	o.hurried.Store(true)
	o.nudge()
}

func (o *Outbox) nudge() {
	select {
	case o.woken <- struct{}{}:
	default:
	}
}

// wake is called after every commit.
func (o *Outbox) wake() error {
	o.nudge()
	_, err := o.report()
	return err
}

// errEnough ends the reading of a journal early.
var errEnough = errors.New("enough")

// ReadOutbox passes each waiting batch, and its stored size, to f for as long as that returns true.
func ReadOutbox(store *state.Store, sink string, f func(txid uint64, rows *batch.Batch, size int) bool) error {
	pin, err := store.Pin()
	if err != nil {
		return err
	}
	defer pin.Release()
	err = pin.Journal(OutboxJournal(sink), func(txid uint64, frames []byte) error {
		batches, err := readFrames(OutboxJournal(sink), txid, frames)
		if slices.ContainsFunc(batches, func(rows *batch.Batch) bool { return !f(txid, rows, len(frames)) }) {
			return errEnough
		}
		return err
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}
