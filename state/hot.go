package state

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math/bits"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/internal/short"
)

// tag is the low half of a key's hash. Its low bits choose a slot in a hot
// table and its high bits a page, so that keys in page order do not cluster.
type tag uint32

func tagOf(key []byte) tag { return tag(batch.HashKey(key)) }

// ref is an entry's place in an arena, in units of entryAlign. Zero is no entry.
type ref uint32

// entry is an arena from the start of an entry: three 32-bit words (the key's
// length, the value's length, and flags above a work index), the key, the value.
type entry []byte

const (
	entryHeader = 12
	// entryAlign also leaves most values a little room to grow in place.
	entryAlign = 8

	// flagPresent is clear when the key is known to have no value. The value's
	// length is then only the room kept for one.
	flagPresent = 1 << 31
	// flagDirty is set while the pages may differ from the entry, which therefore cannot be evicted.
	flagDirty = 1 << 30
	// flagUsed is set when a key comes again, and cleared by eviction, which spares it once.
	flagUsed = 1 << 29
	// maxWork masks the entry's index among the keys of the Load that last touched it.
	maxWork = flagUsed - 1
)

func (e entry) keyLen() int      { return int(binary.LittleEndian.Uint32(e)) }
func (e entry) valueLen() int    { return int(binary.LittleEndian.Uint32(e[4:])) }
func (e entry) word() uint32     { return binary.LittleEndian.Uint32(e[8:]) }
func (e entry) setWord(w uint32) { binary.LittleEndian.PutUint32(e[8:], w) }
func (e entry) present() bool    { return e.word()&flagPresent != 0 }
func (e entry) dirty() bool      { return e.word()&flagDirty != 0 }
func (e entry) size() int        { return entrySize(e.keyLen(), e.valueLen()) }
func (e entry) key() []byte      { return e[entryHeader:][:e.keyLen()] }

// value means nothing unless the entry is present.
func (e entry) value() []byte { return e[entryHeader+e.keyLen():][:e.valueLen()] }

func entrySize(keyLen, valueLen int) int {
	return (entryHeader + keyLen + valueLen + entryAlign - 1) &^ (entryAlign - 1)
}

// hot is a hash table that holds no pointers, so the garbage collector never
// scans it, and in which a lookup costs two cache misses. The zero value is empty.
type hot struct {
	// index has a tag above a ref in each full slot. It is probed linearly and its length is a power of two.
	index []uint64
	arena []byte
	// layout changes whenever entries move together, which voids their refs.
	layout uint64

	entries int // full slots
	needed  int // the arena bytes of entries that are present or dirty; the rest is garbage
	count   int // present entries
	bytes   int // their size as pairs
}

func (h *hot) memory() int64  { return int64(8*len(h.index) + cap(h.arena)) }
func (h *hot) at(r ref) entry { return h.arena[int(r)*entryAlign:] }

// memoryFor estimates what count pairs of that total size take in a hot table.
func memoryFor(count, size int) int64 { return int64(size + count*(entryHeader+entryAlign+16)) }

func (h *hot) find(t tag, key []byte) ref {
	if len(h.index) == 0 {
		return 0
	}
	mask := len(h.index) - 1
	for i := int(t) & mask; ; i = (i + 1) & mask {
		slot := h.index[i]
		if slot == 0 || tag(slot>>32) == t && bytes.Equal(h.at(ref(slot)).key(), key) {
			return ref(slot)
		}
	}
}

// add inserts a key that is not in the table, with no value but room for one.
func (h *hot) add(t tag, key []byte, room int) ref {
	h.reserve(1, 0)
	r := h.place(key, room)
	h.link(uint64(t)<<32 | uint64(r))
	h.entries++
	return r
}

// put gives a key a value, or none, and the flags given.
func (h *hot) put(t tag, key, value []byte, flags uint32) {
	r := h.find(t, key)
	if r == 0 {
		r = h.add(t, key, len(value))
	}
	h.set(r, value, flags)
}

// set replaces an entry's value and its present and dirty flags. It voids r if the value does not fit.
func (h *hot) set(r ref, value []byte, flags uint32) {
	e := h.at(r)
	word := e.word()&^(flagPresent|flagDirty) | flags
	if e.word()&flags&flagPresent != 0 && e.valueLen() == len(value) {
		copy(e.value(), value)
		e.setWord(word)
		return
	}
	h.tally(e, -1)
	if entrySize(e.keyLen(), len(value)) > e.size() {
		e = h.move(r, len(value))
	}
	binary.LittleEndian.PutUint32(e[4:], uint32(len(value)))
	copy(e.value(), value)
	e.setWord(word)
	h.tally(e, 1)
}

// setAll gives the entries, apart from refs of zero, the values from a row on, and marks them dirty.
func (h *hot) setAll(refs []ref, values *batch.Column, first int) {
	data, offsets := values.Content()
	for at := -2 * prefetchRun; at < len(refs); at += prefetchRun {
		h.prefetchEntries(runAt(refs, at+2*prefetchRun))
		for i, r := range runAt(refs, at) {
			if r == 0 {
				continue
			}
			e, row := h.at(r), first+at+i
			// Most values keep their length, and here that costs no call.
			if n := int(offsets[row+1] - offsets[row]); n > 0 && e.present() && e.valueLen() == n {
				short.Replace(e[entryHeader+e.keyLen():], data[offsets[row]:], n)
				e.setWord(e.word() | flagDirty)
			} else {
				value, flags := valueAt(values, row)
				h.set(r, value, flags|flagDirty)
			}
		}
	}
}

func (h *hot) tally(e entry, sign int) {
	if e.word()&(flagPresent|flagDirty) != 0 {
		h.needed += sign * e.size()
	}
	if e.present() {
		h.count += sign
		h.bytes += sign * pairSize(e.keyLen(), e.valueLen())
	}
}

// move gives an entry's key a new place with more room, and leaves the old one as garbage.
func (h *hot) move(from ref, room int) entry {
	key := h.at(from).key()
	t, to := tagOf(key), h.place(key, room)
	mask := len(h.index) - 1
	i := int(t) & mask
	for ref(h.index[i]) != from {
		i = (i + 1) & mask
	}
	h.index[i] = uint64(t)<<32 | uint64(to)
	return h.at(to)
}

func (h *hot) place(key []byte, room int) ref {
	r, e := h.alloc(entrySize(len(key), room))
	binary.LittleEndian.PutUint32(e, uint32(len(key)))
	binary.LittleEndian.PutUint32(e[4:], uint32(room))
	copy(e[entryHeader:], key)
	return r
}

// alloc returns zeroed bytes at the end of the arena.
func (h *hot) alloc(size int) (ref, entry) {
	h.reserve(0, size)
	start := len(h.arena)
	h.arena = h.arena[:start+size]
	return ref(start / entryAlign), h.arena[start:]
}

func (h *hot) link(slot uint64) {
	mask := len(h.index) - 1
	i := int(slot>>32) & mask
	for h.index[i] != 0 {
		i = (i + 1) & mask
	}
	h.index[i] = slot
}

// reserve makes room for more entries and more arena bytes. Refs stay valid.
func (h *hot) reserve(entries, size int) {
	if 4*(h.entries+entries) > 3*len(h.index) {
		h.growIndex(h.entries + entries)
	}
	if len(h.arena)+size > cap(h.arena) {
		h.growArena(size)
	}
}

func (h *hot) growIndex(entries int) {
	old := h.index
	h.index = make([]uint64, 1<<bits.Len(uint(entries*4/3)))
	for _, slot := range old {
		if slot != 0 {
			h.link(slot)
		}
	}
}

func (h *hot) growArena(size int) {
	used := max(len(h.arena), entryAlign) // no entry has ref zero
	arena := make([]byte, used, max(used+size, used+used/2))
	copy(arena, h.arena)
	h.arena = arena
}

// all yields every entry. The table must not grow meanwhile.
func (h *hot) all() iter.Seq2[tag, entry] {
	return func(yield func(tag, entry) bool) {
		h.prefetchArena()
		for _, slot := range h.index {
			if slot != 0 && !yield(tag(slot>>32), h.at(ref(slot))) {
				return
			}
		}
	}
}

// clean marks every entry as saved in the pages.
func (h *hot) clean() {
	for _, e := range h.all() {
		if e.dirty() && !e.present() {
			h.needed -= e.size()
		}
		e.setWord(e.word() &^ flagDirty)
	}
}

// tidy compacts the table once it is mostly garbage.
func (h *hot) tidy() {
	if len(h.arena) > 2*h.needed+entryAlign {
		h.compact(func(entry) bool { return true })
	}
}

// compact keeps the dirty entries and those present ones that keep accepts, in the least memory.
func (h *hot) compact(keep func(entry) bool) {
	h.prefetchArena()
	kept, size := h.index[:0], 0
	for _, slot := range h.index {
		if slot == 0 {
			continue
		}
		if e := h.at(ref(slot)); e.dirty() || e.present() && keep(e) {
			kept, size = append(kept, slot), size+e.size()
		}
	}
	old := *h
	*h = hot{layout: old.layout + 1}
	h.reserve(len(kept), size)
	for _, slot := range kept {
		e := old.at(ref(slot))
		r, to := h.alloc(e.size())
		copy(to, e)
		h.link(slot>>32<<32 | uint64(r))
		h.tally(e, 1)
	}
	h.entries = len(kept)
}
