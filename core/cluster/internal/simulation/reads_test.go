package simulation

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident"
)

// A read is what a table showed, and of which batch it said that was.
type read struct {
	table table
	// key is set for a lookup.
	key  string
	txid uint64
	rows []result
}

func scan(ctx context.Context, t table) (read, error) {
	r := read{table: t}
	at, err := t.Scan(ctx, func(rows *batch.Batch) error {
		r.rows = append(r.rows, resultsOf(rows)...)
		return nil
	})
	r.txid = at.Txid
	return r, err
}

func lookUp(ctx context.Context, keys *trident.Table, key string) (read, error) {
	type total struct {
		Key               string
		Count, Luck, Last int64
	}
	row, at, err := trident.Get[total](ctx, keys, key)
	r := read{table: table{Table: keys, want: keyTotals}, key: key, txid: at.Txid}
	if errors.Is(err, trident.ErrNotFound) {
		return r, nil
	}
	r.rows = []result{{key: row.Key, count: row.Count, luck: row.Luck, last: row.Last}}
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
	if t := lo.SampleBy(p.program.tables, w.IntN); !t.final && w.IntN(4) > 0 {
		r, err = scan(ctx, t)
	} else {
		r, err = lookUp(ctx, p.program.keys, fmt.Sprint("k", w.IntN(w.input.keys)))
	}
	w.note(p.name, "has read", r.table.Name(), r.key, r.txid, r.rows, err)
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
	program *program
	stats   trident.Stats
	letters []trident.DeadLetter
	// reads has one of each table.
	reads []read
}

// settle waits until the job has caught up and its timers on the clock have fired, and reads all of it.
func (w *world) settle() outcome {
	o := w.catchUp()
	if sink := w.sinks[clockSink]; sink != nil {
		// This outlasts any fault. No input and no Sync comes meanwhile, so the job must wake by itself.
		time.Sleep(5 * time.Second)
		woken := sink.marker
		o = w.catchUp()
		if sink.marker != woken {
			w.fail("time: an idle job slept through a timer, and a Sync took its sink from %v to %v", woken, sink.marker)
		}
	}
	w.reads = append(w.reads, o.reads...)
	return o
}

func (w *world) catchUp() outcome {
	const patience = 3 * time.Minute
	var err error
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		// Reads on a spare worker wait in vain, and those on a zombie may be of an old batch.
		p := lo.SampleBy(w.machines, w.IntN).process
		if p.job == nil || p.finishes != w.finishing || p.machine.cuts > 0 || p.job.Status().State == trident.Waiting {
			continue
		}
		var o outcome
		o, err = w.readAll(p.program, p.job)
		if err == nil && !p.dead && !p.stopping {
			return o
		}
	}
	w.fail("progress: %v after the last fault, the job has not caught up: %v", patience, err)
	return outcome{}
}

// awaitEnd waits until a job has read all input and delivered all output.
func (w *world) awaitEnd(ctx context.Context, job *trident.Job) error {
	if w.finishing {
		select {
		case <-job.Done():
			return job.Wait()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if err := job.Sync(ctx); err != nil {
		return err
	}
	select {
	case <-job.Done():
		return errors.New("it has stopped")
	default:
		return nil
	}
}

func (w *world) readAll(program *program, job *trident.Job) (outcome, error) {
	ctx, cancel := context.WithTimeout(w.life, 15*time.Second)
	defer cancel()
	if err := w.awaitEnd(ctx, job); err != nil {
		return outcome{}, errors.Join(err, job.Status().Err)
	}
	o := outcome{program: program, stats: job.Stats()}
	for _, t := range program.tables {
		r, err := scan(ctx, t)
		if err != nil {
			return o, err
		}
		// A batch that a timer began after the Sync may have reached only some of a cluster's workers.
		if r.txid < o.stats.Txid && w.sinks[clockSink] == nil {
			w.fail("one batch: txid %d has committed, and a read then showed %d", o.stats.Txid, r.txid)
		}
		o.reads = append(o.reads, r)
	}
	err := job.DeadLetters(ctx, func(letter trident.DeadLetter) error {
		o.letters = append(o.letters, letter)
		return nil
	})
	return o, err
}
