// Package hot has the hash table in which a shard keeps its recent keys.
//
// The table holds no pointers, so the garbage collector never scans it, and a lookup costs two
// cache misses. Entries lie end to end in an arena. The index is probed linearly, and each full
// slot has a key's tag and its entry's ref. After "gale" and then "wind" were added:
//
//	index   | empty | tag(wind), ref 4 | empty | tag(gale), ref 1 |
//	arena   | unused | header "gale" "12" | header "wind" "7" |
//	ref       0        1                    4
//
// A value that fits its entry's padding is replaced in place. If "gale" gets a longer one, its entry
// is added anew at ref 7 and its slot is changed, which leaves refs 1 to 3 as garbage. Nothing else
// moves, so a batch finds its keys once and later writes their values by ref, with no second lookup.
//
// A key that is deleted keeps its entry, as not Present, for as long as it is Dirty: it must hide the
// value in the pages. Compaction copies the entries that are needed into a new arena. That voids
// every ref, which the holder of one learns from Layout. Eviction is a compaction that keeps fewer.
package hot

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math"
	"math/bits"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/internal/short"
	"github.com/galestream/gale/state/internal/codec"
)

// Table maps keys to entries. The zero value is empty.
type Table struct {
	// index has a tag above a ref in each full slot. Its length is a power of two.
	index  []uint64
	arena  []byte
	layout uint64

	entries int // full slots
	needed  int // the arena bytes of entries that are present or dirty; the rest is garbage
	count   int // present entries
	bytes   int // their size as pairs
}

// Memory returns the bytes that the table takes.
func (h *Table) Memory() int64 { return int64(8*len(h.index) + cap(h.arena)) }

// MemoryFor estimates what count pairs of that total size take in a table.
func MemoryFor(count, size int) int64 {
	return int64(size + largePadding(count, size) + count*(entryHeader+entryAlign+16))
}

// largePadding returns the most that count pairs of that total size are padded for being large.
func largePadding(count, size int) int {
	if size <= count*largeEntry {
		return 0
	}
	return size / 16
}

// Count returns the number of present entries.
func (h *Table) Count() int { return h.count }

// Bytes returns the size of the present entries as pairs.
func (h *Table) Bytes() int { return h.bytes }

// Slots returns the length of the index, which is what a walk over All costs.
func (h *Table) Slots() int { return len(h.index) }

// Used returns the number of entries and the length of the arena, garbage included.
func (h *Table) Used() (entries, size int) { return h.entries, len(h.arena) }

// Layout changes whenever entries move together, which voids their refs.
func (h *Table) Layout() uint64 { return h.layout }

// At returns an entry, which is valid until the table grows.
func (h *Table) At(r Ref) Entry { return h.arena[int(r)*entryAlign:] }

// Find returns zero if the key has no entry.
func (h *Table) Find(t Tag, key []byte) Ref {
	if len(h.index) == 0 {
		return 0
	}
	mask := len(h.index) - 1
	for i := int(t) & mask; ; i = (i + 1) & mask {
		slot := h.index[i]
		if slot == 0 || Tag(slot>>32) == t && bytes.Equal(h.At(Ref(slot)).Key(), key) {
			return Ref(slot)
		}
	}
}

// Value returns a key's value, which is valid until the table changes, and whether it has one.
func (h *Table) Value(t Tag, key []byte) (value []byte, present bool) {
	r := h.Find(t, key)
	if r == 0 || !h.At(r).Is(Present) {
		return nil, false
	}
	return h.At(r).Value(), true
}

// AppendValues appends the entries' values to a column of bytes, with a null for each that has none.
// It stops short and returns false if their bytes, which it takes from room, would leave that negative.
func (h *Table) AppendValues(to *batch.Builder, refs []Ref, room *int) bool {
	var buffer [64]batch.Span
	spans := buffer[:0]
	for _, r := range refs {
		e := h.At(r)
		present := e.Is(Present)
		if present {
			*room -= e.ValueLen()
		}
		if *room < 0 {
			return false
		}
		start := int(r)*entryAlign + entryHeader + e.KeyLen()
		// A span cannot reach far into a huge arena.
		spanned := present && start+e.ValueLen() <= math.MaxInt32
		if len(spans) == len(buffer) || !spanned && len(spans) > 0 {
			to.AppendSpans(h.arena, spans)
			spans = spans[:0]
		}
		switch {
		case spanned:
			spans = append(spans, batch.Span{Start: int32(start), Len: int32(e.ValueLen())})
		case present:
			to.AppendBytes(e.Value())
		default:
			to.AppendNull()
		}
	}
	to.AppendSpans(h.arena, spans)
	return true
}

// Add inserts a key that is not in the table, with no value but room for one.
func (h *Table) Add(t Tag, key []byte, room int) Ref {
	h.Reserve(1, 0)
	r := h.place(key, room)
	h.link(uint64(t)<<32 | uint64(r))
	h.entries++
	return r
}

// Put gives a key a value, or none, and the flags given.
func (h *Table) Put(t Tag, key, value []byte, flags Flags) {
	r := h.Find(t, key)
	if r == 0 {
		r = h.Add(t, key, len(value))
	}
	h.Set(r, value, flags)
}

// Set replaces an entry's value and its Present and Dirty flags. It voids r if the value does not fit.
func (h *Table) Set(r Ref, value []byte, flags Flags) {
	e := h.At(r)
	word := e.word()&^(Present|Dirty) | flags
	if e.Is(flags&Present) && e.ValueLen() == len(value) {
		copy(e.Value(), value)
		e.setWord(word)
		return
	}
	h.tally(e, -1)
	if entrySize(e.KeyLen(), len(value)) > e.size() {
		e = h.move(r, len(value))
	}
	binary.LittleEndian.PutUint32(e[4:], uint32(len(value)))
	copy(e.Value(), value)
	e.setWord(word)
	h.tally(e, 1)
}

// SetAll gives the entries, apart from refs of zero, the values from a row on, and marks them dirty.
func (h *Table) SetAll(refs []Ref, values *batch.Column, first int) {
	data, offsets := values.Content()
	for at := -2 * PrefetchRun; at < len(refs); at += PrefetchRun {
		h.prefetchEntries(RunAt(refs, at+2*PrefetchRun))
		for i, r := range RunAt(refs, at) {
			if r == 0 {
				continue
			}
			e := h.At(r)
			row := first + at + i
			n := int(offsets[row+1] - offsets[row])
			// Most values keep their length, and here that costs no call.
			if n > 0 && e.Is(Present) && e.ValueLen() == n {
				short.Replace(e[entryHeader+e.KeyLen():], data[offsets[row]:], n)
				e.setWord(e.word() | Dirty)
			} else {
				h.Set(r, data[offsets[row]:][:n], PresentIf(!values.IsNull(row))|Dirty)
			}
		}
	}
}

func (h *Table) tally(e Entry, sign int) {
	if e.Is(Present | Dirty) {
		h.needed += sign * e.size()
	}
	if e.Is(Present) {
		h.count += sign
		h.bytes += sign * codec.PairSize(e.KeyLen(), e.ValueLen())
	}
}

// move gives an entry's key a new place with more room, and leaves the old one as garbage.
func (h *Table) move(from Ref, room int) Entry {
	key := h.At(from).Key()
	t := TagOf(key)
	to := h.place(key, room)
	mask := len(h.index) - 1
	i := int(t) & mask
	for Ref(h.index[i]) != from {
		i = (i + 1) & mask
	}
	h.index[i] = uint64(t)<<32 | uint64(to)
	return h.At(to)
}

func (h *Table) place(key []byte, room int) Ref {
	r, e := h.alloc(entrySize(len(key), room))
	binary.LittleEndian.PutUint32(e, uint32(len(key)))
	binary.LittleEndian.PutUint32(e[4:], uint32(room))
	copy(e[entryHeader:], key)
	return r
}

// alloc returns zeroed bytes at the end of the arena.
func (h *Table) alloc(size int) (Ref, Entry) {
	h.Reserve(0, size)
	start := len(h.arena)
	h.arena = h.arena[:start+size]
	return Ref(start / entryAlign), h.arena[start:]
}

func (h *Table) link(slot uint64) {
	mask := len(h.index) - 1
	i := int(slot>>32) & mask
	for h.index[i] != 0 {
		i = (i + 1) & mask
	}
	h.index[i] = slot
}

// Reserve makes room for more entries and more arena bytes. Refs stay valid.
func (h *Table) Reserve(entries, size int) {
	if 4*(h.entries+entries) > 3*len(h.index) {
		h.growIndex(h.entries + entries)
	}
	if len(h.arena)+size > cap(h.arena) {
		h.growArena(size)
	}
}

// ReservePairs makes room for about count more pairs of that total size.
func (h *Table) ReservePairs(count, size int) {
	h.Reserve(count, size+largePadding(count, size)+count*(entryHeader+entryAlign/2))
}

func (h *Table) growIndex(entries int) {
	old := h.index
	h.index = make([]uint64, 1<<bits.Len(uint(entries*4/3)))
	for _, slot := range old {
		if slot != 0 {
			h.link(slot)
		}
	}
}

func (h *Table) growArena(size int) {
	used := max(len(h.arena), entryAlign) // no entry has ref zero
	arena := make([]byte, used, max(used+size, used+used/2))
	copy(arena, h.arena)
	h.arena = arena
}

// All yields every entry. The table must not grow meanwhile.
func (h *Table) All() iter.Seq2[Tag, Entry] {
	return func(yield func(Tag, Entry) bool) {
		h.prefetchArena()
		for _, slot := range h.index {
			if slot != 0 && !yield(Tag(slot>>32), h.At(Ref(slot))) {
				return
			}
		}
	}
}

// Clear removes every entry, and keeps the memory.
func (h *Table) Clear() {
	clear(h.index)
	clear(h.arena)
	*h = Table{index: h.index, arena: h.arena[:min(len(h.arena), entryAlign)], layout: h.layout + 1}
}

// MarkClean marks every entry as saved in the pages.
func (h *Table) MarkClean() {
	for _, e := range h.All() {
		if e.Is(Dirty) && !e.Is(Present) {
			h.needed -= e.size()
		}
		e.setWord(e.word() &^ Dirty)
	}
}

// CompactIfSparse compacts the table once it is mostly garbage.
func (h *Table) CompactIfSparse() {
	if len(h.arena) > 2*h.needed+entryAlign {
		h.compact(func(Entry) bool { return true })
	}
}

// EvictAll frees every entry that is not dirty.
func (h *Table) EvictAll() { h.compact(func(Entry) bool { return false }) }

// EvictHalf frees at least half of the bytes that are not dirty. Within that it spares the keys
// that have come again since the last time, as the clock algorithm does.
func (h *Table) EvictHalf() {
	quota := h.needed / 2
	h.compact(func(e Entry) bool {
		if !e.Is(Reused) || e.size() > quota {
			return false
		}
		quota -= e.size()
		e.setWord(e.word() &^ Reused)
		return true
	})
}

// compact keeps the dirty entries and those present ones that keep accepts, in the least memory.
func (h *Table) compact(keep func(Entry) bool) {
	h.prefetchArena()
	kept := h.index[:0]
	size := 0
	for _, slot := range h.index {
		if slot == 0 {
			continue
		}
		e := h.At(Ref(slot))
		if e.Is(Dirty) || e.Is(Present) && keep(e) {
			kept = append(kept, slot)
			size += e.size()
		}
	}
	old := *h
	*h = Table{layout: old.layout + 1}
	h.Reserve(len(kept), size)
	for _, slot := range kept {
		e := old.At(Ref(slot))
		r, to := h.alloc(e.size())
		copy(to, e)
		h.link(slot>>32<<32 | uint64(r))
		h.tally(e, 1)
	}
	h.entries = len(kept)
}
