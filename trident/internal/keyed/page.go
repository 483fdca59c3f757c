package keyed

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/trident/internal/codec"
)

// pageBytes is the size past which a page of a collection is split.
const pageBytes = 2 << 10

// page is one node of a collection's B+ tree.
type page struct {
	// height is zero for a leaf.
	height int64
	// lastID, in the root, is the last that a page was given.
	lastID int64
	// entries is in order of their keys. In an inner page each value is a child's id, and each key
	// is no greater than any below that child. The first child also takes all smaller keys.
	entries []entry
	size    int
	// dirty is set if the batch has changed the page. One with no entries is deleted.
	dirty bool
}

type entry struct{ key, value []byte }

// entryOverhead is the memory of an entry beside its bytes.
const entryOverhead = 48

// usualEntry is a guess at an entry's bytes.
const usualEntry = 16

func (e entry) size() int { return len(e.key) + len(e.value) + 2 }

func childEntry(key []byte, id int64) entry { return entry{key, binary.AppendVarint(nil, id)} }

func (p *page) child(i int) int64 {
	id, _ := binary.Varint(p.entries[i].value)
	return id
}

// search returns where a key is, or belongs.
func (p *page) search(key []byte) (i int, found bool) {
	return slices.BinarySearchFunc(p.entries, key, func(e entry, key []byte) int { return bytes.Compare(e.key, key) })
}

// branch returns the index of the child of an inner page that a key is below.
func (p *page) branch(key []byte) int {
	i, found := slices.BinarySearchFunc(p.entries[1:], key, func(e entry, key []byte) int { return bytes.Compare(e.key, key) })
	if found {
		return i + 1
	}
	return i
}

// replace puts some entries in place of those from i up to j.
func (p *page) replace(i, j int, with ...entry) {
	p.size += lo.SumBy(with, entry.size) - lo.SumBy(p.entries[i:j], entry.size)
	p.entries = slices.Replace(p.entries, i, j, with...)
	p.dirty = true
}

// overfull allows for large entries: a split must leave an inner page two children, or the tree would only grow.
func (p *page) overfull() bool { return p.size > pageBytes && len(p.entries) >= 4 }

// pageEncoder makes the values of many pages in a few large slices.
type pageEncoder struct{ free []byte }

// encode returns nil for a page with no entries.
func (e *pageEncoder) encode(p *page) []byte {
	if len(p.entries) == 0 {
		return nil
	}
	const slab = 16 << 10
	if most := p.size + 4*len(p.entries) + 2*binary.MaxVarintLen64; cap(e.free) < most {
		e.free = make([]byte, 0, max(most, slab))
	}
	value := binary.AppendVarint(binary.AppendVarint(e.free, p.height), p.lastID)
	for _, entry := range p.entries {
		value = codec.AppendBytes(codec.AppendBytes(value, entry.key), entry.value)
	}
	e.free = value[len(value):]
	return value
}

// decode makes an empty leaf of no value. The entries are appended to room, which is empty.
func (p *page) decode(value []byte, room []entry) error {
	if len(value) == 0 {
		return nil
	}
	r := codec.Reader{Rest: value}
	*p = page{height: r.Int(), lastID: r.Int(), entries: room}
	for r.More() {
		e := entry{key: r.Bytes(), value: r.Bytes()}
		p.entries = append(p.entries, e)
		p.size += e.size()
	}
	if len(p.entries) == 0 || p.height < 0 {
		return codec.ErrMalformed
	}
	return r.Err
}
