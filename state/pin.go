package state

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/galestream/gale/batch"
)

// Pin is a view of every table and journal as of one committed batch. It is
// safe for concurrent use. Until it is released it keeps the old value of each
// key that changes, in memory and outside the budget.
type Pin struct {
	store *Store
	head  *head
	// journalsOnly is set for an Export's pin, which keeps trimmed entries and no old values.
	journalsOnly bool

	mu sync.Mutex
	// undo has the keys that changed after head. A shard's lock guards its table. It is nil once released.
	undo map[*shard]*hot
	// memory is the bytes that undo takes.
	memory atomic.Int64
}

// Pin pins the head batch. The caller must release it.
func (s *Store) Pin() (*Pin, error) { return s.pin(false) }

func (s *Store) pin(journalsOnly bool) (*Pin, error) {
	if s.closed.Load() {
		return nil, ErrClosed
	}
	// The head cannot move under mu, so the pin is listed before any later batch is applied.
	s.mu.Lock()
	defer s.mu.Unlock()
	p := &Pin{store: s, head: s.head.Load(), journalsOnly: journalsOnly, undo: map[*shard]*hot{}}
	pins := append(slices.Clone(*s.pins.Load()), p)
	s.pins.Store(&pins)
	return p, nil
}

// Head returns the head as it was when the pin was taken.
func (p *Pin) Head() Head { return p.head.public() }

// Memory returns the bytes that the pin's old values take.
func (p *Pin) Memory() int64 { return p.memory.Load() }

// Size returns the bytes of a table's keys and values as of the pin.
func (p *Pin) Size(table string) int64 { return p.head.logs[tableLog(table)].live }

// Release ends the pin. It may be repeated.
func (p *Pin) Release() {
	// This comes first, so that a scan fails before it can miss an old value.
	p.mu.Lock()
	p.undo = nil
	p.mu.Unlock()
	s := p.store
	s.mu.Lock()
	defer s.mu.Unlock()
	pins := slices.DeleteFunc(slices.Clone(*s.pins.Load()), func(other *Pin) bool { return other == p })
	s.pins.Store(&pins)
}

var errReleased = fmt.Errorf("%w to this pin, which has been released", ErrClosed)

func (p *Pin) check() error {
	if p.store.closed.Load() {
		return ErrClosed
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.undo == nil {
		return errReleased
	}
	return nil
}

// undoOf returns nil once the pin is released.
func (p *Pin) undoOf(sh *shard) *hot {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.undo != nil && p.undo[sh] == nil {
		p.undo[sh] = new(hot)
	}
	return p.undo[sh]
}

// preserve keeps the values that a section is about to replace. The caller holds its shard's lock.
func (p *Pin) preserve(sec *section) {
	c, undo := sec.change, p.undoOf(sec.shard)
	if undo == nil {
		return
	}
	p.memory.Add(-undo.memory())
	defer func() { p.memory.Add(undo.memory()) }()
	for i := sec.start; i < sec.end; i++ {
		if c.refs[i] == 0 {
			continue
		}
		key := c.keys.Bytes(i)
		if t := tagOf(key); undo.find(t, key) == 0 {
			value, flags := valueAt(c.old, i)
			undo.set(undo.add(t, key, len(value)), value, flags)
		}
	}
}

// getIn is Table.GetIn as of the pin.
func (p *Pin) getIn(table string, shard int, key []byte) (value []byte, found bool, err error) {
	t := p.store.Table(table)
	// The newest value comes first: if a later batch wrote it, the one it replaced is preserved by now.
	if value, found, _, err = t.GetIn(shard, key); err != nil {
		return nil, false, err
	}
	sh := &t.shards[shard]
	undo := p.undoOf(sh)
	if undo == nil {
		return nil, false, errReleased
	}
	sh.lock()
	defer sh.unlock()
	if r := undo.find(tagOf(key), key); r != 0 {
		value, found = nil, undo.at(r).present()
		if found {
			value = slices.Clone(undo.at(r).value())
		}
	}
	return value, found, p.check()
}

// GetAll returns the value of each key as of the pin, or a null.
func (p *Pin) GetAll(table string, keys Keys) (*batch.Column, error) {
	values := batch.NewBuilder(batch.Bytes)
	for i, hash := range keys.Hashes {
		switch value, found, err := p.getIn(table, ShardOf(hash), keys.Keys.Bytes(i)); {
		case err != nil:
			return nil, err
		case found:
			values.AppendBytes(value)
		default:
			values.AppendNull()
		}
	}
	return values.Finish(), nil
}

// Tables returns, in order, the names of the tables that have been written to.
func (p *Pin) Tables() []string { return p.head.names(tableLog("")) }

// Journals returns, in order, the names of the journals that have been written to.
func (p *Pin) Journals() []string { return p.head.names(journalLog("")) }

// TableSize returns a table's Size, and about how many bytes its pages and deltas take.
func (p *Pin) TableSize(table string) (live, stored int64) {
	l := p.head.logs[tableLog(table)]
	return l.live, l.folded + l.logged
}
