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

// GetIn is Table.GetIn as of the pin.
func (p *Pin) GetIn(table string, shard int, key []byte) (value []byte, found bool, err error) {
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
		if value, found = nil, undo.at(r).present(); found {
			value = slices.Clone(undo.at(r).value())
		}
	}
	return value, found, p.check()
}

// GetAll returns the value of each key as of the pin, or a null.
func (p *Pin) GetAll(table string, keys Keys) (*batch.Column, error) {
	values := batch.NewBuilder(batch.Bytes)
	for i, hash := range keys.Hashes {
		switch value, found, err := p.GetIn(table, ShardOf(hash), keys.Keys.Bytes(i)); {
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

// Scan calls fn with every entry of a table, shard by shard, in chunks of about
// 1 MiB. fn runs with no lock held and may keep the columns. Its error ends the scan.
func (p *Pin) Scan(table string, fn func(keys, values *batch.Column) error) error {
	return p.ScanPart(table, 0, 1, fn)
}

// ScanPart is Scan over the shards that Owner gives to a task.
func (p *Pin) ScanPart(table string, task, tasks int, fn func(keys, values *batch.Column) error) error {
	return p.scan(table, 0, func(shard int) bool { return Owner(shard, tasks) == task }, func(_ int, keys, values *batch.Column) error {
		return fn(keys, values)
	})
}

func (p *Pin) scan(table string, from Place, wanted func(shard int) bool, fn func(shard int, keys, values *batch.Column) error) error {
	if err := p.check(); err != nil || p.Size(table) == 0 {
		return err
	}
	t := p.store.Table(table)
	for i := range t.shards {
		if !wanted(i) || placeOf(i, tagLimit-1) < from {
			continue
		}
		// The place in a shard is a tag, which stays valid through folds and evictions.
		for start := uint64(max(from, placeOf(i, 0)) - placeOf(i, 0)); start < tagLimit; {
			if err := t.ready(); err != nil {
				return err
			}
			keys, values, end, err := p.read(&t.shards[i], start)
			if err == nil && keys.Len() > 0 {
				err = fn(i, keys, values)
			}
			if err != nil {
				return err
			}
			start = end
		}
	}
	return nil
}

// read returns a chunk of a shard: the entries whose tags run from start up to end.
func (p *Pin) read(sh *shard, start uint64) (_, _ *batch.Column, end uint64, err error) {
	undo := p.undoOf(sh)
	if undo == nil {
		return nil, nil, 0, errReleased
	}
	sh.disk.Lock()
	defer sh.disk.Unlock()
	tags := sh.chunkFrom(start, undo)
	var stored []byte
	if !sh.whole {
		r := p.store.db.Reader()
		defer r.Close()
		if stored, err = sh.readRange(r, nil, tags); err != nil {
			return nil, nil, 0, err
		}
	}
	sh.lock()
	defer sh.unlock()
	if err := p.check(); err != nil {
		return nil, nil, 0, err
	}
	keys, values := batch.NewBuilder(batch.Bytes), batch.NewBuilder(batch.Bytes)
	emit := func(key, value []byte) {
		keys.AppendBytes(key)
		values.AppendBytes(value)
	}
	for t, e := range undo.all() {
		if tags.has(t) && e.present() {
			emit(e.key(), e.value())
		}
	}
	for t, e := range sh.hot.all() {
		if tags.has(t) && e.present() && undo.find(t, e.key()) == 0 {
			emit(e.key(), e.value())
		}
	}
	eachStored(stored, func(t tag, key, value []byte) {
		if tags.has(t) && undo.find(t, key) == 0 && sh.hot.find(t, key) == 0 {
			emit(key, value)
		}
	})
	return keys.Finish(), values.Finish(), tags.end, nil
}

// chunkFrom returns a range of tags that holds about one chunk. The caller holds disk.
func (sh *shard) chunkFrom(start uint64, undo *hot) tagRange {
	sh.lock()
	defer sh.unlock()
	size := sh.hot.bytes + undo.bytes
	// Each chunk walks the whole index, so a very large hot table takes larger chunks.
	chunk := max(sh.table.store.limits.scanChunk, size/32)
	last := func(size int) uint64 { return min(start+tagLimit/uint64(size/chunk+1), tagLimit-1) }
	if sh.whole {
		return tagRange{start, last(size) + 1}
	}
	// Ending with a page means that none is read twice.
	base := sh.base.Load()
	return tagRange{start, base.tagsOf(base.pageOf(tag(last(size + base.bytes)))).end}
}
