package spool

import (
	"bytes"
	"errors"
	"math"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/internal/limits"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/task"
)

// Bounds has sizes in bytes of rows. A single row may pass any of them.
type Bounds struct {
	Frame int
	// Memory is the most that is held of one batch.
	Memory int
}

const (
	framesInMemory = 8
	// maxFrame keeps a frame fit for a later run of the job that has less memory.
	maxFrame = 4 << 20
)

// BoundsOf returns the bounds that follow from a task's share of the budget.
func BoundsOf(t *task.Task) Bounds {
	if limits.FrameBytes > 0 {
		return Bounds{Frame: limits.FrameBytes, Memory: framesInMemory * limits.FrameBytes}
	}
	memory := t.Share().Bytes
	return Bounds{Frame: min(memory/framesInMemory, maxFrame), Memory: memory}
}

// Spooler is one task's spools, one for each batch in flight.
type Spooler struct {
	Store  *state.Store
	Schema batch.Schema
	Bounds Bounds
	// Emit takes a batch's frames, in order. Unless it Forgets them, it may keep them.
	Emit    func(w *task.Work, frame *batch.Batch) error
	Forgets bool

	spools map[uint64]*spool // by txid
}

// Add takes a part. Either all parts of a batch have an Order, or none has.
func (s *Spooler) Add(w *task.Work, p task.Part) error {
	if p.Len() == 0 {
		return nil
	}
	if s.spools == nil {
		s.spools = map[uint64]*spool{}
	}
	txid := w.ID.Txid
	if s.spools[txid] == nil {
		emit := func(frame *batch.Batch) error { return s.Emit(w, frame) }
		s.spools[txid] = newSpool(s.Store, s.Schema, s.Bounds, w.Account, emit)
		s.spools[txid].out.forgets = s.Forgets
	}
	return s.spools[txid].add(p)
}

// Finish emits what is left of a batch.
func (s *Spooler) Finish(w *task.Work) error {
	own := s.spools[w.ID.Txid]
	if own == nil {
		return nil
	}
	delete(s.spools, w.ID.Txid)
	defer own.close()
	return own.finish()
}

// Reset drops the batches that are not finished, with their files.
func (s *Spooler) Reset() {
	for _, own := range s.spools {
		own.close()
	}
	clear(s.spools)
}

// spool takes one batch.
type spool struct {
	schema batch.Schema
	bounds Bounds
	// account is as task.Work.Account.
	account func(bytes int) bool
	out     framer
	spilled runs

	held      task.Parts
	heldBytes int
	// crowded is set if the worker's budget was full when the last part came.
	crowded bool
	rows    int64
}

func newSpool(store *state.Store, schema batch.Schema, bounds Bounds, account func(int) bool, emit func(*batch.Batch) error) *spool {
	return &spool{
		schema:  schema,
		bounds:  bounds,
		account: account,
		out:     framer{schema: schema, limit: bounds.Frame, emit: emit},
		spilled: runs{store: store, schema: schema, memory: bounds.Memory},
	}
}

// partOverhead stands for a part's headers, which outweigh the values of a part with few rows.
const partOverhead = 512

// A row's number within its batch is an int32.
var errTooManyRows = coordinator.Permanent(errors.New("one batch makes over two billion rows for one output; lower Config.BatchRows"))

func (s *spool) add(p task.Part) error {
	s.rows += int64(p.Len())
	if s.rows > math.MaxInt32 {
		return errTooManyRows
	}
	limit := s.bounds.Memory
	if p.Order == nil || s.crowded {
		limit = s.bounds.Frame
	}
	p = task.Part{Place: p.Place, Rows: p.Rows, Order: p.Order, Owned: p.Owned && s.out.forgets}
	size := p.Size() + rowOverhead*p.Len() + partOverhead
	if len(s.held) > 0 && s.heldBytes+size > limit {
		if err := s.makeRoom(); err != nil {
			return err
		}
	}
	s.held = append(s.held, p)
	s.heldBytes += size
	s.crowded = !s.account(size)
	return nil
}

func (s *spool) makeRoom() error {
	if s.held[0].Order == nil {
		return s.emitHeld()
	}
	return s.spillHeld()
}

func (s *spool) emitHeld() error {
	defer s.release()
	if err := s.emit(inOrder(s.held, s.schema)); err != nil {
		return err
	}
	return s.out.flush()
}

func (s *spool) spillHeld() error {
	defer s.release()
	if err := failpoint.Hit("sink/spill"); err != nil {
		return err
	}
	return s.spilled.add(inOrder(s.held, s.schema))
}

func (s *spool) release() {
	s.account(-s.heldBytes)
	s.held.Recycle()
	s.held = nil
	s.heldBytes = 0
}

func (s *spool) emit(parts task.Parts) error {
	for _, p := range parts {
		if err := s.out.add(p.Rows); err != nil {
			return err
		}
	}
	return nil
}

func (s *spool) finish() error {
	if len(s.spilled.list) == 0 {
		return s.emitHeld()
	}
	if err := s.spillHeld(); err != nil {
		return err
	}
	// The merge cannot do with less, so it goes ahead even if the budget is full.
	s.account(s.bounds.Memory)
	defer s.account(-s.bounds.Memory)
	if err := s.spilled.merge(s.emit); err != nil {
		return err
	}
	return s.out.flush()
}

func (s *spool) close() { s.spilled.close() }

// inOrder sorts parts, and copies them only if their rows must be interleaved.
func inOrder(parts task.Parts, schema batch.Schema) task.Parts {
	parts.SortByPlace()
	if parts[0].Order == nil || ascends(parts) {
		return parts
	}
	return task.Parts{parts.Merge(schema)}
}

func ascends(parts task.Parts) bool {
	var last []byte
	for _, p := range parts {
		for row := range p.Len() {
			order := p.Order.Bytes(row)
			if bytes.Compare(order, last) < 0 {
				return false
			}
			last = order
		}
	}
	return true
}
