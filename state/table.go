package state

import (
	"bytes"
	"sync"
	"sync/atomic"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/internal/failpoint"
)

// Table is a map from keys to values. It is safe for concurrent use.
type Table struct {
	store  *Store
	log    string
	shards [Shards]shard

	// recovered is set once the shards have everything that earlier runs committed.
	// Nothing is read from the table or prepared for it before.
	recovered atomic.Bool
	recovery  sync.Mutex
	retiring  sync.Mutex
}

// Table returns the table of that name, which may be any text. A table that was never written is empty.
func (s *Store) Table(name string) *Table {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.byName[name]
	if t == nil {
		t = &Table{store: s, log: tableLog(name)}
		for i := range t.shards {
			t.shards[i].table, t.shards[i].number = t, i
		}
		s.byName[name], s.tables = t, append(s.tables, t)
	}
	return t
}

// Get returns a copy of the key's value as of the head batch, and that batch's txid.
func (t *Table) Get(key []byte) (value []byte, found bool, txid uint64, err error) {
	return t.GetIn(ShardOf(batch.HashKey(key)), key)
}

// GetIn is Get for a key whose shard was chosen with HashIn.
func (t *Table) GetIn(shard int, key []byte) (value []byte, found bool, txid uint64, err error) {
	if err := t.ready(); err != nil {
		return nil, false, 0, err
	}
	sh, tag := &t.shards[shard], tagOf(key)
	value, known, txid := sh.peek(tag, key)
	if !known {
		value, txid, err = sh.read(tag, key)
	}
	return value, value != nil, txid, err
}

// peek answers from memory if it can. A nil value is none.
func (sh *shard) peek(t tag, key []byte) (value []byte, known bool, txid uint64) {
	txid = sh.lock().batch.Txid
	defer sh.unlock()
	r := sh.hot.find(t, key)
	if r != 0 && sh.hot.at(r).present() {
		value = bytes.Clone(sh.hot.at(r).value())
	}
	return value, r != 0 || sh.whole, txid
}

func (sh *shard) read(t tag, key []byte) (value []byte, txid uint64, err error) {
	sh.disk.Lock()
	defer sh.disk.Unlock()
	if err := sh.fill(); err != nil {
		return nil, 0, err
	}
	value, known, txid := sh.peek(t, key)
	if known {
		return value, txid, nil
	}
	// The pages cannot change while disk is held, so they still answer for txid.
	r := sh.table.store.db.Reader()
	defer r.Close()
	data, err := sh.readPage(r, nil, sh.base.Load().pageOf(t))
	if err != nil {
		return nil, 0, err
	}
	eachPair(data, func(k, v []byte, _ bool) {
		if bytes.Equal(k, key) {
			value = bytes.Clone(v)
		}
	})
	return value, txid, nil
}

// ready recovers the table at its first use. After a failure the next use goes on from where this one stopped.
func (t *Table) ready() error {
	if t.store.closed.Load() {
		return ErrClosed
	}
	if t.recovered.Load() {
		return nil
	}
	t.recovery.Lock()
	defer t.recovery.Unlock()
	if t.recovered.Load() {
		return nil
	}
	err := t.recover()
	t.recovered.Store(err == nil)
	return err
}

// recover replays the log into the hot tables. Values are absolute, so it reads no page unless it must fold.
func (t *Table) recover() error {
	s := t.store
	log := s.head.Load().logs[t.log]
	if err := t.openShards(log); err != nil {
		return err
	}
	var buffer []byte
	mark, _ := t.folded()
	for seq := mark + 1; seq <= log.last; seq++ {
		err := s.eachDelta(t.log, seq, func() []byte { return buffer[:0] }, func(_ uint64, delta []byte) error {
			buffer = delta
			if err := failpoint.Hit("state/recover"); err != nil {
				return err
			}
			if !t.replay(seq, delta) {
				return s.corrupt("a delta in entry %d of the log of %s is malformed", seq, t.log)
			}
			return s.relieve()
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *Table) openShards(log span) error {
	r := t.store.db.Reader()
	defer r.Close()
	for i := range t.shards {
		if sh := &t.shards[i]; sh.base.Load() == nil {
			if err := sh.open(r, log); err != nil {
				return err
			}
		}
	}
	return nil
}

// replay applies a stored delta to the shards that lack it, and reports whether it was well formed.
func (t *Table) replay(seq uint64, delta []byte) bool {
	for d := (decoder{rest: delta}); d.more(); {
		number, pairs := d.section()
		if d.failed || !t.shards[number].replay(seq, pairs) {
			return false
		}
	}
	return true
}

func (sh *shard) replay(seq uint64, pairs []byte) bool {
	sh.lock()
	defer sh.unlock()
	if seq <= sh.seq {
		return true
	}
	ok := eachPair(pairs, func(key, value []byte, present bool) {
		flags := uint32(flagDirty)
		if present {
			flags |= flagPresent
		}
		sh.hot.put(tagOf(key), key, value, flags)
	})
	if ok {
		sh.seq = seq
	}
	sh.hot.tidy()
	return ok
}

// folded returns the lowest mark among the shards, and the bytes in their pages.
func (t *Table) folded() (mark uint64, size int64) {
	mark = t.shards[0].base.Load().mark
	for i := range t.shards {
		base := t.shards[i].base.Load()
		mark, size = min(mark, base.mark), size+int64(base.bytes)
	}
	return mark, size
}
