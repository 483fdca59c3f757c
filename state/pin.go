package state

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/state/internal/hot"
)

// Pin is a view of every table and journal as of one committed batch. It is
// safe for concurrent use. Until it is released it keeps the old value of each
// key that changes, in memory and outside the budget.
type Pin struct {
	store *Store
	head  *head
	// shards are those whose old values the pin keeps, and which it can therefore read.
	shards Range
	// keepsTrimmed has the journals' entries stay on disk, even if they are trimmed.
	keepsTrimmed bool

	mu sync.Mutex
	// undo has the keys that changed after head. A shard's lock guards its table. It is nil once released.
	undo map[*shard]*hot.Table
	// memory is the bytes that undo takes.
	memory atomic.Int64
}

// Pin pins the head batch. The caller must release it.
func (s *Store) Pin() (*Pin, error) { return s.addPin(&Pin{shards: allShards}) }

// PinJournals is Pin for a reader that needs no table's entries. It takes no memory however long it is held,
// and its journals can be read even while they are trimmed.
func (s *Store) PinJournals() (*Pin, error) { return s.addPin(&Pin{keepsTrimmed: true}) }

func (s *Store) addPin(p *Pin) (*Pin, error) {
	if s.closed.Load() {
		return nil, ErrClosed
	}
	// The head cannot move under mu, so the pin is listed before any later batch is applied.
	s.mu.Lock()
	defer s.mu.Unlock()
	p.store = s
	p.head = s.head.Load()
	p.undo = map[*shard]*hot.Table{}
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

// TableSize returns a table's Size, and about how many bytes its pages and deltas take.
func (p *Pin) TableSize(table string) (live, stored int64) {
	l := p.head.logs[tableLog(table)]
	return l.live, l.paged + l.logged
}

// Tables returns, in order, the names of the tables that have been written to.
func (p *Pin) Tables() []string { return p.head.names(tablePrefix) }

// Journals returns, in order, the names of the journals that have been written to.
func (p *Pin) Journals() []string { return p.head.names(journalPrefix) }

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

// undoOf returns the old values of a shard. The caller holds the shard's lock.
func (p *Pin) undoOf(sh *shard) (*hot.Table, error) {
	if !p.shards.Has(sh.number) {
		return nil, fmt.Errorf("read %v: the pin was taken for the journals alone", sh)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.undo == nil {
		return nil, errReleased
	}
	if p.undo[sh] == nil {
		p.undo[sh] = new(hot.Table)
	}
	return p.undo[sh], nil
}

// pinsBefore returns the pins that need the values which a batch replaces in the shard.
func (sh *shard) pinsBefore(txid uint64) (pins []*Pin) {
	for _, pin := range *sh.table.store.pins.Load() {
		if pin.head.batch.Txid < txid && pin.shards.Has(sh.number) {
			pins = append(pins, pin)
		}
	}
	return pins
}

// preserve keeps the values that are about to be replaced, which eachOld passes to keep. The caller holds the shard's lock.
func (p *Pin) preserve(sh *shard, eachOld func(keep func(key, old []byte, present bool))) {
	undo, err := p.undoOf(sh)
	if err != nil {
		return // the pin has been released
	}
	before := undo.Memory()
	eachOld(func(key, old []byte, present bool) {
		if t := hot.TagOf(key); undo.Find(t, key) == 0 {
			undo.Set(undo.Add(t, key, len(old)), old, hot.PresentIf(present))
		}
	})
	p.memory.Add(undo.Memory() - before)
}

// getIn is Table.GetIn as of the pin.
func (p *Pin) getIn(t *Table, shard int, key []byte) (value []byte, found bool, _ error) {
	// The newest value comes first: if a later batch wrote it, the one it replaced is preserved by now.
	value, found, _, err := t.GetIn(shard, key)
	if err != nil {
		return nil, false, err
	}
	sh := &t.shards[shard]
	sh.lock()
	defer sh.unlock()
	undo, err := p.undoOf(sh)
	if err != nil {
		return nil, false, err
	}
	if tag := hot.TagOf(key); undo.Find(tag, key) != 0 {
		value, found = undo.Value(tag, key)
		value = slices.Clone(value)
	}
	return value, found, nil
}

// GetAll returns the value of each key as of the pin, or a null.
func (p *Pin) GetAll(table string, keys Keys) (*batch.Column, error) {
	t := p.store.Table(table)
	values := batch.NewBuilder(batch.Bytes)
	for i, hash := range keys.Hashes {
		value, found, err := p.getIn(t, ShardOf(hash), keys.Keys.Bytes(i))
		switch {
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
