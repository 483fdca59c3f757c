package keyed

import (
	"github.com/galestream/gale/trident/internal/codec"
	"github.com/galestream/gale/trident/internal/table"
)

// Collection is the entries under one key, in the order of their sort keys. It is a single value while it is
// small, and a B+ tree of pages once it is large, so that an update costs about a page whatever its size:
//
//	key, 0   [a: 1 | m: 2]       the root
//	key, 1   [a b f]             leaves
//	key, 2   [m p]
//
// Pages that lose entries are not merged, only deleted when empty. That suits entries which come and
// go in order, as those that go by time do.
//
// What is put in it must stay as it is until the end of the batch, and what it returns is valid until then.
type Collection struct {
	all     *Collections
	shard   int
	rootKey []byte
	// root is empty until it is loaded.
	root   page
	loaded bool
	// pages has the others that are in memory, by their ids.
	pages map[int64]*page
}

// Key returns the key whose collection it is.
func (c *Collection) Key() []byte {
	key, _ := table.CutSuffix(c.rootKey)
	return key
}

// Shard returns that of the key.
func (c *Collection) Shard() int { return c.shard }

func (c *Collection) pageKey(id int64) []byte { return table.WithSuffix(nil, c.Key(), id) }

func (c *Collection) load() error {
	if c.loaded {
		return nil
	}
	value, err := c.all.values.Get(c.shard, c.rootKey)
	if err != nil {
		return err
	}
	c.loaded = true
	return c.all.decode(&c.root, value)
}

func (c *Collection) keep(id int64, p *page) {
	if c.pages == nil {
		c.pages = map[int64]*page{}
	}
	c.pages[id] = p
}

// below returns a child of an inner page. One that has to be read stays in memory only if keep is set.
func (c *Collection) below(parent *page, i int, keep bool) (*page, error) {
	id := parent.child(i)
	if p := c.pages[id]; p != nil {
		return p, nil
	}
	value, err := c.all.values.Get(c.shard, c.pageKey(id))
	if err != nil {
		return nil, err
	}
	p := new(page)
	if keep {
		c.keep(id, p)
		err = c.all.decode(p, value)
	} else {
		err = c.all.Wrap(p.decode(value, make([]entry, 0, len(value)/usualEntry)))
	}
	if err == nil && (p.height != parent.height-1 || len(p.entries) == 0) {
		err = c.all.Wrap(codec.ErrMalformed)
	}
	return p, err
}

// Empty reports whether the collection has no entries.
func (c *Collection) Empty() (bool, error) {
	err := c.load()
	return err == nil && len(c.root.entries) == 0, err
}

// Get returns the value of the entry with a sort key, and whether there is one.
func (c *Collection) Get(sortKey []byte) (value []byte, found bool, _ error) {
	err := c.load()
	p := &c.root
	for err == nil && p.height > 0 {
		p, err = c.below(p, p.branch(sortKey), true)
	}
	if err != nil {
		return nil, false, err
	}
	i, found := p.search(sortKey)
	if !found {
		return nil, false, nil
	}
	return p.entries[i].value, true, nil
}

// Ascend calls f for each entry from a sort key on, for as long as f returns true. f must not change the collection.
func (c *Collection) Ascend(from []byte, f func(sortKey, value []byte) bool) error {
	err := c.load()
	if err == nil {
		_, err = c.ascend(&c.root, from, f)
	}
	return err
}

// cachedBytes is the size of the pages in memory past which a leaf that is only passed through is not kept.
const cachedBytes = 8 << 20

func (c *Collection) ascend(p *page, from []byte, f func(sortKey, value []byte) bool) (more bool, _ error) {
	if p.height == 0 {
		first, _ := p.search(from)
		for _, e := range p.entries[first:] {
			if !f(e.key, e.value) {
				return false, nil
			}
		}
		return true, nil
	}
	for i := p.branch(from); i < len(p.entries); i++ {
		child, err := c.below(p, i, p.height > 1 || c.all.size < cachedBytes)
		if err != nil {
			return false, err
		}
		more, err := c.ascend(child, from, f)
		if !more || err != nil {
			return false, err
		}
	}
	return true, nil
}

// Put adds an entry, or replaces the one with the same sort key.
func (c *Collection) Put(sortKey, value []byte) error {
	c.all.size += entryOverhead
	return c.update(sortKey, []entry{{sortKey, value}})
}

// Delete removes an entry, if it is there.
func (c *Collection) Delete(sortKey []byte) error { return c.update(sortKey, nil) }

// Clear removes every entry. It reads no leaf.
func (c *Collection) Clear() error {
	if err := c.load(); err != nil || len(c.root.entries) == 0 {
		return err
	}
	err := c.clearBelow(&c.root)
	c.root = page{lastID: c.root.lastID, dirty: true}
	return err
}

func (c *Collection) clearBelow(p *page) error {
	for i := 0; p.height > 0 && i < len(p.entries); i++ {
		if p.height > 1 {
			child, err := c.below(p, i, true)
			if err != nil {
				return err
			}
			if err := c.clearBelow(child); err != nil {
				return err
			}
		}
		c.keep(p.child(i), &page{dirty: true})
	}
	return nil
}

// update puts one entry, or none, in place of that with a sort key.
func (c *Collection) update(sortKey []byte, with []entry) error {
	if err := c.load(); err != nil {
		return err
	}
	root := &c.root
	if err := c.updateIn(root, sortKey, with); err != nil {
		return err
	}
	switch {
	case root.overfull():
		// The root keeps its id, so its entries move down into a new page, which is then split.
		id, child := c.newPage(root.height, root.entries)
		root.replace(0, len(root.entries), childEntry(nil, id))
		root.height++
		c.split(root, 0, child)
	case len(root.entries) == 0:
		root.height = 0
	}
	return nil
}

func (c *Collection) updateIn(p *page, sortKey []byte, with []entry) error {
	if p.height == 0 {
		i, found := p.search(sortKey)
		if found {
			p.replace(i, i+1, with...)
		} else if len(with) > 0 {
			p.replace(i, i, with...)
		}
		return nil
	}
	i := p.branch(sortKey)
	child, err := c.below(p, i, true)
	if err != nil {
		return err
	}
	if err := c.updateIn(child, sortKey, with); err != nil {
		return err
	}
	switch {
	case child.overfull():
		c.split(p, i, child)
	case len(child.entries) == 0:
		p.replace(i, i+1)
	}
	return nil
}

// split moves the second half of a parent's child i into a new page.
func (c *Collection) split(parent *page, i int, child *page) {
	half := len(child.entries) / 2
	id, sibling := c.newPage(child.height, child.entries[half:])
	child.replace(half, len(child.entries))
	parent.replace(i+1, i+1, childEntry(sibling.entries[0].key, id))
}

func (c *Collection) newPage(height int64, entries []entry) (int64, *page) {
	c.root.lastID++
	c.root.dirty = true
	p := &page{height: height}
	p.replace(0, 0, entries...)
	c.keep(c.root.lastID, p)
	return c.root.lastID, p
}
