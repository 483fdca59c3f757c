package keyed

import (
	"errors"
	"fmt"
	"iter"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/task"
)

// Values is one task's shards of a table with a value for each key. It outlives attempts:
// it may hold a change that has committed but is not yet published.
//
// A batch, or each slice of one, calls Load with all the keys that it will change, and then Write.
type Values struct {
	store       *state.Store
	name        string
	table       *state.Table
	part        *state.Part
	task, tasks int
	// written is set from Write until AwaitFlush.
	written bool
	// lent has columns that only the store has, until the batch lentBy is published.
	lent   []*batch.Column
	lentBy protocol.BatchID
}

// NewValues returns a task's shards of the named table.
func NewValues(store *state.Store, name string, t *task.Task) *Values {
	v := &Values{store: store, name: name, table: store.Table(name), task: t.Index(), tasks: t.Peers()}
	v.part = v.table.Part(v.task, v.tasks)
	return v
}

// Wrap names the table in an error, which may be nil. A value that cannot be decoded is damage.
func (v *Values) Wrap(err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, batch.ErrCorrupt) {
		err = fmt.Errorf("%w: %w", state.ErrCorrupt, err)
	}
	return fmt.Errorf("table %s: %w", v.name, err)
}

// Fits reports whether so many keys, of so many bytes in all, can surely be loaded at once.
func (v *Values) Fits(keys, keyBytes int) bool { return v.part.Fits(keys, keyBytes) }

// Slices cuts Range so that the keys in each piece can be loaded at once. One is written before the next is taken.
func (v *Values) Slices(lists []state.Keys) iter.Seq[state.Range] { return v.part.Slices(lists) }

// Load finds the distinct keys among some lists, and their committed values.
func (v *Values) Load(w *task.Work, lists ...state.Keys) (*state.Touched, error) {
	touched, err := v.part.Load(w.ID, w.Prepare.Previous, lists)
	if err == nil && v.lentBy == w.Prepare.Previous { // which loading has published
		batch.Recycle(v.lent...)
	}
	v.lent = nil // those of an earlier slice are dropped, so that they can leave memory
	return touched, v.Wrap(errors.Join(err, failpoint.Hit("table/loaded")))
}

// Write stages a new value for each key that was loaded. A null deletes the key.
func (v *Values) Write(w *task.Work, values *batch.Column) error {
	written, err := v.part.Stage(values)
	w.Prepared.Written += written
	v.written = true
	return v.Wrap(err)
}

// Lend is for columns that were loaded or written, and that only the store needs after this batch. They are recycled once it is published.
func (v *Values) Lend(w *task.Work, columns ...*batch.Column) {
	v.lent = columns
	v.lentBy = w.ID
}

// AwaitFlush is called once a batch has been written, before it may commit.
func (v *Values) AwaitFlush() error {
	if !v.written {
		return nil
	}
	v.written = false
	return v.Wrap(errors.Join(v.part.AwaitFlush(), failpoint.Hit("table/prepared")))
}

// Publish applies what a batch wrote, once it has committed.
func (v *Values) Publish(id protocol.BatchID) error {
	if err := failpoint.Hit("table/publish"); err != nil {
		return v.Wrap(err)
	}
	return v.Wrap(v.part.Publish(id))
}

// Get returns a committed value, or nil. While a task prepares a batch, that is the previous batch's.
func (v *Values) Get(shard int, key []byte) ([]byte, error) {
	value, _, _, err := v.table.GetIn(shard, key)
	return value, v.Wrap(err)
}

// Range returns the task's shards.
func (v *Values) Range() state.Range { return v.part.Shards() }

// Shards lists them.
func (v *Values) Shards() []int {
	shards := v.Range()
	return lo.RangeFrom(shards.First, shards.End-shards.First)
}

// Size returns the bytes of the whole table on this worker.
func (v *Values) Size() (int64, error) {
	pin, err := v.store.Pin()
	if err != nil {
		return 0, err
	}
	defer pin.Release()
	return pin.Size(v.name), nil
}

// Scan passes the committed entries of the task's shards to f.
func (v *Values) Scan(f func(keys, values *batch.Column) error) error {
	return v.scan(v.task, v.tasks, f)
}

// ScanStaged is Scan with what an attempt has written so far laid over the committed entries.
func (v *Values) ScanStaged(id protocol.BatchID, f func(keys, values *batch.Column) error) error {
	return v.Wrap(v.part.Scan(id, f))
}

// ScanShard is Scan for one shard.
func (v *Values) ScanShard(shard int, f func(keys, values *batch.Column) error) error {
	return v.scan(shard, state.Shards, f)
}

func (v *Values) scan(part, parts int, f func(keys, values *batch.Column) error) error {
	pin, err := v.store.Pin()
	if err != nil {
		return err
	}
	defer pin.Release()
	return v.Wrap(pin.ScanPart(v.name, part, parts, f))
}
