package replica

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/state"
)

type lookup struct {
	Table string
	Key   []byte
}

type found struct {
	Value []byte
	Found bool
	Txid  uint64
}

const getService Service[lookup, found] = "state/get"

// Get is [state.Table.Get] on the worker that has the key. One key needs no pin.
func (s *Session) Get(ctx context.Context, table string, key []byte) (value []byte, ok bool, txid uint64, err error) {
	var f found
	if worker := state.Owner(state.ShardOf(batch.HashKey(key)), s.workers); worker == s.self {
		f, err = s.get(ctx, worker, lookup{table, key})
	} else {
		f, err = getService.Ask(ctx, s, worker, lookup{table, key})
	}
	return f.Value, f.Found, f.Txid, s.readError(ctx, err)
}

func (s *Session) get(_ context.Context, _ int, l lookup) (f found, err error) {
	f.Value, f.Found, f.Txid, err = s.Store.Table(l.Table).Get(l.Key)
	return f, err
}

// readService answers a reading with its pieces.
const readService = "state/read"

type readKind int

const (
	getAll readKind = iota
	scanPart
	scanFrom
	journal
	journalBackward
)

// reading is one worker's part of a read under a pin.
type reading struct {
	Kind readKind
	Txid uint64
	Name string

	Keys        [][]byte
	Hashes      []uint64
	Task, Tasks int
	From        state.Place
}

// piece is some of a read's answer: entries and perhaps their place, or a journal's entry and its txid.
type piece struct {
	number       uint64
	keys, values *batch.Column
	data         []byte
}

// paced reports whether the reader is likely to stop early, so that each piece waits to be asked for.
func (r reading) paced() bool { return r.Kind == scanFrom || r.Kind == journalBackward }

func (r reading) run(pin *state.Pin, f func(piece) error) error {
	entry := func(txid uint64, data []byte) error { return f(piece{number: txid, data: data}) }
	switch r.Kind {
	case getAll:
		keys := batch.NewBuilder(batch.Bytes)
		for _, key := range r.Keys {
			keys.AppendBytes(key)
		}
		values, err := pin.GetAll(r.Name, state.Keys{Keys: keys.Finish(), Hashes: r.Hashes})
		if err != nil {
			return err
		}
		return f(piece{values: values})
	case scanPart:
		return pin.ScanPart(r.Name, r.Task, r.Tasks, func(keys, values *batch.Column) error { return f(piece{keys: keys, values: values}) })
	case scanFrom:
		return pin.ScanFrom(r.Name, r.From, func(at state.Place, keys, values *batch.Column) error {
			return f(piece{number: uint64(at), keys: keys, values: values})
		})
	case journal:
		return pin.Journal(r.Name, entry)
	default:
		return pin.JournalBackward(r.Name, entry)
	}
}

var entrySchema = batch.Schema{{Name: "value", Type: batch.Bytes}, {Name: "key", Type: batch.Bytes}}

func (p piece) encode() ([]byte, error) {
	message := binary.BigEndian.AppendUint64(nil, p.number)
	if p.values == nil {
		return append(message, p.data...), nil
	}
	columns := lo.Compact([]*batch.Column{p.values, p.keys})
	return batch.AppendFrame(message, batch.New(entrySchema[:len(columns)], columns, p.values.Len()))
}

func (r reading) decode(message []byte) (p piece, _ error) {
	if len(message) < 8 {
		return p, errors.New("a worker's answer is cut short")
	}
	p.number = binary.BigEndian.Uint64(message)
	p.data = message[8:]
	if r.Kind >= journal {
		return p, nil
	}
	rows, _, err := batch.ReadFrame(p.data)
	if err != nil {
		return p, err
	}
	schema := entrySchema
	if r.Kind == getAll {
		schema = entrySchema[:1]
	}
	if !slices.Equal(rows.Schema(), schema) {
		return p, fmt.Errorf("a worker's answer has the columns %v", rows.Schema())
	}
	p.values = rows.Column(0)
	p.keys = lo.NthOrEmpty(rows.Columns(), 1)
	return p, nil
}

func (s *Session) serveRead(ctx context.Context, _ int, link core.Link) error {
	var r reading
	if err := receive(link, &r); err != nil {
		return err
	}
	want := wanted{Txid: r.Txid, Exact: true}
	if failpoint.Without("pin") {
		want = wanted{}
	}
	one, err := s.holds.take(ctx, s.Store, want)
	if one == nil {
		return lo.CoalesceOrEmpty(err, ErrGone)
	}
	defer s.holds.release(one)
	return r.run(one.Pin, func(p piece) error {
		message, err := p.encode()
		if err == nil {
			err = link.Send(message)
		}
		if err == nil && r.paced() {
			_, err = link.Recv()
		}
		return err
	})
}

// read runs a reading on each of some workers in turn. An error of f comes back as it is.
func (p *Pin) read(workers []int, r reading, f func(piece) error) error {
	var own error
	noted := func(piece piece) error {
		own = f(piece)
		return own
	}
	r.Txid = p.own.txid
	for _, worker := range workers {
		var err error
		if worker == p.session.self {
			err = r.run(p.own.Pin, noted)
		} else {
			err = p.readFrom(worker, r, noted)
		}
		switch {
		case own != nil:
			return own
		case err != nil && p.ctx.Err() != nil && p.session.ctx.Err() == nil:
			return ErrGone
		case err != nil:
			return p.session.readError(context.Background(), err)
		}
	}
	return nil
}

func (p *Pin) readFrom(worker int, r reading, f func(piece) error) error {
	ctx, cancel := context.WithCancel(p.ctx)
	defer cancel()
	link, err := p.session.dial(ctx, worker, readService, r)
	for err == nil {
		var message []byte
		var next piece
		if message, err = link.Recv(); err == io.EOF { //nolint:errorlint // only the bare value is the handler's end
			return nil
		} else if err == nil {
			next, err = r.decode(message)
		}
		if err == nil {
			err = f(next)
		}
		if err == nil && r.paced() {
			err = link.Send([]byte{1})
		}
	}
	return fmt.Errorf("worker %d: %w", worker, err)
}

// GetAll returns the value of each key, or a null.
func (p *Pin) GetAll(table string, keys state.Keys) (*batch.Column, error) {
	byWorker := lo.GroupBy(lo.Range(len(keys.Hashes)), func(i int) int { return state.Owner(state.ShardOf(keys.Hashes[i]), p.session.workers) })
	values := []*batch.Column{batch.BytesColumn(nil)}
	// order has, for each key, its row among all workers' answers.
	order := make([]int32, len(keys.Hashes))
	var next int32
	for worker, rows := range byWorker {
		r := reading{Kind: getAll, Name: table}
		for _, i := range rows {
			r.Keys = append(r.Keys, keys.Keys.Bytes(i))
			r.Hashes = append(r.Hashes, keys.Hashes[i])
			order[i] = next
			next++
		}
		err := p.read([]int{worker}, r, func(piece piece) error {
			values = append(values, piece.values)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return batch.Concat(values).Gather(order), nil
}

// ScanPart passes to f the entries in the shards that [state.Owner] gives to a task.
func (p *Pin) ScanPart(table string, task, tasks int, f func(keys, values *batch.Column) error) error {
	workers := p.having(table, sources(state.Share{Worker: task, Workers: tasks}, p.session.workers))
	return p.read(workers, reading{Kind: scanPart, Name: table, Task: task, Tasks: tasks}, func(p piece) error { return f(p.keys, p.values) })
}

// ScanFrom is [state.Pin.ScanFrom]. Workers have their shards in order, so places do not depend on them.
func (p *Pin) ScanFrom(table string, from state.Place, f func(at state.Place, keys, values *batch.Column) error) error {
	workers := p.having(table, lo.Range(p.session.workers)[state.Owner(from.Shard(), p.session.workers):])
	return p.read(workers, reading{Kind: scanFrom, Name: table, From: from}, func(p piece) error { return f(state.Place(p.number), p.keys, p.values) })
}

func (p *Pin) having(table string, workers []int) []int {
	return lo.Filter(workers, func(worker, _ int) bool { return p.claims[worker].Sizes[table] > 0 })
}

// Journal passes a journal's entries to f, oldest first.
func (p *Pin) Journal(name string, f func(txid uint64, data []byte) error) error {
	return p.read([]int{0}, reading{Kind: journal, Name: name}, func(p piece) error { return f(p.number, p.data) })
}

// JournalBackward is Journal with the newest first.
func (p *Pin) JournalBackward(name string, f func(txid uint64, data []byte) error) error {
	return p.read([]int{0}, reading{Kind: journalBackward, Name: name}, func(p piece) error { return f(p.number, p.data) })
}
