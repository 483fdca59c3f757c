package state

import (
	"bytes"
	"sync"
	"sync/atomic"

	"github.com/galestream/gale/batch"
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
	// stranded lists the shards that recovery found untidy, until a part folds them. recovery guards it.
	stranded []*shard
	retiring sync.Mutex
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
	return t.GetInto(nil, key)
}

// GetIn is Get for a key whose shard was chosen with HashIn.
func (t *Table) GetIn(shard int, key []byte) (value []byte, found bool, txid uint64, err error) {
	return t.get(nil, &t.shards[shard], tagOf(key), key)
}

// GetInto is Get, and uses the memory of buffer for the value where it can.
func (t *Table) GetInto(buffer, key []byte) (value []byte, found bool, txid uint64, err error) {
	hash := batch.HashKey(key)
	return t.get(buffer, &t.shards[ShardOf(hash)], tag(hash), key)
}

func (t *Table) get(buffer []byte, sh *shard, tag tag, key []byte) (value []byte, found bool, txid uint64, err error) {
	if err := t.ready(); err != nil {
		return nil, false, 0, err
	}
	value, known, txid := sh.peek(buffer, tag, key)
	if !known {
		value, txid, err = sh.read(tag, key)
	}
	return value, value != nil, txid, err
}

// peek answers from memory if it can. A nil value is none.
func (sh *shard) peek(buffer []byte, t tag, key []byte) (value []byte, known bool, txid uint64) {
	txid = sh.lock().batch.Txid
	defer sh.unlock()
	r := sh.hot.find(t, key)
	if r != 0 && sh.hot.at(r).present() {
		value = append(buffer[:0], sh.hot.at(r).value()...)
		if value == nil {
			value = []byte{}
		}
	}
	return value, r != 0 || sh.whole, txid
}

func (sh *shard) read(t tag, key []byte) (value []byte, txid uint64, err error) {
	sh.disk.Lock()
	defer sh.disk.Unlock()
	if err := sh.fill(); err != nil {
		return nil, 0, err
	}
	value, known, txid := sh.peek(nil, t, key)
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

// folded returns the lowest mark among the shards, and the bytes in their pages.
func (t *Table) folded() (mark uint64, size int64) {
	mark = t.shards[0].base.Load().mark
	for i := range t.shards {
		base := t.shards[i].base.Load()
		mark, size = min(mark, base.mark), size+int64(base.bytes)
	}
	return mark, size
}
