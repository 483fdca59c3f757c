package state

import (
	"math/bits"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/state/internal/kv"
)

// folding writes shards into their pages, and shares syncs between them. It
// holds a shard's disk lock until the shard's new manifest is durable.
type folding struct {
	w    *kv.Writer
	held []*shard // in the order of their writes
	// effort is about how many bytes the folds so far have gone through.
	effort int64
}

// withFolding runs fn and completes the folds that it starts.
func (s *Store) withFolding(fn func(*folding) error) error {
	f := &folding{w: s.db.Writer()}
	defer func() {
		for _, sh := range f.held {
			sh.disk.Unlock()
		}
	}()
	if err := fn(f); err != nil {
		return err
	}
	return f.w.Flush()
}

// fold starts to fold a shard, and calls done, with disk held, once it has.
func (f *folding) fold(sh *shard, done func()) error {
	if !sh.disk.TryLock() {
		// Waiting with other shards locked could deadlock.
		if err := f.w.Flush(); err != nil {
			return err
		}
		sh.disk.Lock()
	}
	f.held = append(f.held, sh)
	old, snap := sh.base.Load(), sh.snapshot()
	f.effort += snap.effort
	if snap.next.mark == old.mark {
		done()
		sh.disk.Unlock()
		f.held = f.held[:len(f.held)-1]
		return nil
	}
	if err := f.writePages(sh, snap); err != nil {
		return err
	}
	if err := f.w.Spill(); err != nil {
		return err
	}
	if err := failpoint.Hit("state/fold-manifest"); err != nil {
		return err
	}
	key := sh.key(kindManifest)
	f.w.Set(key, snap.next.encode(key))
	f.w.Then(func() { sh.install(snap) })
	if err := f.dropPages(sh, old, snap.next); err != nil {
		return err
	}
	f.w.Then(func() {
		sh.untidy = false
		done()
		sh.disk.Unlock()
		f.held = f.held[1:]
	})
	return nil
}

// snapshot is a copy of what a fold must write, so that the I/O needs no hold on the hot table.
type snapshot struct {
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

func (sh *shard) snapshot() *snapshot {
	h := sh.lock()
	defer sh.unlock()
	old := sh.base.Load()
	next := *old
	snap := &snapshot{seq: sh.seq, next: &next, merge: !sh.whole, effort: int64(256 + 16*len(old.pages))}
	next.mark = sh.seq
	if sh.table.recovered.Load() {
		next.mark = h.logs[sh.table.log].last
	}
	if sh.seq <= old.mark {
		return snap
	}
	snap.effort += int64(8 * len(sh.hot.index))
	next.generation++
	next.pages = slices.Clone(old.pages)
	if n := 1 << sh.pageBits(); n != len(old.pages) {
		next.pages, next.count, next.bytes = make([]page, n), 0, 0
	}
	snap.updates = make([]update, len(next.pages))
	limits, size := sh.table.store.limits, sh.hot.bytes
	if snap.merge {
		size = max(size, old.bytes)
	}
	snap.collect(&sh.hot, len(next.pages) != len(old.pages), limits.minImage <= size && size <= limits.maxImage)
	return snap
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
func (snap *snapshot) collect(h *hot, resized, mayImage bool) {
	wanted := uint32(flagPresent)
	if snap.merge {
		wanted = flagDirty
	}
	for t, e := range h.all() {
		u := &snap.updates[snap.next.pageOf(t)]
		u.rewrite = u.rewrite || e.dirty()
		if e.word()&wanted != 0 {
			u.count++
			u.size += pairSize(e.keyLen(), e.valueLen())
		}
	}
	// Badger writes a page at least three times, so a new image is the cheaper well before all have left the old one.
	outside := 0
	for i, p := range snap.next.pages {
		if snap.updates[i].rewrite || p.size > 0 && !snap.next.inImage(p) {
			outside++
		}
	}
	snap.image = mayImage && (resized || 3*outside >= len(snap.updates))
	total := 0
	for i := range snap.updates {
		u := &snap.updates[i]
		if u.rewrite = u.rewrite || resized || snap.image; u.rewrite {
			total += u.size
		}
	}
	buffer := make([]byte, total)
	snap.pairs = buffer
	for i := range snap.updates {
		if u := &snap.updates[i]; u.rewrite {
			u.pairs, buffer = buffer[:0:u.size], buffer[u.size:]
		}
	}
	for t, e := range h.all() {
		if u := &snap.updates[snap.next.pageOf(t)]; u.rewrite && e.word()&wanted != 0 {
			u.pairs = appendPair(u.pairs, e.key(), e.value(), e.present())
		}
	}
}

// writePages writes the pages that changed. The untidy flag is set on disk
// from before the first until the last old one is deleted, so that the pages
// which a crash strands are looked for only after one.
func (f *folding) writePages(sh *shard, snap *snapshot) error {
	if sh.untidy {
		prefix, old := sh.key(kindPage), sh.base.Load()
		if err := f.w.Sweep(prefix, prefix, func(key []byte) bool { return !old.lists(key[len(prefix):]) }); err != nil {
			return err
		}
	}
	if snap.updates == nil {
		return nil
	}
	sh.untidy = true
	f.w.Set(sh.key(kindUntidy), nil)
	r := sh.table.store.db.Reader()
	defer r.Close()
	var stored, image []byte
	var offset int64
	for i, u := range snap.updates {
		if !u.rewrite {
			continue
		}
		if snap.merge {
			tags := snap.next.tagsOf(i)
			var err error
			if stored, err = sh.readRange(r, stored[:0], tags); err != nil {
				return err
			}
			u = u.over(stored, tags)
		}
		p := newPage(u.pairs, u.count, snap.next.generation)
		switch {
		case !snap.image:
			if err := f.w.SetBlob(sh.pageKey(i, p), u.pairs); err != nil {
				return err
			}
		case p.size > 0:
			if p.offset, offset = offset, offset+p.size; snap.merge {
				image = append(image, u.pairs...)
			}
		}
		snap.next.setPage(i, p)
		f.effort += p.size
		if err := failpoint.Hit("state/fold-page"); err != nil {
			return err
		}
	}
	return f.writeImage(sh, snap, lo.Ternary(snap.merge || !snap.image, image, snap.pairs))
}

// writeImage writes a new image, unless that is empty, and says in the manifest which image it needs.
func (f *folding) writeImage(sh *shard, snap *snapshot, image []byte) error {
	next := snap.next
	if len(image) == 0 {
		if !slices.ContainsFunc(next.pages, next.inImage) {
			next.image = 0
		}
		return nil
	}
	next.image = next.generation
	if err := f.w.SetFile(sh.imageKey(next), image, snap.merge); err != nil {
		return err
	}
	return failpoint.Hit("state/fold-image")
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

// dropPages deletes the pages that next has replaced.
func (f *folding) dropPages(sh *shard, old, next *manifest) error {
	if old.image != 0 && old.image != next.image {
		if err := f.w.DeleteFile(sh.imageKey(old)); err != nil {
			return err
		}
		if err := failpoint.Hit("state/fold-drop"); err != nil {
			return err
		}
	}
	for i, p := range old.pages {
		if p.size > 0 && !old.inImage(p) && (i >= len(next.pages) || next.pages[i] != p) {
			if err := f.w.DeleteBlob(sh.pageKey(i, p), p.size); err != nil {
				return err
			}
			if err := failpoint.Hit("state/fold-drop"); err != nil {
				return err
			}
		}
	}
	if sh.untidy {
		f.w.Delete(sh.key(kindUntidy))
	}
	return nil
}

// install switches to a manifest that has become durable.
func (sh *shard) install(snap *snapshot) {
	sh.lock()
	defer sh.unlock()
	sh.base.Store(snap.next)
	sh.whole = sh.whole || snap.next.count == 0
	// After a change in the meantime everything stays dirty, which only costs writing it again.
	if snap.updates != nil && sh.seq == snap.seq {
		sh.hot.clean()
		sh.hot.tidy()
	}
}
