package keyed

import (
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/task"
)

// rig is one task with all the shards of a table in a real store.
type rig struct {
	*testing.T
	store  *state.Store
	values *Values
	// work is that of the batch in progress.
	work *task.Work
}

func newRig(t *testing.T) *rig {
	store := lo.Must(state.Open(t.TempDir(), state.Options{}))
	r := &rig{T: t, store: store}
	t.Cleanup(func() { r.check(store.Close()) })
	table := store.Table("t")
	r.values = &Values{store: store, name: "t", table: table, part: table.Part(0, 1), tasks: 1}
	r.begin(protocol.Attempt{Epoch: lo.Must(store.RaiseEpoch())})
	return r
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) begin(attempt protocol.Attempt) {
	last := r.store.Head().Batch
	r.work = &task.Work{ID: protocol.BatchID{Txid: last.Txid + 1, Attempt: attempt}, Prepare: &protocol.Prepare{Previous: last}}
}

// commit ends the batch, and begins the next.
func (r *rig) commit() {
	r.Helper()
	r.check(r.values.AwaitFlush())
	r.check(r.store.Commit(r.work.ID, []byte("record")))
	r.check(r.values.Publish(r.work.ID))
	r.begin(r.work.ID.Attempt)
}

// fail drops the batch, and begins it again.
func (r *rig) fail() {
	next := r.work.ID.Attempt
	next.Counter++
	r.begin(next)
}

func (r *rig) wantEmpty() {
	r.Helper()
	if size := lo.Must(r.values.Size()); size != 0 {
		r.Errorf("%d bytes are left in the table", size)
	}
}
