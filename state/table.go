package state

import (
	"bytes"
	"sync"
	"sync/atomic"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/state/internal/codec"
	"github.com/galestream/gale/state/internal/hot"
	"github.com/galestream/gale/state/internal/page"
)

// Table is a map from keys to values. It is safe for concurrent use.
type Table struct {
	store  *Store
	log    string
	shards [Shards]shard

	// recovered is set once the shards have everything that earlier runs committed.
	// Nothing is read from the table or staged for it before.
	recovered atomic.Bool
	recovery  sync.Mutex
	// withOrphans lists the shards in which recovery found orphan pages, until a part flushes them. recovery guards it.
	withOrphans []*shard
	truncating  sync.Mutex

	// valueSize is that of the part that staged last. A part that has no estimate of its own starts from it.
	valueSize atomic.Int64
	// summary caches what flushed returns, which every task asks for in every batch.
	summary struct {
		mu    sync.Mutex
		valid bool
		seq   uint64
		bytes int64
	}
}

// Table returns the table of that name, which may be any text. A table that was never written is empty.
func (s *Store) Table(name string) *Table {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.byName[name]; t != nil {
		return t
	}
	t := &Table{store: s, log: tableLog(name)}
	for i := range t.shards {
		t.shards[i].table = t
		t.shards[i].number = i
	}
	s.byName[name] = t
	s.tables = append(s.tables, t)
	return t
}

func (s *Store) allTables() []*Table {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tables
}

// flushed returns the log entry that every shard is flushed up to, and the bytes in their pages.
func (t *Table) flushed() (seq uint64, bytes int64) {
	sum := &t.summary
	sum.mu.Lock()
	defer sum.mu.Unlock()
	if !sum.valid {
		sum.valid = true
		sum.seq = t.shards[0].manifest.Load().Seq
		sum.bytes = 0
		for i := range t.shards {
			m := t.shards[i].manifest.Load()
			sum.seq = min(sum.seq, m.Seq)
			sum.bytes += int64(m.Bytes)
		}
	}
	return sum.seq, sum.bytes
}

func (sh *shard) setManifest(m *page.Manifest) {
	sum := &sh.table.summary
	sum.mu.Lock()
	defer sum.mu.Unlock()
	sh.manifest.Store(m)
	sum.valid = false
}

// Get returns a copy of the key's value as of the head batch, and that batch's txid.
func (t *Table) Get(key []byte) (value []byte, found bool, txid uint64, err error) {
	return t.GetInto(nil, key)
}

// GetIn is Get for a key whose shard was chosen with HashIn.
func (t *Table) GetIn(shard int, key []byte) (value []byte, found bool, txid uint64, err error) {
	return t.shards[shard].get(nil, hot.TagOf(key), key)
}

// GetInto is Get, and uses the memory of buffer for the value where it can.
func (t *Table) GetInto(buffer, key []byte) (value []byte, found bool, txid uint64, err error) {
	hash := batch.HashKey(key)
	return t.shards[ShardOf(hash)].get(buffer, hot.Tag(hash), key)
}

// whereabouts says where the answer to a lookup is.
type whereabouts int

const (
	answered whereabouts = iota
	inPages
	// inSpill means that a spilled change has yet to be applied to the shard.
	inSpill
)

func (sh *shard) get(buffer []byte, tag hot.Tag, key []byte) (value []byte, found bool, txid uint64, err error) {
	if err := sh.table.ready(); err != nil {
		return nil, false, 0, err
	}
	value, txid, where := sh.getHot(buffer, tag, key)
	for where != answered && err == nil {
		err = sh.applySpilled()
		if err == nil {
			value, txid, where, err = sh.getStored(tag, key)
		}
	}
	return value, value != nil, txid, err
}

// getHot answers from memory if it can. A nil value is none.
func (sh *shard) getHot(buffer []byte, tag hot.Tag, key []byte) (value []byte, txid uint64, _ whereabouts) {
	h := sh.lock()
	defer sh.unlock()
	if sh.unappliedSpill(h) != nil {
		return nil, 0, inSpill
	}
	r := sh.hot.Find(tag, key)
	if r == 0 && !sh.resident {
		return nil, h.batch.Txid, inPages
	}
	if r != 0 && sh.hot.At(r).Is(hot.Present) {
		value = append(buffer[:0], sh.hot.At(r).Value()...)
		if value == nil {
			value = []byte{}
		}
	}
	return value, h.batch.Txid, answered
}

// getStored is getHot that also looks in the pages.
func (sh *shard) getStored(tag hot.Tag, key []byte) (value []byte, txid uint64, _ whereabouts, _ error) {
	sh.disk.Lock()
	defer sh.disk.Unlock()
	if err := sh.preload(); err != nil {
		return nil, 0, inPages, err
	}
	value, txid, where := sh.getHot(nil, tag, key)
	if where != inPages {
		return value, txid, where, nil
	}
	// The pages cannot change while disk is held, so they still answer for txid.
	r := sh.table.store.db.Reader()
	defer r.Close()
	data, err := sh.readPage(r, nil, sh.manifest.Load().PageOf(tag))
	if err != nil {
		return nil, 0, inPages, err
	}
	codec.EachPair(data, func(k, v []byte, _ bool) {
		if bytes.Equal(k, key) {
			value = bytes.Clone(v)
		}
	})
	return value, txid, answered, nil
}
