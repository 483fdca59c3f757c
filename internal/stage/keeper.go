package stage

import (
	"errors"
	"fmt"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/state"
)

// keeper is one task's shards of one stored table. It outlives attempts: it may
// hold a change that has committed but is not yet published.
type keeper struct {
	store       *state.Store
	name        string
	table       *state.Table
	part        *state.Part
	task, tasks int
}

func newKeeper(store *state.Store, name string, t *task) *keeper {
	k := &keeper{store: store, name: name, table: store.Table(name), task: t.Index(), tasks: t.peers()}
	k.part = k.table.Part(k.task, k.tasks)
	return k
}

func (k *keeper) blame(err error) error {
	if errors.Is(err, batch.ErrCorrupt) {
		err = fmt.Errorf("%w: %w", state.ErrCorrupt, err)
	}
	if err == nil {
		return nil
	}
	return fmt.Errorf("table %s: %w", k.name, err)
}

// load finds the committed values of keys. It is called once in a batch, before prepare.
func (k *keeper) load(w *work, chunks ...state.Keys) (*state.Touched, error) {
	touched, err := k.part.Load(StateID(w.id), StateID(w.prepare.Previous), chunks)
	return touched, k.blame(errors.Join(err, failpoint.Hit("table/loaded")))
}

// prepare starts to write a new value, or a null, for each key that was loaded.
// The task waits for it with sync, once it has done the rest of the batch.
func (k *keeper) prepare(w *work, values *batch.Column) error {
	delta, err := k.part.Stage(values)
	w.wrote(delta)
	w.unsynced = append(w.unsynced, k)
	return k.blame(err)
}

func (k *keeper) sync() error {
	return k.blame(errors.Join(k.part.Sync(), failpoint.Hit("table/prepared")))
}

func (k *keeper) publish(id protocol.BatchID) error {
	if err := failpoint.Hit("table/publish"); err != nil {
		return k.blame(err)
	}
	return k.blame(k.part.Publish(StateID(id)))
}

// get returns a committed value, or nil. While a task prepares a batch, that is the previous batch's.
func (k *keeper) get(shard int, key []byte) ([]byte, error) {
	value, _, _, err := k.table.GetIn(shard, key)
	return value, k.blame(err)
}

// scan passes the committed entries of the task's shards to f.
func (k *keeper) scan(f func(keys, values *batch.Column) error) error {
	pin, err := k.store.Pin()
	if err != nil {
		return err
	}
	defer pin.Release()
	return k.blame(pin.ScanPart(k.name, k.task, k.tasks, f))
}

func keysOf(rows *batch.Batch) state.Keys {
	return state.Keys{Keys: rows.Column(0), Hashes: rows.Column(1).Uints()}
}

// marks returns which of n groups are among some.
func marks(n int, groups ...[]uint32) []bool {
	marked := make([]bool, n)
	for _, some := range groups {
		for _, g := range some {
			marked[g] = true
		}
	}
	return marked
}
