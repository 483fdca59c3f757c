package simulation

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident"
)

// A read is what a table showed, and of which batch it said that was.
type read struct {
	table string
	// key is set for a lookup.
	key  string
	txid uint64
	rows []total
}

// total is a row of any table. Those that lack a column have it at zero.
type total struct {
	Key               string
	Count, Luck, Last int64
}

func readKeys(ctx context.Context, table *trident.Table) (read, error) {
	rows, at, err := trident.Rows[total](ctx, table)
	return read{table: table.Name(), txid: at.Txid, rows: rows}, err
}

func readValues(ctx context.Context, table *trident.Table) (read, error) {
	type row struct{ V, Count, Luck int64 }
	rows, at, err := trident.Rows[row](ctx, table)
	return read{table: table.Name(), txid: at.Txid, rows: lo.Map(rows, func(r row, _ int) total {
		return total{Key: fmt.Sprint(r.V), Count: r.Count, Luck: r.Luck}
	})}, err
}

func lookUp(ctx context.Context, table *trident.Table, key string) (read, error) {
	row, at, err := trident.Get[total](ctx, table, key)
	r := read{table: table.Name(), key: key, txid: at.Txid, rows: []total{row}}
	if errors.Is(err, trident.ErrNotFound) {
		r.rows, err = nil, nil
	}
	return r, err
}

// readSoon has a client ask any process.
func (w *world) readSoon() {
	w.later(w.upTo(4*time.Millisecond), func() {
		if p := lo.SampleBy(w.machines, w.IntN).process; p.job != nil && w.life.Err() == nil {
			w.readOnce(p)
		}
	})
}

func (w *world) readOnce(p *process) {
	ctx, cancel := context.WithTimeout(w.life, w.upTo(200*time.Millisecond))
	defer cancel()
	// A zombie shows what it has. A commit reaches the workers of an epoch one after another.
	least := lo.Ternary(p.replaced(), 0, w.newestRead)
	if w.cluster != nil && least > 0 {
		least--
	}
	var r read
	var err error
	switch n := w.IntN(5); {
	case n == 0:
		r, err = readValues(ctx, p.tables.values)
	case n == 1:
		r, err = readKeys(ctx, p.tables.keys)
	case n == 2 && p.tables.top != nil:
		r, err = readKeys(ctx, p.tables.top)
	default:
		r, err = lookUp(ctx, p.tables.keys, fmt.Sprint("k", w.IntN(w.input.keys)))
	}
	w.note(p.name, "has read", r, err)
	p.suspect(fmt.Sprint(err))
	switch {
	case p.dead:
	case err == nil && r.txid < least:
		w.fail("one batch: a read on %s shows txid %d, after another has shown %d", p.name, r.txid, w.newestRead)
	case err == nil:
		w.reads, w.newestRead = append(w.reads, r), max(w.newestRead, r.txid)
	case p.diskFailed:
	case ctx.Err() != nil, errors.Is(err, trident.ErrUnavailable), errors.Is(err, state.ErrClosed) && p.stopping:
	default:
		w.fail("a read on %s failed: %v", p.name, err)
	}
}

// An outcome is what the job has in the end.
type outcome struct {
	stats   trident.Stats
	letters []trident.DeadLetter
}

// settle waits until the job has caught up, and reads all of it.
func (w *world) settle() outcome {
	const patience = 3 * time.Minute
	var err error
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		// Reads on a spare worker wait in vain, and those on a zombie may be of an old batch.
		p := lo.SampleBy(w.machines, w.IntN).process
		if p.job == nil || p.machine.cuts > 0 || p.job.Status().State == trident.Waiting {
			continue
		}
		var o outcome
		if o, err = w.readAll(p, p.job); err == nil && !p.dead {
			return o
		}
	}
	w.fail("progress: %v after the last fault, the job has not caught up: %v", patience, err)
	return outcome{}
}

func (w *world) readAll(p *process, job *trident.Job) (o outcome, err error) {
	ctx, cancel := context.WithTimeout(w.life, 15*time.Second)
	defer cancel()
	if err := job.Sync(ctx); err != nil {
		return o, errors.Join(err, job.Status().Err)
	}
	select {
	case <-job.Done():
		return o, errors.New("it has stopped")
	default:
	}
	o.stats = job.Stats()
	keys, keysErr := readKeys(ctx, p.tables.keys)
	values, valuesErr := readValues(ctx, p.tables.values)
	err = errors.Join(keysErr, valuesErr, job.DeadLetters(ctx, func(letter trident.DeadLetter) error {
		o.letters = append(o.letters, letter)
		return nil
	}))
	if err == nil && min(keys.txid, values.txid) < o.stats.Txid {
		w.fail("one batch: txid %d has committed, and reads then showed %d and %d", o.stats.Txid, keys.txid, values.txid)
	} else if err == nil {
		w.reads = append(w.reads, keys, values)
	}
	return o, err
}
