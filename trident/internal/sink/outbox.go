package sink

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/task"
)

// An outbox that holds this much stops the job from reading. One delivery takes about as much.
const (
	maxOutboxBytes   = 64 << 20
	maxOutboxBatches = 1000
)

// OutboxJournal names the journal that has a sink's undelivered rows, and its recent deliveries.
func OutboxJournal(sink string) string { return "outbox:" + sink }

// RowID names a row in an outbox.
type RowID struct {
	Txid uint64 `json:"txid"`
	Row  int    `json:"row"`
}

// Outbox is a sink's committed rows, from the store to the sink. An entry is
// acknowledged once the sink has it, and trimmed then or some time later: see retention.go.
// So the job can go on from any marker that names the last entry trimmed, or one
// of those that are left.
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
	// expiries says when the acknowledged entries may be trimmed, oldest first.
	expiries []expiry
	woken    chan struct{}
	// hurried has the next delivery go at once, whatever the sink's pace.
	hurried atomic.Bool

	// mu keeps the reports in order.
	mu      sync.Mutex
	tell    func(protocol.Outbox)
	trouble error
}

// Open connects to the sink, and checks its marker against the job's history.
func (o *Outbox) Open(ctx context.Context) error {
	o.woken = make(chan struct{}, 1)
	o.expiries = expiriesOf(o.Runs)
	return o.wrap(task.Contain(func() error { return o.connect(ctx) }))
}

// Close closes the writer, once nothing is being delivered.
func (o *Outbox) Close() error {
	return errors.Join(o.wrap(o.disconnect()), o.Store.SyncAcks())
}

func (o *Outbox) disconnect() error {
	writer := o.writer
	if writer == nil {
		return nil
	}
	o.writer = nil
	return writer.Close()
}

func (o *Outbox) wrap(err error) error {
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
	at, err := o.progress()
	if err != nil {
		return err
	}
	o.marker = o.markerAt(at.acked)
	if o.Sink.Info().Unmarked {
		return nil
	}
	marker, err := writer.Marker(ctx)
	if err != nil || marker == o.marker || failpoint.Without("marker") {
		return err
	}
	if at.acked == 0 && o.mayFollowDrop(marker) {
		o.marker = marker
		return nil
	}
	if err := o.check(marker, at); err != nil {
		return err
	}
	if marker.Txid < at.acked {
		o.Spec.Logger.Warn("an output has lost its latest rows, which are sent again", "sink", o.Spec.Name, "has", marker.Txid, "had", at.acked)
	}
	return o.acknowledge(marker)
}

// progress is where an outbox stands, as of one commit.
type progress struct {
	state.Backlog
	// head is that commit's txid, and acked the last one whose rows the sink is known to have.
	head, acked uint64
	// retained is the size of the entries that are acknowledged and not yet trimmed.
	retained int64
}

func (o *Outbox) progress() (progress, error) {
	pin, err := o.Store.Pin()
	if err != nil {
		return progress{}, err
	}
	defer pin.Release()
	at := progress{Backlog: pin.Backlog(o.journal()), head: pin.Head().Batch.Txid}
	at.acked, at.retained = pin.Acked(o.journal())
	return at, nil
}

func (o *Outbox) journal() string { return OutboxJournal(o.Spec.Name) }

func isFull(b state.Backlog) bool { return b.Bytes >= maxOutboxBytes || b.Batches >= maxOutboxBatches }

// Status returns what is waiting, and the last error if the sink is failing.
func (o *Outbox) Status() (state.Backlog, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	at, _ := o.progress() // a closed store has nothing to show
	return at.Backlog, o.trouble
}

// report tells the coordinator where the outbox stands.
func (o *Outbox) report() (progress, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	at, err := o.progress()
	if err != nil {
		return at, err
	}
	through := at.head
	if at.Batches > 0 {
		through = at.acked
	}
	o.tell(protocol.Outbox{Through: through, Full: isFull(at.Backlog), Failing: o.trouble != nil})
	return at, nil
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
	err = pin.Unacked(OutboxJournal(sink), state.EntryID{}, func(id state.EntryID, _ bool, frames []byte) error {
		txid := id.Txid
		batches, err := ReadFrames(OutboxJournal(sink), txid, frames)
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
