package shuffle

import (
	"encoding/binary"
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/trident/internal/col"
	"github.com/galestream/gale/trident/internal/task"
)

// Route says which tasks of a bolt get a row.
type Route int

// The routes.
const (
	// ByKey goes to the owner of the key's shard.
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

// The sides of a table's input.
const (
	RowsSide = iota
	// TombstonesSide has keys to delete, each with its order.
	TombstonesSide
)

// Keyed returns a part of rows that go by key.
func Keyed(keys *batch.Column, hashes []uint64, schema batch.Schema, values []*batch.Column) task.Part {
	return task.Part{Keys: keys, Hashes: col.Uints(hashes), Rows: batch.New(schema, values, keys.Len())}
}

// sendAndRecycleKeys is for a caller that has no more use for the part's keys and their hashes.
func sendAndRecycleKeys(w *task.Work, to string, p task.Part) {
	w.SendByKey(to, p)
	batch.Recycle(p.Keys, p.Hashes)
}

// PackedField is the column that an Exchange Packs.
var PackedField = batch.Field{Name: "#row", Type: batch.Bytes}

// Exchange sends rows, as they are, to another bolt.
type Exchange struct {
	Route         Route
	Keys, Columns task.Columns
	// Packs has rows that go ByKey get a last column, with those of Packed in the row encoding. That is for a bolt which
	// only stores them: they are encoded while they are in the cache, and are then one column to copy.
	Packs  bool
	Packed task.Columns
	// Copies has rows that go Whole be the receiver's own, so that both ends can recycle theirs.
	Copies bool
	// Time and Order, if set, fill those slots of each task.Part.
	Time, Order task.Column
	To          string
	Side        int
}

// Reads returns all the columns that it needs.
func (e *Exchange) Reads() task.Columns {
	return slices.Concat(e.Keys, e.Columns, e.Packed).With(e.Time).With(e.Order)
}

// Open implements task.Chained.
func (e *Exchange) Open() task.Consumer { return &exchange{Exchange: e} }

type exchange struct {
	*Exchange
	turn   int
	hashes []uint64
}

func (e *exchange) Push(w *task.Work, r task.Rows) error {
	w.Accept(r.Origins)
	tasks := w.Task.Width(e.To)
	p := task.Part{Side: e.Side, Rows: r.Batch(e.Columns), Time: r.Columns[e.Time.ID], Order: r.Columns[e.Order.ID], Marks: r.Marks}
	if e.Packs {
		packed := batch.EncodeRows(r.Values(e.Packed), r.Len())
		p.Rows = batch.New(append(e.Columns.Schema(), PackedField), append(p.Rows.Columns(), packed), r.Len())
		defer batch.Recycle(packed)
	}
	switch e.Route {
	case ByKey:
		p.Keys = batch.EncodeRows(r.Values(e.Keys), r.Len())
		e.hashes = batch.Hash(e.hashes[:0], p.Keys)
		p.Hashes = col.Uints(e.hashes)
		sendAndRecycleKeys(w, e.To, p)
	case Evenly:
		picked := make([][]int32, tasks)
		for row := range r.Len() {
			e.turn = (e.turn + 1) % tasks
			picked[e.turn] = append(picked[e.turn], int32(row))
		}
		w.SendPicked(e.To, p, picked)
	case Whole:
		if e.Copies {
			p = p.Gather(col.Sequence(p.Len()))
		}
		e.turn = (e.turn + 1) % tasks
		w.Send(e.To, (e.turn+w.Task.Index())%tasks, p)
	case ByBatch:
		w.Send(e.To, int(w.ID.Txid%uint64(tasks)), p)
	case ToAll:
		for index := range tasks {
			w.Send(e.To, index, p)
		}
	}
	return nil
}

func (*exchange) Flush(*task.Work) error { return nil }

func (e *exchange) Retains(id int) bool {
	copies := e.Route == ByKey || e.Route == Evenly || e.Copies
	return !copies && (e.Columns.Has(id) || id == e.Time.ID || id == e.Order.ID)
}

// Pass describes the bolt that takes the rows of an Exchange and runs operators on them.
type Pass struct {
	Output task.Output
	// TagsIdentity is set if the last column is the identity of change streams that are merged. Each then begins with its side.
	TagsIdentity bool
}

// Bolt implements task.Spec.
func (p *Pass) Bolt(budget *task.Budget) func() core.Bolt {
	return task.Bolt(budget, func() task.Handler { return &passTask{Pass: p} })
}

type passTask struct {
	*Pass
	out *task.Emitter
}

func (t *passTask) Open(*task.Task) { t.out = t.Output.Open() }

func (t *passTask) Take(w *task.Work, p task.Part) error {
	w.Place = p.Place
	columns := p.Rows.Columns()
	if t.TagsIdentity {
		last := len(columns) - 1
		identities := columns[last]
		tagged := col.Build(p.Len(), func(dst []byte, row int) []byte {
			return append(binary.AppendUvarint(dst, uint64(p.Side)), identities.Bytes(row)...)
		})
		columns = append(columns[:last:last], tagged)
	}
	return t.out.Emit(w, task.Emission{Columns: columns, Len: p.Len(), Marks: p.Marks})
}

func (t *passTask) Process(w *task.Work) error { return t.out.Flush(w) }
