package sqlsink

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
)

// Postgres returns a sink that writes to a table of PostgreSQL 15 or later. A keyed
// stream is upserted, a change stream also deletes, and any other is appended. A missing table is created, and so
// is gale_markers in the same schema. Times are cut to microseconds. Where a key column
// takes different texts for one, as citext and uuid do, the keys are noted in gale_keys,
// and a row that would replace another key's is refused.
//
// The table is named as in SQL: revenue, sales.revenue or "Revenue by Shop". The
// sink borrows one connection at a time from db, which stays the caller's to close.
func Postgres(db *sql.DB, table string, opts ...Option) coordinator.Sink {
	p := &postgres{db: db, table: table, timeout: time.Minute}
	for _, opt := range opts {
		opt(p)
	}
	return p
}

// Option changes how a sink works.
type Option func(*postgres)

// Timeout limits the wait for one statement, which carries about 1 MiB of rows.
// After that the connection is given up and the delivery is tried again. The
// default is a minute, and the range a second to a day.
func Timeout(d time.Duration) Option { return func(p *postgres) { p.timeout = d } }

type postgres struct {
	db      *sql.DB
	table   string
	timeout time.Duration
}

func (p *postgres) Info() coordinator.SinkInfo {
	return coordinator.SinkInfo{Output: "postgres table " + p.table, TakesParts: true, Rewinds: true, Deletes: true}
}

// KeepsOneRowPerKey has the engine send deletes for the ranks that a ranking has lost.
func (*postgres) KeepsOneRowPerKey() {}

func (*postgres) CheckColumns(spec coordinator.SinkSpec) error {
	if spec.Deletes && !spec.Keyed {
		return errors.New("a delete goes by the row's key, and this change stream has none; keep the key's columns, and use Each in place of Map")
	}
	return nil
}

func (p *postgres) Open(ctx context.Context, spec coordinator.SinkSpec) (coordinator.Writer, error) {
	switch {
	case p.db == nil:
		return nil, p.blame(unfit("the *sql.DB is nil"))
	case p.timeout < time.Second || p.timeout > 24*time.Hour:
		return nil, p.blame(unfit("the Timeout is %v; want a second to a day", p.timeout))
	case len(spec.Schema) == 0:
		return nil, p.blame(unfit("the stream has no columns"))
	}
	w := &writer{postgres: p, spec: spec, isDeleted: spec.IsDeleted}
	w.spec.Schema = spec.RowSchema()
	if err := p.transact(ctx, w.prepare); err != nil {
		return nil, p.blame(err)
	}
	return w, nil
}

func (p *postgres) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", p.Info().Output, err)
}

// unfit returns an error that only a change to the table or the program can mend.
func unfit(format string, args ...any) error {
	return coordinator.Permanent(fmt.Errorf(format, args...))
}

// writer holds no connection between calls.
type writer struct {
	*postgres
	// spec has the columns that go to the table. Rows have one more if it Deletes, which isDeleted reads.
	spec      coordinator.SinkSpec
	isDeleted func(rows *batch.Batch, row int) bool
	target    table
	// columns has the place of each of the stream's columns.
	columns []binding
	// loose has the indexes of the key columns that take different texts for one.
	loose  []int
	insert string
}

// prepare finds or creates the tables, and checks that they can hold the stream.
func (w *writer) prepare(tx *transaction) (err error) {
	if w.target, err = findOrCreate(tx, w.table, w.spec); err != nil {
		return err
	}
	if w.columns, err = bind(w.spec, w.target.columns); err != nil {
		return err
	}
	if err := w.checkKey(tx); err != nil {
		return err
	}
	if err := w.prepareSpellings(tx); err != nil {
		return err
	}
	if err := w.checkIdentity(tx); err != nil {
		return err
	}
	// Planning the statement checks the privileges, and fires no trigger.
	w.insert = w.statement()
	if err := w.checkDeletes(tx); err != nil {
		return err
	}
	return tx.exec("EXPLAIN "+w.insert, newChunk(w.columns).arguments()...)
}

func (w *writer) Marker(ctx context.Context) (marker coordinator.Marker, err error) {
	err = w.transact(ctx, func(tx *transaction) (err error) {
		marker, err = w.lockMarker(tx)
		return err
	})
	return marker, w.blame(err)
}

func (w *writer) Write(ctx context.Context, d coordinator.Delivery) error {
	deleted, rows := lo.FilterReject(w.rowsOf(d), func(r row, _ int) bool { return w.isDeleted(r.batch, int(r.at)) })
	attempt := func(sendAll func(*transaction, []binding, []row, chunkWriter) error) error {
		return w.transact(ctx, func(tx *transaction) error {
			if err := w.advanceMarker(tx, d.From, d.To); err != nil {
				return err
			}
			if err := w.target.hold(tx); err != nil {
				return err
			}
			write, err := w.chunkWriter(tx, d.From == coordinator.Marker{})
			if err != nil {
				return err
			}
			if err := sendAll(tx, w.keyColumns(), deleted, w.deleteWriter(tx)); err != nil {
				return err
			}
			return sendAll(tx, w.columns, rows, write)
		})
	}
	err := attempt(send)
	if _, named := errors.AsType[*coordinator.RefusedRow](err); !named && causedByRow(err) {
		err = attempt(sendSearching)
	}
	return w.blame(err)
}

func (*writer) Close() error { return nil }
