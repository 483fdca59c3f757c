package keyed

import (
	"github.com/samber/lo"

	"github.com/galestream/gale/trident/internal/codec"
	"github.com/galestream/gale/trident/internal/table"
	"github.com/galestream/gale/trident/internal/task"
)

// Collections is one task's collections, for one attempt. Each key has one: entries in the order of
// their sort keys. It is a single value while it is small, and a B+ tree of pages once it is
// large, so that an update costs about a page whatever its size:
//
//	key, 0   [a: 1 | m: 2]       the root
//	key, 1   [a b f]             leaves
//	key, 2   [m p]
//
// Pages that lose entries are not merged, only deleted when empty. That suits entries which come and
// go in order, as those that go by time do.
//
// A batch sees its own changes. The pages that it reads stay in memory until its end.
type Collections struct {
	values *Values
	pages  map[pageKey]*page
}

type pageKey struct {
	shard int
	key   string
	id    int64
}

func (k pageKey) stored() []byte { return table.AppendSuffix([]byte(k.key), k.id) }

// NewCollections returns the collections in a table, as last committed.
func NewCollections(values *Values) *Collections {
	return &Collections{values: values, pages: map[pageKey]*page{}}
}

// Wrap is as in Values.
func (c *Collections) Wrap(err error) error { return c.values.Wrap(err) }

// Of returns a key's collection, which is empty until something is put in it.
func (c *Collections) Of(shard int, key []byte) Collection {
	return Collection{c, pageKey{shard: shard, key: string(key)}}
}

// Unused reports whether no key of this worker had a collection at the last commit.
func (c *Collections) Unused() (bool, error) {
	size, err := c.values.Size()
	return size == 0, err
}

// Save stages the batch's changes, and returns the bytes of the pages that it had in memory.
func (c *Collections) Save(w *task.Work) (size int, _ error) {
	var writes Writes
	for key, p := range c.pages {
		size += p.size + len(p.entries)*entryOverhead
		if p.dirty {
			writes.Put(key.shard, key.stored(), p.encode())
		}
	}
	if len(c.pages) > 0 {
		c.pages = map[pageKey]*page{}
	}
	return size, writes.apply(w, c.values)
}

// Collection is the entries under one key. What is put in it must stay as it is until the end of
// the batch, and what it returns is valid until then.
type Collection struct {
	all  *Collections
	root pageKey
}

func (c Collection) page(id int64) (*page, error) {
	key := c.root
	key.id = id
	if p := c.all.pages[key]; p != nil {
		return p, nil
	}
	value, err := c.all.values.Get(key.shard, key.stored())
	if err != nil {
		return nil, err
	}
	p, err := decodePage(value)
	if err != nil {
		return nil, c.all.Wrap(err)
	}
	c.all.pages[key] = p
	return p, nil
}

// below returns a child of an inner page.
func (c Collection) below(parent *page, i int) (*page, error) {
	p, err := c.page(parent.child(i))
	if err == nil && (p.height != parent.height-1 || len(p.entries) == 0) {
		err = c.all.Wrap(codec.ErrMalformed)
	}
	return p, err
}

// Empty reports whether the collection has no entries.
func (c Collection) Empty() (bool, error) {
	root, err := c.page(0)
	return err == nil && len(root.entries) == 0, err
}

// Ascend calls f for each entry from a sort key on, for as long as f returns true. f must not change the collection.
func (c Collection) Ascend(from []byte, f func(sortKey, value []byte) bool) error {
	root, err := c.page(0)
	if err == nil {
		_, err = c.ascend(root, from, f)
	}
	return err
}

func (c Collection) ascend(p *page, from []byte, f func(sortKey, value []byte) bool) (more bool, _ error) {
	if p.height == 0 {
		first, _ := p.search(from)
		return lo.EveryBy(p.entries[first:], func(e entry) bool { return f(e.key, e.value) }), nil
	}
	for i := p.branch(from); i < len(p.entries); i++ {
		child, err := c.below(p, i)
		if err != nil {
			return false, err
		}
		if more, err := c.ascend(child, from, f); !more || err != nil {
			return false, err
		}
	}
	return true, nil
}

// Put adds an entry, or replaces the one with the same sort key.
func (c Collection) Put(sortKey, value []byte) error {
	return c.update(sortKey, []entry{{sortKey, value}})
}

// Delete removes an entry, if it is there.
func (c Collection) Delete(sortKey []byte) error { return c.update(sortKey, nil) }

// update puts one entry, or none, in place of that with a sort key.
func (c Collection) update(sortKey []byte, with []entry) error {
	root, err := c.page(0)
	if err != nil {
		return err
	}
	if err := c.updateIn(root, root, sortKey, with); err != nil {
		return err
	}
	switch {
	case root.overfull():
		// The root keeps its id, so its entries move down into a new page, which is then split.
		id, child := c.newPage(root, root.height, root.entries)
		root.replace(0, len(root.entries), childEntry(nil, id))
		root.height++
		c.split(root, root, 0, child)
	case len(root.entries) == 0:
		root.height = 0
	}
	return nil
}

func (c Collection) updateIn(root, p *page, sortKey []byte, with []entry) error {
	if p.height == 0 {
		if i, found := p.search(sortKey); found {
			p.replace(i, i+1, with...)
		} else if len(with) > 0 {
			p.replace(i, i, with...)
		}
		return nil
	}
	i := p.branch(sortKey)
	child, err := c.below(p, i)
	if err != nil {
		return err
	}
	if err := c.updateIn(root, child, sortKey, with); err != nil {
		return err
	}
	switch {
	case child.overfull():
		c.split(root, p, i, child)
	case len(child.entries) == 0:
		p.replace(i, i+1)
	}
	return nil
}

// split moves the second half of a parent's child i into a new page.
func (c Collection) split(root, parent *page, i int, child *page) {
	half := len(child.entries) / 2
	id, sibling := c.newPage(root, child.height, child.entries[half:])
	child.replace(half, len(child.entries))
	parent.replace(i+1, i+1, childEntry(sibling.entries[0].key, id))
}

func (c Collection) newPage(root *page, height int64, entries []entry) (int64, *page) {
	root.lastID++
	root.dirty = true
	p := &page{height: height}
	p.replace(0, 0, entries...)
	key := c.root
	key.id = root.lastID
	c.all.pages[key] = p
	return key.id, p
}
