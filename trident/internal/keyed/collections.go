package keyed

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/keyindex"
	"github.com/galestream/gale/trident/internal/table"
	"github.com/galestream/gale/trident/internal/task"
)

// Collections is one task's collections, for one attempt. Each key has one: see [Collection].
// A batch sees its own changes. The pages that it changes stay in memory until Save.
type Collections struct {
	values *Values
	// byKey has those that Of returned, and open all that are in memory.
	byKey map[collectionKey]*Collection
	open  []*Collection
	// size is about the bytes of their pages.
	size int

	// changes has the puts and deletes that wait for the collection changing. A nil value deletes.
	changing *Collection
	changes  []change
	// index and merged are scratch, and free is room for new leaves.
	index        keyindex.Index
	merged, free []byte
}

// change is a put or a delete, and its number among those that wait.
type change struct {
	entry
	number int
}

type collectionKey struct {
	shard int
	key   string
}

// NewCollections returns the collections in a table, as last committed.
func NewCollections(values *Values) *Collections {
	return &Collections{values: values, byKey: map[collectionKey]*Collection{}}
}

// Wrap is as in Values.
func (c *Collections) Wrap(err error) error { return c.values.Wrap(err) }

// Of returns a key's collection, which is empty until something is put in it. It serves until the next Save.
func (c *Collections) Of(shard int, key []byte) *Collection {
	found := c.byKey[collectionKey{shard, string(key)}]
	if found == nil {
		found = &Collection{all: c, shard: shard, rootKey: table.WithSuffix(nil, key, 0)}
		c.byKey[collectionKey{shard, string(key)}] = found
		c.open = append(c.open, found)
	}
	return found
}

// OfAll is Of for all the keys that will be used before the next Save, and is far quicker. It returns
// the distinct keys' collections and, for each row of each list, the index of its key's.
func (c *Collections) OfAll(w *task.Work, lists ...state.Keys) ([]Collection, [][]uint32, error) {
	groups := make([][]uint32, len(lists))
	for i, list := range lists {
		groups[i] = c.index.AssignHashed(list)
	}
	keys, hashes := c.index.Take()
	roots := NewKeyList(len(hashes), keys.Size()+table.SuffixSize*len(hashes))
	var rootKey []byte
	for g, hash := range hashes {
		rootKey = table.WithSuffix(rootKey[:0], keys.Bytes(g), 0)
		roots.Add(state.ShardOf(hash), rootKey)
	}
	touched, err := c.values.Load(w, roots.Finish())
	if err != nil {
		return nil, nil, err
	}
	// The store has put them in order of shard.
	placeOf := touched.Groups[0]
	found := make([]Collection, len(hashes))
	for g, hash := range hashes {
		found[placeOf[g]].shard = state.ShardOf(hash)
	}
	for _, list := range groups {
		for row, g := range list {
			list[row] = placeOf[g]
		}
	}
	for g := range found {
		own := &found[g]
		own.all = c
		own.rootKey = touched.Keys.Bytes(g)
		own.loaded = true
		if err := c.decode(&own.root, touched.Values.Bytes(g)); err != nil {
			return nil, nil, err
		}
		c.open = append(c.open, own)
	}
	return found, groups, nil
}

// decode reads a page that will be kept.
func (c *Collections) decode(p *page, value []byte) error {
	err := p.decode(value)
	c.size += len(value) + len(p.children)*entryOverhead
	return c.Wrap(err)
}

// newLeaf returns the stored value of some encoded entries. It makes many in one allocation.
func (c *Collections) newLeaf(entries []byte) []byte {
	if len(entries) == 0 {
		return nil
	}
	const slab = 16 << 10
	if size := len(leafHeader) + len(entries); cap(c.free) < size {
		c.free = make([]byte, 0, max(size, slab))
	}
	leaf := append(append(c.free, leafHeader...), entries...)
	c.free = leaf[len(leaf):]
	return slices.Clip(leaf)
}

func (c *Collections) change(of *Collection, e entry) error {
	if c.changing != of {
		if err := c.applyChanges(); err != nil {
			return err
		}
		c.changing = of
	}
	c.changes = append(c.changes, change{e, len(c.changes)})
	return nil
}

func (c *Collections) applyChanges() error {
	of, changes := c.changing, c.changes
	if of == nil {
		return nil
	}
	c.changing = nil
	c.changes = changes[:0]
	if err := of.load(); err != nil {
		return err
	}
	changes = lastOfEach(changes)
	return of.apply(len(changes), &revision{
		sortKey: func(i int) []byte { return changes[i].key },
		revised: func(i int, _ []byte) []byte { return changes[i].value },
	})
}

// lastOfEach sorts some changes, and keeps the last for each key.
func lastOfEach(changes []change) []change {
	ascending := 1
	for ascending < len(changes) && bytes.Compare(changes[ascending-1].key, changes[ascending].key) < 0 {
		ascending++
	}
	if ascending == len(changes) {
		return changes
	}
	slices.SortFunc(changes, func(a, b change) int { return cmp.Or(bytes.Compare(a.key, b.key), b.number-a.number) })
	return slices.CompactFunc(changes, func(a, b change) bool { return bytes.Equal(a.key, b.key) })
}

// Unused reports whether no key of this worker had a collection at the last commit.
func (c *Collections) Unused() (bool, error) {
	size, err := c.values.Size()
	return size == 0, err
}

// Save stages the changes so far, and returns the bytes of the pages that were in memory. A batch may then go on in other shards.
func (c *Collections) Save(w *task.Work) (size int, _ error) {
	if err := c.applyChanges(); err != nil {
		return 0, err
	}
	writes := NewWrites(len(c.open), 0)
	for _, own := range c.open {
		if own.root.dirty {
			writes.Put(own.shard, own.rootKey, own.root.encode())
		}
		for id, p := range own.pages {
			if p.dirty {
				writes.Put(own.shard, own.pageKey(id), p.encode())
			}
		}
	}
	size = c.size
	if len(c.open) > 0 {
		*c = Collections{values: c.values, byKey: map[collectionKey]*Collection{}, index: c.index}
	}
	return size, writes.apply(w, c.values)
}
