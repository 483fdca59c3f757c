package state

import (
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
	old, d := sh.base.Load(), sh.draft()
	f.effort += d.effort
	if d.next.mark == old.mark && !sh.untidy {
		done()
		sh.disk.Unlock()
		f.held = f.held[:len(f.held)-1]
		return nil
	}
	if err := f.writePages(sh, d); err != nil {
		return err
	}
	if err := f.w.Spill(); err != nil {
		return err
	}
	if err := failpoint.Hit("state/fold-manifest"); err != nil {
		return err
	}
	key := sh.key(kindManifest)
	f.w.Set(key, d.next.encode(key))
	f.w.Then(func() { sh.install(d) })
	if err := f.dropPages(sh, old, d.next); err != nil {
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

// writePages writes the pages that changed. The untidy flag is set on disk
// from before the first until the last old one is deleted, so that the pages
// which a crash strands are looked for only after one.
func (f *folding) writePages(sh *shard, d *draft) error {
	if sh.untidy {
		prefix, old := sh.key(kindPage), sh.base.Load()
		if err := f.w.Sweep(prefix, prefix, func(key []byte) bool { return !old.lists(key[len(prefix):]) }); err != nil {
			return err
		}
	}
	if d.updates == nil {
		return nil
	}
	sh.untidy = true
	f.w.Set(sh.key(kindUntidy), nil)
	r := sh.table.store.db.Reader()
	defer r.Close()
	var stored, image []byte
	var offset int64
	for i, u := range d.updates {
		if !u.rewrite {
			continue
		}
		if d.merge {
			tags := d.next.tagsOf(i)
			var err error
			if stored, err = sh.readRange(r, stored[:0], tags); err != nil {
				return err
			}
			u = u.over(stored, tags)
		}
		p := newPage(u.pairs, u.count, d.next.generation)
		switch {
		case !d.image:
			if err := f.w.SetBlob(sh.pageKey(i, p), u.pairs); err != nil {
				return err
			}
		case p.size > 0:
			p.offset, offset = offset, offset+p.size
			if d.merge {
				image = append(image, u.pairs...)
			}
		}
		d.next.setPage(i, p)
		f.effort += p.size
		if err := failpoint.Hit("state/fold-page"); err != nil {
			return err
		}
	}
	return f.writeImage(sh, d, lo.Ternary(d.merge || !d.image, image, d.pairs))
}

// writeImage writes a new image, unless that is empty, and says in the manifest which image it needs.
func (f *folding) writeImage(sh *shard, d *draft, image []byte) error {
	next := d.next
	if len(image) == 0 {
		if !slices.ContainsFunc(next.pages, next.inImage) {
			next.image = 0
		}
		return nil
	}
	next.image = next.generation
	if err := f.w.SetFile(sh.imageKey(next), image, d.merge); err != nil {
		return err
	}
	return failpoint.Hit("state/fold-image")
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
func (sh *shard) install(d *draft) {
	sh.lock()
	defer sh.unlock()
	sh.base.Store(d.next)
	sh.whole = sh.whole || d.next.count == 0
	// After a change in the meantime everything stays dirty, which only costs writing it again.
	if d.updates != nil && sh.seq == d.seq {
		sh.hot.clean()
		sh.hot.tidy()
	}
}
