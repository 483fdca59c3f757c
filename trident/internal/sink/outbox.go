package sink

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/task"
)

// An outbox that holds this much stops the job from reading.
const (
	maxOutboxBytes   = 64 << 20
	maxOutboxBatches = 1000
)

// OutboxJournal names the journal that has a sink's undelivered rows, and its recent deliveries.
func OutboxJournal(sink string) string { return "outbox:" + sink }

// Outbox is a sink's committed rows, from the store to the sink. A batch is
// acknowledged once the sink has all of it, and trimmed then or some time later: see retention.go.
// So the job can go on from any marker that names the last batch trimmed, or a place
// in those that are left.
type Outbox struct {
	Sink        coordinator.Sink
	Spec        coordinator.SinkSpec
	Store       *state.Store
	Incarnation string
	// Branches is the commit record's.
	Branches []coordinator.Marker
	// Runs has, oldest first, those that a marker can name.
	Runs []JobRun
	// Dropped is the last txid before an earlier outbox of this name was dropped, or zero.
	Dropped uint64
	// SetAside has rows that are not to be delivered.
	SetAside []RowID
	// Topology is the job's name on its cluster, or empty in a single process.
	Topology string

	// writer is nil after an error. marker is the sink's, as far as is known.
	writer coordinator.Writer
	marker coordinator.Marker
	// cursor is at or before the first frame that the sink lacks, if that is within a batch. It only saves reading.
	cursor cursor
	// writeBytes bounds a write: see nextWrite.
	writeBytes int
	// expiries says when the acknowledged batches may be trimmed, oldest first.
	expiries []expiry
	// notified has the delivery look at the outbox again.
	notified chan struct{}
	// hurried has the next delivery go at once, whatever the sink's pace.
	hurried atomic.Bool

	// mu keeps the reports in order.
	mu      sync.Mutex
	tell    func(protocol.Outbox)
	failure error
}

// Open connects to the sink, and checks its marker against the job's history.
func (o *Outbox) Open(ctx context.Context) error {
	o.notified = make(chan struct{}, 1)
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

// progress is where an outbox stands, as of one commit.
type progress struct {
	state.Backlog
	// head is that commit's txid.
	head uint64
	// acked is how far the sink is known to have come.
	acked position
	// retained is the size of the batches that are acknowledged and not yet trimmed.
	retained int64
}

func (o *Outbox) progress() (progress, error) {
	pin, err := o.Store.Pin()
	if err != nil {
		return progress{}, err
	}
	defer pin.Release()
	at := progress{Backlog: pin.Backlog(o.journal()), head: pin.Head().Batch.Txid}
	at.acked = acknowledged(pin, o.journal())
	_, at.retained = pin.Acked(o.journal())
	return at, nil
}

func (o *Outbox) journal() string { return OutboxJournal(o.Spec.Name) }

func isFull(b state.Backlog) bool { return b.Bytes >= maxOutboxBytes || b.Batches >= maxOutboxBatches }

// Status returns what is waiting, and the last error if the sink is failing.
func (o *Outbox) Status() (state.Backlog, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	at, _ := o.progress() // a closed store has nothing to show
	return at.Backlog, o.failure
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
		through = at.acked.whole()
	}
	o.tell(protocol.Outbox{Through: through, Full: isFull(at.Backlog), Failing: o.failure != nil})
	return at, nil
}

// Hurry has what is waiting delivered without a pause.
func (o *Outbox) Hurry() {
	o.hurried.Store(true)
	o.notify()
}

func (o *Outbox) notify() {
	select {
	case o.notified <- struct{}{}:
	default:
	}
}
