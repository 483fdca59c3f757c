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

// settle makes the collection ready to be read.
func (c *Collection) settle() error {
	if c.all.changing == c {
		return c.all.applyChanges()
	}
	return c.load()
}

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
		err = c.all.Wrap(p.decode(value))
	}
	if err == nil && (p.height != parent.height-1 || p.isEmpty()) {
		err = c.all.Wrap(codec.ErrMalformed)
	}
	return p, err
}

// Empty reports whether the collection has no entries.
func (c *Collection) Empty() (bool, error) {
	err := c.settle()
	return err == nil && c.root.isEmpty(), err
}

// Ascend calls f for each entry from a sort key on, for as long as f returns true. f must not change the collection.
func (c *Collection) Ascend(from []byte, f func(sortKey, value []byte) bool) error {
	err := c.settle()
	if err == nil {
		_, err = c.ascend(&c.root, from, f)
	}
	return err
}

// cachedBytes is the size of the pages in memory past which a leaf that is only passed through is not kept.
const cachedBytes = 8 << 20

func (c *Collection) ascend(p *page, from []byte, f func(sortKey, value []byte) bool) (more bool, _ error) {
	if p.height == 0 {
		entries, err := seek(p.entries(), from)
		for err == nil && len(entries) > 0 {
			var e entry
			e, entries, err = cutEntry(entries)
			if err == nil && !f(e.key, e.value) {
				return false, nil
			}
		}
		return err == nil, c.all.Wrap(err)
	}
	for i := p.branch(from); i < len(p.children); i++ {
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

// Put adds an entry, or replaces the one with the same sort key. Puts and deletes wait until the collection is read or
// another is changed, and are then applied together. So take one collection after another, and read before changing.
func (c *Collection) Put(sortKey, value []byte) error {
	if value == nil {
		value = []byte{}
	}
	return c.all.change(c, entry{sortKey, value})
}

// Delete removes an entry, if it is there.
func (c *Collection) Delete(sortKey []byte) error { return c.all.change(c, entry{key: sortKey}) }

// Clear removes every entry. It reads no leaf.
func (c *Collection) Clear() error {
	if err := c.settle(); err != nil || c.root.isEmpty() {
		return err
	}
	err := c.clearBelow(&c.root)
	c.root = page{lastID: c.root.lastID, dirty: true}
	return err
}

func (c *Collection) clearBelow(p *page) error {
	for i := range p.children {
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
