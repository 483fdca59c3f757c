package trident

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/state"
)

// ErrNotFound is what [Get] returns for a key that the table does not have.
var ErrNotFound = errors.New("no such key")

// At names the committed batch that a read shows.
type At struct {
	// Txid is zero before the job's first commit.
	Txid uint64
	// Gaps lists the batches whose input the table has missed. It is empty for a
	// complete table. See [Table.AllowGaps].
	Gaps []Gap
}

// Gap is a range of txids, with both ends included.
type Gap struct {
	From uint64 `json:"from"`
	To   uint64 `json:"to"`
}

// String returns "batches From to To".
func (g Gap) String() string { return fmt.Sprintf("batches %d to %d", g.From, g.To) }

// view ties a Table to an open store.
type view struct {
	store   *state.Store
	table   *state.Table
	gaps    []Gap
	readers sync.Map // reflect.Type to *batch.Reader
}

func (t *Table) attach(store *state.Store, gaps []Gap) {
	t.view.Store(&view{store: store, table: store.Table(t.name), gaps: gaps})
}

// Gaps returns the batches whose input the table has missed, once its job has started.
func (t *Table) Gaps() []Gap {
	if v := t.view.Load(); v != nil {
		return slices.Clone(v.gaps)
	}
	return nil
}

func (t *Table) open(ctx context.Context) (*view, error) {
	v := t.view.Load()
	if v == nil {
		return nil, errors.New("its job has not started")
	}
	return v, ctx.Err()
}

func (v *view) at(txid uint64) At { return At{Txid: txid, Gaps: slices.Clone(v.gaps)} }

func readerOf[T any](t *Table, v *view) (*batch.Reader[T], error) {
	if r, ok := v.readers.Load(reflect.TypeFor[T]()); ok {
		return r.(*batch.Reader[T]), nil
	}
	r, err := batch.NewReader[T](t.Schema())
	if err == nil {
		v.readers.Store(reflect.TypeFor[T](), r)
	}
	return r, err
}

// Get reads one key's row into T, a struct of the columns wanted. Give one value
// for each key column, and nil for a null. With [ErrNotFound], At is still set.
func Get[T any](ctx context.Context, table *Table, key ...any) (row T, at At, err error) {
	defer table.blame(&err)
	v, err := table.open(ctx)
	if err != nil {
		return row, at, err
	}
	reader, err := readerOf[T](table, v)
	if err != nil {
		return row, at, err
	}
	encoded, err := batch.KeyOf(table.layout.Keys, key...)
	if err != nil {
		return row, at, err
	}
	value, found, txid, err := v.table.Get(encoded)
	if err != nil {
		return row, at, err
	}
	if at = v.at(txid); !found {
		return row, at, ErrNotFound
	}
	rows, err := table.layout.Decode(oneValue(encoded), oneValue(value))
	if err == nil {
		err = reader.Read(rows, 0, &row)
	}
	return row, at, err
}

func oneValue(value []byte) *batch.Column {
	b := batch.NewBuilder(batch.Bytes)
	b.AppendBytes(value)
	return b.Finish()
}

// Rows reads a whole table, in no particular order, into structs of the columns
// wanted. For a table that may not fit in memory, use [Table.Scan].
func Rows[T any](ctx context.Context, table *Table) ([]T, At, error) {
	reader, err := batch.NewReader[T](table.Schema())
	if err != nil {
		table.blame(&err)
		return nil, At{}, err
	}
	var all []T
	at, err := table.Scan(ctx, func(rows *batch.Batch) error {
		for i := range rows.Len() {
			all = append(all, *new(T))
			if err := reader.Read(rows, i, &all[len(all)-1]); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, At{}, err
	}
	return all, at, nil
}

// Scan passes all of the table's rows to f, some at a time and in no particular
// order. They are all of one batch, however many commit meanwhile.
func (t *Table) Scan(ctx context.Context, f func(*batch.Batch) error) (_ At, err error) {
	defer t.blame(&err)
	v, err := t.open(ctx)
	if err != nil {
		return At{}, err
	}
	pin, err := v.store.Pin()
	if err != nil {
		return At{}, err
	}
	defer pin.Release()
	return v.at(pin.Head().Batch.Txid), pin.Scan(t.name, func(keys, values *batch.Column) error {
		rows, err := t.layout.Decode(keys, values)
		if err = errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		return f(rows)
	})
}

func (t *Table) blame(err *error) {
	if *err != nil && *err != ErrNotFound { //nolint:errorlint // only the bare sentinel goes unwrapped, so that == works on it
		*err = fmt.Errorf("reading table %s: %w", t.name, *err)
	}
}
