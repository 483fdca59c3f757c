package state

import (
	"math/bits"
	"slices"
)

// draft is a copy of what a fold must write, so that the I/O needs no hold on the hot table.
type draft struct {
	seq    uint64    // the shard's when it was taken
	next   *manifest // starts with the pages that may stay
	effort int64
	// updates has an element for each page of next, or none if nothing changed.
	updates []update
	pairs   []byte // those of the updates, end to end
	// merge says that the updates hold only the dirty pairs, and the rest is in the old pages.
	merge bool
	// image says that every page is rewritten, into one file.
	image bool
}

type update struct {
	rewrite     bool
	count, size int
	pairs       []byte
}

func (sh *shard) draft() *draft {
	h := sh.lock()
	defer sh.unlock()
	old := sh.base.Load()
	next := *old
	d := &draft{seq: sh.seq, next: &next, merge: !sh.whole, effort: int64(256 + 16*len(old.pages))}
	next.mark = sh.seq
	if sh.table.recovered.Load() {
		next.mark = h.logs[sh.table.log].last
	}
	if sh.seq <= old.mark {
		return d
	}
	d.effort += int64(8 * len(sh.hot.index))
	next.generation++
	next.pages = slices.Clone(old.pages)
	if n := 1 << sh.pageBits(); n != len(old.pages) {
		next.pages, next.count, next.bytes = make([]page, n), 0, 0
	}
	d.updates = make([]update, len(next.pages))
	limits, size := sh.table.store.limits, sh.hot.bytes
	if d.merge {
		size = max(size, old.bytes)
	}
	d.collect(&sh.hot, len(next.pages) != len(old.pages), limits.minImage <= size && size <= limits.maxImage)
	return d
}

// pageBits chooses how many pages the shard should have. Changing that
// rewrites them all, so it waits until they are twice or a quarter the right size.
func (sh *shard) pageBits() int {
	old := sh.base.Load()
	count, size, limit := sh.hot.count, sh.hot.bytes, maxPageBits
	if !sh.whole {
		// A page is read again for each one that it splits into.
		count, size, limit = max(count, old.count), max(size, old.bytes), min(limit, old.bits()+3)
	}
	want := min(bits.Len(uint(min(size/sh.table.store.limits.pageSize, count))), limit)
	if want > old.bits()+1 || want < old.bits()-1 {
		return want
	}
	return old.bits()
}

// collect copies the pairs of the pages that must be rewritten. That is all of them if it chooses an image.
func (d *draft) collect(h *hot, resized, mayImage bool) {
	wanted := uint32(flagPresent)
	if d.merge {
		wanted = flagDirty
	}
	for t, e := range h.all() {
		u := &d.updates[d.next.pageOf(t)]
		u.rewrite = u.rewrite || e.dirty()
		if e.word()&wanted != 0 {
			u.count++
			u.size += pairSize(e.keyLen(), e.valueLen())
		}
	}
	// Badger writes a page at least three times, so a new image is the cheaper well before all have left the old one.
	outside := 0
	for i, p := range d.next.pages {
		if d.updates[i].rewrite || p.size > 0 && !d.next.inImage(p) {
			outside++
		}
	}
	d.image = mayImage && (resized || 3*outside >= len(d.updates))
	total := 0
	for i := range d.updates {
		u := &d.updates[i]
		u.rewrite = u.rewrite || resized || d.image
		if u.rewrite {
			total += u.size
		}
	}
	buffer := make([]byte, total)
	d.pairs = buffer
	for i := range d.updates {
		if u := &d.updates[i]; u.rewrite {
			u.pairs, buffer = buffer[:0:u.size], buffer[u.size:]
		}
	}
	for t, e := range h.all() {
		if u := &d.updates[d.next.pageOf(t)]; u.rewrite && e.word()&wanted != 0 {
			u.pairs = appendPair(u.pairs, e.key(), e.value(), e.present())
		}
	}
}

// over returns the page that results from laying the update over the stored pairs in a range of tags.
func (u update) over(stored []byte, tags tagRange) update {
	merged := update{pairs: make([]byte, 0, len(stored)+len(u.pairs))}
	keep := func(key, value []byte) {
		merged.pairs = appendPair(merged.pairs, key, value, true)
		merged.count++
	}
	var changed hot
	changed.reserve(u.count, len(u.pairs)+u.count*(entryHeader+entryAlign))
	eachPair(u.pairs, func(key, value []byte, present bool) {
		changed.add(tagOf(key), key, 0)
		if present {
			keep(key, value)
		}
	})
	eachStored(stored, func(t tag, key, value []byte) {
		if tags.has(t) && changed.find(t, key) == 0 {
			keep(key, value)
		}
	})
	return merged
}
