package trident

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/state"
	tables "github.com/galestream/gale/trident/internal/table"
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

// view ties a Table to a job's state.
type view struct {
	pins    *pins
	table   *state.Table // nil on a cluster
	gaps    []Gap
	rows    tables.RowDecoder
	readers sync.Map // reflect.Type to *rowReader
}

func (t *Table) attach(pins *pins, gaps []Gap) {
	v := &view{pins: pins, gaps: gaps, rows: t.layout.RowDecoder()}
	if pins.store != nil {
		v.table = pins.store.Table(t.name)
	}
	t.view.Store(v)
}

func (t *Table) get(ctx context.Context, v *view, buffer, key []byte) (value []byte, found bool, txid uint64, err error) {
	if v.table == nil {
		return v.pins.getOnCluster(ctx, t.name, slices.Clone(key)) // a call that is given up may still read it
	}
	return v.table.GetInto(buffer, key)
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

// rowReader reads one row into T. Most callers want only results, and then the key is not decoded again.
type rowReader[T any] struct {
	*batch.Reader[T]
	rows tables.RowDecoder
}

func readerOf[T any](t *Table, v *view) (_ *rowReader[T], err error) {
	if r, ok := v.readers.Load(reflect.TypeFor[T]()); ok {
		return r.(*rowReader[T]), nil
	}
	r := &rowReader[T]{rows: v.rows}
	if r.Reader, err = batch.NewReader[T](t.Schema()); err != nil {
		return nil, err
	}
	if !t.HasWindows() && !t.IsRanking() && lo.Min(r.Columns()) >= len(t.Keys()) {
		keyless := tables.Layout{State: t.layout.State, Results: t.layout.Results}
		r.rows = keyless.RowDecoder()
		if r.Reader, err = batch.NewReader[T](t.results()); err != nil {
			return nil, err
		}
	}
	v.readers.Store(reflect.TypeFor[T](), r)
	return r, nil
}

// lookup is the memory that serves most calls of Get. A call that allocates now and
// then waits for fresh pages or helps the garbage collector, and takes ten times as long.
type lookup struct{ key, value [128]byte }

var lookups = sync.Pool{New: func() any { return new(lookup) }}

// Get reads one key's row into T, a struct of the columns wanted. Give one value
// for each key column, and nil for a null, and then for a table of windows the
// time.Time at which the window starts. With [ErrNotFound], At is still set.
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
	memory := lookups.Get().(*lookup)
	defer lookups.Put(memory)
	encoded, start, err := table.parts(memory.key[:0], key)
	if err != nil {
		return row, at, err
	}
	if !table.HasWindows() {
		value, found, txid, err := table.get(ctx, v, memory.value[:0], encoded)
		if err == nil && found {
			err = tables.ReadRow(&reader.rows, reader.Reader, encoded, value, &row)
		} else if err == nil {
			err = ErrNotFound
		}
		return row, v.at(txid), err
	}
	rows, txid, err := table.find(ctx, v, slices.Clone(encoded), start)
	if err != nil {
		return row, at, err
	}
	if at = v.at(txid); rows == nil {
		return row, at, ErrNotFound
	}
	err = reader.Read(rows, 0, &row)
	return row, at, err
}

// parts takes apart what Get was given.
func (t *Table) parts(buffer []byte, key []any) (encoded []byte, start int64, err error) {
	if t.layout.Ranked {
		return nil, 0, errors.New("a ranking is read whole, with Rows")
	}
	if t.layout.Window != nil {
		at, ok := lo.LastOrEmpty(key).(time.Time)
		if !ok {
			return nil, 0, errors.New("after the key, give the time.Time at which the window starts")
		}
		key, start = key[:len(key)-1], at.UnixNano()
	}
	encoded, err = batch.AppendKey(buffer, t.layout.Keys, key...)
	return encoded, start, err
}

// find returns the row of an encoded key, or nil.
func (t *Table) find(ctx context.Context, v *view, key []byte, start int64) (row *batch.Batch, txid uint64, err error) {
	if t.layout.Window == nil {
		value, found, txid, err := t.get(ctx, v, nil, key)
		if found && err == nil {
			row, err = v.rows.Decode(key, value)
		}
		return row, txid, err
	}
	s, err := v.pins.snapshot(ctx)
	if err != nil {
		return nil, 0, err
	}
	defer s.Release()
	row, err = t.layout.Find(key, start, s.record.Time, func(keys state.Keys) (*batch.Column, error) { return s.GetAll(t.name, keys) })
	return row, s.txid(), err
}

// Rows reads a whole table into structs of the columns wanted. Windows come in
// the order of their starts, and a ranking's rows by rank; keys come in no
// particular order. For a table that may not fit in memory, use [Table.Scan].
func Rows[T any](ctx context.Context, table *Table) ([]T, At, error) {
	reader, err := batch.NewReader[T](table.Schema())
	if err != nil {
		table.blame(&err)
		return nil, At{}, err
	}
	var all []T
	var starts []int64
	at, err := table.Scan(ctx, func(rows *batch.Batch) (err error) {
		if table.layout.Window != nil {
			starts = append(starts, rows.Column(len(table.Keys())).Ints()...)
		}
		all, err = appendRows(all, reader, rows)
		return err
	})
	if err != nil {
		return nil, At{}, err
	}
	if starts == nil {
		return all, at, nil
	}
	order := lo.Range(len(all))
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(cmp.Compare(starts[a], starts[b]), cmp.Compare(a, b)) })
	return lo.Map(order, func(i, _ int) T { return all[i] }), at, nil
}

func appendRows[T any](all []T, reader *batch.Reader[T], rows *batch.Batch) ([]T, error) {
	for i := range rows.Len() {
		all = append(all, *new(T))
		if err := reader.Read(rows, i, &all[len(all)-1]); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// Scan passes all of the table's rows to f, some at a time and in no particular
// order, but for a ranking's rows in one window, which come by rank. They are all
// of one batch, however many commit meanwhile.
func (t *Table) Scan(ctx context.Context, f func(*batch.Batch) error) (_ At, err error) {
	defer t.blame(&err)
	v, err := t.open(ctx)
	if err != nil {
		return At{}, err
	}
	s, err := v.pins.snapshot(ctx)
	if err != nil {
		return At{}, err
	}
	defer s.Release()
	return v.at(s.txid()), t.scan(ctx, s, f)
}

func (t *Table) scan(ctx context.Context, s snapshot, f func(*batch.Batch) error) error {
	return s.scan(t.name, func(keys, values *batch.Column) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return t.layout.Rows(keys, values, s.record.Time, f)
	})
}

func (t *Table) blame(err *error) {
	if *err != nil && *err != ErrNotFound { //nolint:errorlint // only the bare sentinel goes unwrapped, so that == works on it
		*err = fmt.Errorf("reading table %s: %w", t.name, *err)
	}
}
