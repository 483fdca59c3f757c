package keyed

import (
	"bytes"
	"slices"
	"sort"

	"github.com/samber/lo"
)

// Revise changes the entries of n sort keys, which ascend, and reads and writes each of their pages once. revised is
// given the value of sort key i, or nil if it has no entry. It returns the new value, which is copied, or nil for no entry.
func (c *Collection) Revise(n int, sortKey func(i int) []byte, revised func(i int, old []byte) []byte) error {
	if err := c.settle(); err != nil {
		return err
	}
	return c.apply(n, &revision{sortKey: sortKey, revised: revised})
}

type revision struct {
	sortKey func(i int) []byte
	revised func(i int, old []byte) []byte
}

func (c *Collection) apply(n int, r *revision) error {
	root := &c.root
	siblings, err := c.revise(root, r, 0, n)
	for len(siblings) > 0 {
		// The root keeps its id, so its entries move down into a new page.
		first := c.newPage(nil, page{height: root.height, leaf: root.leaf, children: root.children})
		root.leaf = nil
		root.children = append([]entry{first}, siblings...)
		root.height++
		siblings = c.splitInner(root)
	}
	if root.isEmpty() {
		root.height = 0
	}
	return err
}

// revise applies the changes from one index up to another below a page. It returns the pages that have been split off after that.
func (c *Collection) revise(p *page, r *revision, from, to int) (siblings []entry, _ error) {
	if p.height == 0 {
		return c.reviseLeaf(p, r, from, to)
	}
	for from < to {
		i, end := p.branch(r.sortKey(from)), to
		if i+1 < len(p.children) {
			end = from + sort.Search(to-from, func(k int) bool { return bytes.Compare(r.sortKey(from+k), p.children[i+1].key) >= 0 })
		}
		child, err := c.below(p, i, true)
		if err != nil {
			return nil, err
		}
		more, err := c.revise(child, r, from, end)
		if err != nil {
			return nil, err
		}
		if child.isEmpty() {
			p.children = slices.Delete(p.children, i, i+1)
		} else {
			p.children = slices.Insert(p.children, i+1, more...)
		}
		p.dirty = p.dirty || child.isEmpty() || len(more) > 0
		from = end
	}
	return c.splitInner(p), nil
}

func (c *Collection) reviseLeaf(p *page, r *revision, from, to int) (siblings []entry, _ error) {
	merged, rest := c.all.merged[:0], p.entries()
	changed := false
	for i := from; i < to; i++ {
		key := r.sortKey(i)
		after, err := seek(rest, key)
		if err != nil {
			return nil, c.all.Wrap(err)
		}
		merged = append(merged, rest[:len(rest)-len(after)]...)
		rest = after
		var old []byte
		if len(rest) > 0 {
			if first, others, _ := cutEntry(rest); bytes.Equal(first.key, key) { // seek has checked it
				old = first.value
				rest = others
			}
		}
		value := r.revised(i, old)
		if value != nil {
			merged = entry{key, value}.appendTo(merged)
		}
		changed = changed || (value == nil) != (old == nil) || !bytes.Equal(value, old)
	}
	merged = append(merged, rest...)
	c.all.merged = merged
	if !changed {
		return nil, nil
	}
	p.dirty = true
	c.all.size += len(merged) - len(p.entries())
	return c.splitLeaf(p, merged)
}

// splitLeaf gives a leaf the first of some encoded entries, and the others to as many new ones as they need.
func (c *Collection) splitLeaf(p *page, entries []byte) (siblings []entry, _ error) {
	limit := leafBytes(entries)
	if len(entries) <= limit {
		p.leaf = c.all.newLeaf(entries)
		return nil, nil
	}
	even := len(entries) / (len(entries)/limit + 1)
	for isFirst := true; len(entries) > 0; isFirst = false {
		rest := entries
		for len(rest) > 0 && len(entries)-len(rest) < even {
			var err error
			_, rest, err = cutEntry(rest)
			if err != nil {
				return nil, c.all.Wrap(err)
			}
		}
		piece := page{leaf: c.all.newLeaf(entries[:len(entries)-len(rest)])}
		entries = rest
		if isFirst {
			p.leaf = piece.leaf
			continue
		}
		first, _, _ := cutEntry(piece.entries())
		siblings = append(siblings, c.newPage(first.key, piece))
	}
	return siblings, nil
}

// splitInner leaves each page at least two children however long their keys are, or the tree would only grow.
func (c *Collection) splitInner(p *page) (siblings []entry) {
	pieces := min(lo.SumBy(p.children, entry.size)/pageBytes+1, len(p.children)/2)
	if pieces < 2 {
		return nil
	}
	all := p.children
	piece := func(i int) []entry { return slices.Clone(all[i*len(all)/pieces : (i+1)*len(all)/pieces]) }
	p.children = piece(0)
	p.dirty = true
	for i := 1; i < pieces; i++ {
		children := piece(i)
		siblings = append(siblings, c.newPage(children[0].key, page{height: p.height, children: children}))
	}
	return siblings
}

// newPage gives a page an id, and returns the entry for its parent.
func (c *Collection) newPage(key []byte, p page) entry {
	c.root.lastID++
	c.root.dirty = true
	p.dirty = true
	c.keep(c.root.lastID, &p)
	return childEntry(key, c.root.lastID)
}
