package state

import (
	"math/bits"
	"slices"

	"github.com/galestream/gale/state/internal/codec"
	"github.com/galestream/gale/state/internal/hot"
)

// flushPlan is a copy of what a flush must write, so that the I/O needs no hold on the hot table.
type flushPlan struct {
	seq    uint64    // the shard's when it was taken
	next   *manifest // starts with the pages that may stay
	effort int64
	// updates has an element for each page of next, or none if nothing changed.
	updates []pageUpdate
	// merge says that the updates hold only the dirty pairs, and the rest is in the old pages.
	merge bool
	// image says that every page is rewritten, into one file.
	image bool
}

type pageUpdate struct {
	rewrite     bool
	count, size int
	pairs       []byte
}

func (sh *shard) planFlush() *flushPlan {
	h := sh.lock()
	defer sh.unlock()
	old := sh.manifest.Load()
	next := *old
	next.seq = sh.completeUpTo(h)
	plan := &flushPlan{seq: sh.seq, next: &next, merge: !sh.resident, effort: int64(256 + 16*len(old.pages))}
	if sh.seq <= old.seq {
		return plan
	}
	plan.effort += int64(8 * sh.hot.Slots())
	next.generation++
	pages := 1 << sh.pageBits()
	resized := pages != len(old.pages)
	if resized {
		next.pages = make([]page, pages)
		next.count = 0
		next.bytes = 0
	} else {
		next.pages = slices.Clone(old.pages)
	}
	size := sh.hot.Bytes()
	if plan.merge {
		size = max(size, old.bytes)
	}
	tuning := &sh.table.store.tuning
	plan.measure(&sh.hot)
	plan.image = tuning.minImage <= size && size <= tuning.maxImage && (resized || plan.imagePays())
	plan.collect(&sh.hot, resized || plan.image)
	return plan
}

// completeUpTo returns the last log entry of which the hot table and the pages lack nothing. The caller holds the lock.
func (sh *shard) completeUpTo(h *head) uint64 {
	if !sh.table.recovered.Load() {
		return sh.seq
	}
	if sec := sh.unappliedSpill(h); sec != nil {
		return sec.change.seq - 1
	}
	return h.logs[sh.table.log].last
}

// pageBits chooses how many pages the shard should have. Changing that
// rewrites them all, so it waits until they are twice or a quarter the right size.
func (sh *shard) pageBits() int {
	old := sh.manifest.Load()
	count := sh.hot.Count()
	size := sh.hot.Bytes()
	limit := maxPageBits
	if !sh.resident {
		count = max(count, old.count)
		size = max(size, old.bytes)
		// A page is read again for each one that it splits into.
		limit = min(limit, old.bits()+3)
	}
	want := min(bits.Len(uint(min(size/sh.table.store.tuning.pageSize, count))), limit)
	if want > old.bits()+1 || want < old.bits()-1 {
		return want
	}
	return old.bits()
}

// wanted returns the flag of the entries that a rewritten page is made from.
func (plan *flushPlan) wanted() hot.Flags {
	if plan.merge {
		return hot.Dirty
	}
	return hot.Present
}

// measure finds the pages that have dirty keys, and the size of each page's update.
func (plan *flushPlan) measure(h *hot.Table) {
	plan.updates = make([]pageUpdate, len(plan.next.pages))
	wanted := plan.wanted()
	for t, e := range h.All() {
		u := &plan.updates[plan.next.pageOf(t)]
		u.rewrite = u.rewrite || e.Is(hot.Dirty)
		if e.Is(wanted) {
			u.count++
			u.size += codec.PairSize(e.KeyLen(), e.ValueLen())
		}
	}
}

// imagePays reports whether a third of the pages would lie outside the image. Badger writes a page at
// least three times, so a new image is the cheaper well before all have left the old one.
func (plan *flushPlan) imagePays() bool {
	outside := 0
	for i, p := range plan.next.pages {
		if plan.updates[i].rewrite || p.size > 0 && !plan.next.inImage(p) {
			outside++
		}
	}
	return 3*outside >= len(plan.updates)
}

// collect copies the pairs of the pages that must be rewritten, or of all pages.
func (plan *flushPlan) collect(h *hot.Table, all bool) {
	total := 0
	for i := range plan.updates {
		u := &plan.updates[i]
		u.rewrite = u.rewrite || all
		if u.rewrite {
			total += u.size
		}
	}
	buffer := make([]byte, total)
	for i := range plan.updates {
		if u := &plan.updates[i]; u.rewrite {
			u.pairs = buffer[:0:u.size]
			buffer = buffer[u.size:]
		}
	}
	wanted := plan.wanted()
	for t, e := range h.All() {
		u := &plan.updates[plan.next.pageOf(t)]
		if u.rewrite && e.Is(wanted) {
			u.pairs = codec.AppendPair(u.pairs, e.Key(), e.Value(), e.Is(hot.Present))
		}
	}
}

// over returns the page that results from laying the update over the stored pairs in a range of tags.
func (u pageUpdate) over(stored []byte, tags tagRange) pageUpdate {
	merged := pageUpdate{pairs: make([]byte, 0, len(stored)+len(u.pairs))}
	keep := func(key, value []byte) {
		merged.pairs = codec.AppendPair(merged.pairs, key, value, true)
		merged.count++
	}
	var changed hot.Table
	changed.ReservePairs(u.count, min(len(u.pairs), u.count*likelyKeyBytes))
	codec.EachPair(u.pairs, func(key, value []byte, present bool) {
		changed.Add(hot.TagOf(key), key, 0)
		if present {
			keep(key, value)
		}
	})
	eachStored(stored, func(t hot.Tag, key, value []byte) {
		if tags.has(t) && changed.Find(t, key) == 0 {
			keep(key, value)
		}
	})
	return merged
}

// likelyKeyBytes keeps a set of keys from reserving room for their large values.
const likelyKeyBytes = 128
