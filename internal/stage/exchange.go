package stage

import (
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/state"
)

// Route says which tasks of a bolt get a row.
type Route int

// The routes.
const (
	// ByKey goes to the owner of the key's shard, and puts the key and its hash before the columns.
	ByKey Route = iota
	// Evenly deals rows out in turn.
	Evenly
	// Whole keeps the rows that a task has at hand together, and gives them to the tasks in turn.
	Whole
	// ByBatch sends all of a batch to one task, and the next batch to the next.
	ByBatch
	ToAll
)

// String returns the route as Explain prints it.
func (r Route) String() string {
	return [...]string{"by key", "evenly", "in turn", "by batch", "copies"}[r]
}

// Exchange sends rows, as they are, to another bolt.
type Exchange struct {
	Route         Route
	Keys, Columns Columns
	To            string
	Side          int
}

// keyedSchema is how rows that go by key begin. The one hash serves both the route and the table.
var keyedSchema = batch.Schema{{Name: "key", Type: batch.Bytes}, {Name: "hash", Type: batch.Uint}}

func (e *Exchange) start() operator { return &exchange{Exchange: e} }

type exchange struct {
	*Exchange
	turn   int
	hashes []uint64
}

func (e *exchange) push(w *work, r rows) error {
	w.passed(r)
	tasks, d := len(w.task.to[e.To]), data{Side: e.Side, Rows: r.batch(e.Columns), Marks: r.marks}
	switch e.Route {
	case ByKey:
		keys := batch.EncodeRows(r.values(e.Keys), r.n)
		e.hashes = batch.Hash(e.hashes[:0], keys)
		d.Rows = keyed(keys, e.hashes, d.Rows.Schema(), d.Rows.Columns())
		w.sendAndRecycleKeys(e.To, d)
	case Evenly:
		picked := make([][]int32, tasks)
		for row := range r.n {
			e.turn = (e.turn + 1) % tasks
			picked[e.turn] = append(picked[e.turn], int32(row))
		}
		w.sendPicked(e.To, d, picked)
	case Whole:
		e.turn = (e.turn + 1) % tasks
		w.send(e.To, (e.turn+w.task.Index())%tasks, d)
	case ByBatch:
		w.send(e.To, int(w.id.Txid%uint64(tasks)), d)
	case ToAll:
		for task := range tasks {
			w.send(e.To, task, d)
		}
	}
	return nil
}

func (*exchange) finish(*work) error { return nil }

func (e *exchange) keeps(id int) bool {
	return e.Route != ByKey && e.Route != Evenly && e.Columns.has(id)
}

func keyed(keys *batch.Column, hashes []uint64, schema batch.Schema, values []*batch.Column) *batch.Batch {
	return batch.New(slices.Concat(keyedSchema, schema), append([]*batch.Column{keys, uintsColumn(hashes)}, values...), keys.Len())
}

// sendByKey gives each task a copy of the keyed rows of its shards.
func (w *work) sendByKey(to string, d data) {
	tasks := len(w.task.to[to])
	picked := slices.Grow(w.task.picked[:0], tasks)[:tasks]
	for task := range picked {
		picked[task] = picked[task][:0]
	}
	w.task.picked = picked
	for row, hash := range d.Rows.Column(1).Uints() {
		task := state.Owner(state.ShardOf(hash), tasks)
		picked[task] = append(picked[task], int32(row))
	}
	w.sendPicked(to, d, picked)
}

// sendAndRecycleKeys is sendByKey for a caller that has no more use for the keys and their hashes.
func (w *work) sendAndRecycleKeys(to string, d data) {
	w.sendByKey(to, d)
	batch.Recycle(d.Rows.Columns()[:len(keyedSchema)]...)
}

func (w *work) sendPicked(to string, d data, picked [][]int32) {
	all, marks := d.Rows, d.Marks
	for task, rows := range picked {
		if len(rows) > 0 {
			d.Rows, d.gathered = all.Gather(rows), true
			d.Marks = gatherMarks(marks, rows)
			w.send(to, task, d)
		}
	}
}

// Pass describes the bolt that takes the rows of an Exchange and runs operators on them.
type Pass struct{ Output Output }

// NewBolt returns one task.
func (p *Pass) NewBolt() core.Bolt { return &batchBolt{head: &passHead{Pass: p}} }

type passHead struct {
	*Pass
	out output
}

func (h *passHead) begin(*task) { h.out = h.Output.start() }

func (h *passHead) take(w *work, d data) error {
	columns := d.Rows.Columns()
	w.place = d.Place
	return h.out.pushMarked(w, columns[len(columns)-len(h.Output.Columns):], d.Rows.Len(), d.Marks)
}

func (h *passHead) finish(w *work) error { return h.out.next.finish(w) }
