package simulation

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
)

// A program is the job as one process has built it. All of a world's processes build the same.
//
// Every job has a function, a table by key, a sink and a callback. To those it adds a few [branches].
type program struct {
	process  *process
	topology *trident.Topology
	// parallelism is that of a cluster's workers, who must agree on it. Zero has it follow their number.
	parallelism int
	ending      ending
	// rows have passed the function, and keys has their totals.
	rows *trident.Stream
	keys *trident.Table

	tables  []table
	outputs []output
	// deadlines has one for each operator that a record can come too late for.
	deadlines []func(record) loss
	// features names what it has, for the run's counts.
	features []string
}

type table struct {
	*trident.Table
	want model
	// final is set if the model holds only at the end, as it cannot tell how far time had come by an earlier txid.
	final bool
}

type output struct {
	sink string
	want model
}

func (p *program) table(t *trident.Table, want model) {
	p.tables = append(p.tables, table{Table: t, want: want})
}

func (p *program) finalTable(t *trident.Table, want model) {
	p.tables = append(p.tables, table{Table: t, want: want, final: true})
}

func (p *program) output(name string, rows *trident.Stream, want model) {
	rows.To(name, p.process.sink(name))
	p.outputs = append(p.outputs, output{name, want})
}

func (p *program) count(feature string) { p.features = append(p.features, feature) }

func countAndLuck() []ops.Aggregator {
	return []ops.Aggregator{ops.Count(), ops.Sum("luck").As("luck")}
}

func countLuckAndLast() []ops.Aggregator { return append(countAndLuck(), ops.Last("id").As("last")) }

// passed is a row that the function has let through, with the number that it drew.
type passed struct{ ID, Luck int64 }

// rowsSink gets every row that has passed.
const rowsSink = "rows"

func newProgram(process *process) *program {
	type row struct {
		ID, V     int64
		Key       string
		Time      time.Time
		Keep, Bad bool
	}
	w := process.world
	rng := rand.New(rand.NewPCG(w.seed, 1))
	p := &program{process: process, topology: trident.New(jobName), parallelism: rng.IntN(4), ending: w.input.ending}
	log := w.input.log.Follow()
	if process.finishes {
		log = w.input.log.Bounded()
	}
	p.rows = p.topology.Stream("in", source{log, process}, format.JSON[row]()).
		EventTime("time", lateness, trident.IdleAfter(24*time.Hour)).
		Each(ops.Filter("keep", func(keep bool) bool { return keep }))
	if rng.IntN(4) == 0 {
		p.rows = p.rows.Shuffle()
	}
	p.rows = p.rows.Each(ops.Row(w.drawLuck))

	p.keys = p.rows.GroupBy("key").PersistentAggregate("keys", countLuckAndLast()...)
	p.table(p.keys, keyTotals)
	p.rows.Project("id", "luck").To(rowsSink, process.sink(rowsSink))
	p.rows.To("calls", trident.Deliver(process.callback))

	// Most have one branch, which keeps a schedule cheap. The others show how operators bear on each other.
	n := []int{1, 1, 1, 1, 1, 2, 2, 3}[rng.IntN(8)]
	for _, i := range rng.Perm(len(branches))[:n] {
		branches[i](p, rng)
	}
	return p
}

// drawLuck is not deterministic, so any trace of an attempt that did not commit shows.
func (w *world) drawLuck(_ context.Context, in struct{ Bad bool }, emit func(struct{ Luck int64 })) error {
	if in.Bad {
		return ops.Reject(errors.New("a bad row"))
	}
	if w.befalls("function failed") {
		return errMishap
	}
	emit(struct{ Luck int64 }{w.Int64N(1<<40) - 1<<39})
	return nil
}

func (p *process) callback(ctx context.Context, id string, row passed) error {
	w := p.world
	return order(ctx, p, "a callback", func() error {
		before, again := w.delivered[id]
		if again && before != row {
			w.fail("exactly once: the callback got %v and then %v under the id %s", before, row, id)
		}
		w.delivered[id] = row
		return nil
	})
}
