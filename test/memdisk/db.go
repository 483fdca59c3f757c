package memdisk

import (
	"bytes"
	"strings"

	"github.com/dgraph-io/badger/v4"
	"github.com/google/btree"
)

// Options are Badger's own.
type Options = badger.Options

// IteratorOptions are Badger's own.
type IteratorOptions = badger.IteratorOptions

// These too are Badger's own.
var (
	DefaultOptions = badger.DefaultOptions
	ErrKeyNotFound = badger.ErrKeyNotFound
)

// DB is an open database.
type DB struct {
	*content
	wait func(step string) error
	sync bool
}

// Update applies what fn writes, all at once, and then syncs it if the options say so.
func (db *DB) Update(fn func(*Txn) error) error {
	txn := new(Txn)
	if err := fn(txn); err != nil {
		return err
	}
	return db.write(txn.changes)
}

// DropPrefix deletes the keys that begin with prefix.
func (db *DB) DropPrefix(prefix []byte) error {
	txn := db.NewTransaction(false)
	for it := txn.NewIterator(IteratorOptions{Prefix: prefix}).Seek(prefix); it.Valid(); it.Next() {
		txn.changes = append(txn.changes, pair{key: it.at.key})
	}
	return db.write(txn.changes)
}

// write takes a nil value for a deletion.
func (db *DB) write(changes []pair) error {
	if err := db.wait("write"); err != nil {
		return err
	}
	for _, p := range changes {
		if p.value == nil {
			db.written.Delete(p)
		} else {
			db.written.ReplaceOrInsert(p)
		}
	}
	if !db.sync {
		return nil
	}
	return db.flush()
}

func (db *DB) flush() error {
	err := db.wait("sync")
	if err == nil {
		db.synced = db.written.Clone()
	}
	return err
}

// Close syncs, as Badger's does.
func (db *DB) Close() error { return db.flush() }

// Levels returns none: there are no tables to compact.
func (*DB) Levels() []badger.LevelInfo { return nil }

// Flatten has nothing to compact.
func (*DB) Flatten(int) error { return nil }

// VerifyChecksum has no blocks to check.
func (*DB) VerifyChecksum() error { return nil }

// Txn either reads one instant's pairs, or gathers the changes of an Update.
type Txn struct {
	pairs   *btree.BTreeG[pair]
	changes []pair
}

// NewTransaction returns one for reading.
func (db *DB) NewTransaction(bool) *Txn { return &Txn{pairs: db.written.Clone()} }

// Discard ends a transaction for reading.
func (t *Txn) Discard() { t.pairs = nil }

// Set writes a value.
func (t *Txn) Set(key, value []byte) error {
	t.changes = append(t.changes, pair{string(key), append([]byte{}, value...)})
	return nil
}

// Delete removes a key.
func (t *Txn) Delete(key []byte) error {
	t.changes = append(t.changes, pair{key: string(key)})
	return nil
}

// Get finds a key.
func (t *Txn) Get(key []byte) (Item, error) {
	p, found := t.pairs.Get(pair{key: string(key)})
	if !found {
		return Item{}, ErrKeyNotFound
	}
	return Item(p), nil
}

// Item is a key with its value.
type Item pair

// Key returns a copy of the key.
func (i Item) Key() []byte { return []byte(i.key) }

// KeyCopy is Key.
func (i Item) KeyCopy([]byte) []byte { return i.Key() }

// Value lends the value to fn, and spoils it afterwards.
func (i Item) Value(fn func([]byte) error) error {
	lent := bytes.Clone(i.value)
	defer clear(lent)
	return fn(lent)
}

// Iterator walks the keys that have a prefix, in order.
type Iterator struct {
	pairs  *btree.BTreeG[pair]
	prefix string
	at     *pair
}

// NewIterator returns one that is yet to Seek.
func (t *Txn) NewIterator(o IteratorOptions) *Iterator {
	return &Iterator{pairs: t.pairs, prefix: string(o.Prefix)}
}

// Seek goes to the first key that is not below from.
func (it *Iterator) Seek(from []byte) *Iterator {
	it.at = nil
	it.pairs.AscendGreaterOrEqual(pair{key: max(string(from), it.prefix)}, func(p pair) bool {
		it.at = &p
		return false
	})
	return it
}

// Next goes to the following key.
func (it *Iterator) Next() { it.Seek([]byte(it.at.key + "\x00")) }

// Valid reports whether the iterator is at a key.
func (it *Iterator) Valid() bool { return it.at != nil && strings.HasPrefix(it.at.key, it.prefix) }

// Item returns the pair that it is at.
func (it *Iterator) Item() Item { return Item(*it.at) }

// Close ends the walk.
func (it *Iterator) Close() { it.at = nil }
