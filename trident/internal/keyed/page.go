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

// leafBytes is that size for a leaf with some encoded entries. It is less if they are short, since a leaf is scanned.
func leafBytes(entries []byte) int {
	first, _, _ := cutEntry(entries)
	return min(max(64*first.size(), pageBytes/4), pageBytes)
}

// page is one node of a collection's B+ tree. It is stored as its height, its lastID, and then each entry's key and value.
//
// A leaf stays in that form, and is never changed in place: reading it is a scan, and
// changing it a merge into a new one. So it costs no decoding, and has no pointers for the garbage collector.
type page struct {
	// height is zero for a leaf.
	height int64
	// lastID, in the root, is the last that a page was given. A leaf stores zero, since it is then the only page.
	lastID int64
	// leaf is a leaf's stored value, or empty if it has no entries.
	leaf []byte
	// children is in order of their keys. Each value is a child's id, and each key is no
	// greater than any below that child. The first child also takes all smaller keys.
	children []entry
	// dirty is set if the batch has changed the page. One with no entries is deleted.
	dirty bool
}

// leafHeader is a height and a lastID of zero.
const leafHeader = "\x00\x00"

type entry struct{ key, value []byte }

// entryOverhead is the memory of an entry beside its bytes.
const entryOverhead = 48

func (e entry) size() int { return len(e.key) + len(e.value) + 2 }

func (e entry) appendTo(dst []byte) []byte {
	return codec.AppendBytes(codec.AppendBytes(dst, e.key), e.value)
}

// cutEntry returns the first of some encoded entries, and the rest.
func cutEntry(entries []byte) (first entry, rest []byte, _ error) {
	// Most lengths are one byte, which is then twice the length.
	if len(entries) > 0 && entries[0]&0x81 == 0 {
		if at := 1 + int(entries[0]>>1); at < len(entries) && entries[at]&0x81 == 0 {
			if end := at + 1 + int(entries[at]>>1); end <= len(entries) {
				return entry{entries[1:at:at], entries[at+1 : end : end]}, entries[end:], nil
			}
		}
	}
	r := codec.Reader{Rest: entries}
	first.key = r.Bytes()
	first.value = r.Bytes()
	return first, r.Rest, r.Err
}

// seek returns some encoded entries from the first on whose key is no less than the one given.
func seek(entries, key []byte) ([]byte, error) {
	for len(entries) > 0 {
		first, rest, err := cutEntry(entries)
		if err != nil || bytes.Compare(first.key, key) >= 0 {
			return entries, err
		}
		entries = rest
	}
	return nil, nil
}

// entries returns those of a leaf, encoded.
func (p *page) entries() []byte { return p.leaf[min(len(leafHeader), len(p.leaf)):] }

func (p *page) isEmpty() bool { return len(p.leaf) == 0 && len(p.children) == 0 }

func childEntry(key []byte, id int64) entry { return entry{key, binary.AppendVarint(nil, id)} }

func (p *page) child(i int) int64 {
	id, _ := binary.Varint(p.children[i].value)
	return id
}

// branch returns the index of the child of an inner page that a key is below.
func (p *page) branch(key []byte) int {
	i, found := slices.BinarySearchFunc(p.children[1:], key, func(e entry, key []byte) int { return bytes.Compare(e.key, key) })
	if found {
		return i + 1
	}
	return i
}

// encode returns nil for a page with no entries.
func (p *page) encode() []byte {
	switch {
	case p.isEmpty():
		return nil
	case p.height == 0:
		return p.leaf
	}
	value := make([]byte, 0, lo.SumBy(p.children, entry.size)+2*binary.MaxVarintLen64)
	value = binary.AppendVarint(binary.AppendVarint(value, p.height), p.lastID)
	for _, child := range p.children {
		value = child.appendTo(value)
	}
	return value
}

// decode makes an empty leaf of no value. A leaf's entries are checked as they are read.
func (p *page) decode(value []byte) error {
	if len(value) == 0 || len(value) > len(leafHeader) && string(value[:len(leafHeader)]) == leafHeader {
		p.leaf = value
		return nil
	}
	r := codec.Reader{Rest: value}
	p.height = r.Int()
	p.lastID = r.Int()
	for r.More() {
		p.children = append(p.children, entry{key: r.Bytes(), value: r.Bytes()})
	}
	if len(p.children) == 0 || p.height <= 0 {
		return codec.ErrMalformed
	}
	return r.Err
}

// verifyPage reads all of a stored one.
func verifyPage(value []byte) error {
	var p page
	err := p.decode(value)
	for entries := p.entries(); err == nil && len(entries) > 0; {
		_, entries, err = cutEntry(entries)
	}
	return err
}
