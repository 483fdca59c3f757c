package state

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/state/internal/hot"
	"github.com/galestream/gale/state/internal/page"
)

// Scan calls fn with every entry of a table, shard by shard, in chunks of about
// 1 MiB. fn runs with no lock held and may keep the columns. Its error ends the scan.
func (p *Pin) Scan(table string, fn func(keys, values *batch.Column) error) error {
	return p.ScanPart(table, 0, 1, fn)
}

// ScanPart is Scan over the shards that Owner gives to a task.
func (p *Pin) ScanPart(table string, task, tasks int, fn func(keys, values *batch.Column) error) error {
	if err := p.check(); err != nil {
		return err
	}
	shards := ownedBy(task, tasks)
	for shard := shards.First; shard < shards.End; shard++ {
		if err := p.scanShard(table, shard, 0, fn); err != nil {
			return err
		}
	}
	return nil
}

func (p *Pin) scanShard(table string, shard int, from hot.Tag, fn func(keys, values *batch.Column) error) error {
	if p.Size(table) == 0 {
		return nil
	}
	sh := &p.store.Table(table).shards[shard]
	return sh.scan(from, func() (*hot.Table, error) { return p.undoOf(sh) }, fn)
}

// An overlay returns the entries that count in place of a shard's own: a pin's old values, or
// an attempt's new ones. An entry that is not present hides its key. It is called with the shard locked.
type overlay func() (*hot.Table, error)

// scan calls fn with the shard's entries from a tag on. Between chunks its place is a tag, which stays valid through flushes and evictions.
func (sh *shard) scan(from hot.Tag, over overlay, fn func(keys, values *batch.Column) error) error {
	for start := uint64(from); start < page.TagLimit; {
		if err := sh.table.ready(); err != nil {
			return err
		}
		if err := sh.applySpilled(); err != nil {
			return err
		}
		keys, values, end, err := sh.readChunk(start, over)
		if err == nil && keys.Len() > 0 {
			err = fn(keys, values)
		}
		if err != nil {
			return err
		}
		start = end
	}
	return nil
}

// readChunk returns the entries whose tags run from start up to end.
func (sh *shard) readChunk(start uint64, over overlay) (_, _ *batch.Column, end uint64, _ error) {
	sh.disk.Lock()
	defer sh.disk.Unlock()
	tags, err := sh.chunkFrom(start, over)
	var stored []byte
	if err == nil && !sh.resident {
		r := sh.table.store.db.Reader()
		defer r.Close()
		stored, err = sh.readRange(r, nil, tags)
	}
	if err != nil {
		return nil, nil, 0, err
	}
	sh.lock()
	defer sh.unlock()
	top, err := over()
	if err != nil {
		return nil, nil, 0, err
	}
	keys := batch.NewBuilder(batch.Bytes)
	values := batch.NewBuilder(batch.Bytes)
	emit := func(key, value []byte) {
		keys.AppendBytes(key)
		values.AppendBytes(value)
	}
	for t, e := range top.All() {
		if tags.Has(t) && e.Is(hot.Present) {
			emit(e.Key(), e.Value())
		}
	}
	for t, e := range sh.hot.All() {
		if tags.Has(t) && e.Is(hot.Present) && top.Find(t, e.Key()) == 0 {
			emit(e.Key(), e.Value())
		}
	}
	eachStored(stored, func(t hot.Tag, key, value []byte) {
		if tags.Has(t) && top.Find(t, key) == 0 && sh.hot.Find(t, key) == 0 {
			emit(key, value)
		}
	})
	return keys.Finish(), values.Finish(), tags.End, nil
}

// chunkFrom returns a range of tags that holds about one chunk. The caller holds disk.
func (sh *shard) chunkFrom(start uint64, over overlay) (page.TagRange, error) {
	sh.lock()
	defer sh.unlock()
	top, err := over()
	if err != nil {
		return page.TagRange{}, err
	}
	size := sh.hot.Bytes() + top.Bytes()
	// Each chunk walks the whole index, so a very large hot table takes larger chunks.
	chunk := max(sh.table.store.tuning.scanChunk, size/32)
	lastTag := func(size int) uint64 { return min(start+page.TagLimit/uint64(size/chunk+1), page.TagLimit-1) }
	if sh.resident {
		return page.TagRange{Start: start, End: lastTag(size) + 1}, nil
	}
	// Ending with a page means that none is read twice.
	m := sh.manifest.Load()
	lastPage := m.PageOf(hot.Tag(lastTag(size + m.Bytes)))
	return page.TagRange{Start: start, End: m.TagsOf(lastPage).End}, nil
}

// Place is a point in the order of [Pin.ScanFrom]. Zero is the start.
type Place uint64

func placeOf(shard int, t hot.Tag) Place { return Place(shard)<<32 | Place(t) }

// Shard returns the shard that the place is in.
func (p Place) Shard() int { return int(min(p>>32, Shards-1)) }

// ScanFrom is Scan in an order that never changes, so that it can be taken up
// again. With each run of entries comes a place: a scan of the same pin from
// there begins with that run's first entry.
func (p *Pin) ScanFrom(table string, from Place, fn func(at Place, keys, values *batch.Column) error) error {
	if err := p.check(); err != nil {
		return err
	}
	for ; from < placeOf(Shards, 0); from = placeOf(from.Shard()+1, 0) {
		err := p.scanShard(table, from.Shard(), hot.Tag(from), func(keys, values *batch.Column) error {
			return eachRunInOrder(from.Shard(), keys, values, fn)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// runEntries is about how many entries ScanFrom passes at a time.
const runEntries = 256

// eachRunInOrder sorts a chunk by tag and key, and passes it to fn in runs.
func eachRunInOrder(shard int, keys, values *batch.Column, fn func(at Place, keys, values *batch.Column) error) error {
	tags := make([]hot.Tag, keys.Len())
	order := make([]int32, keys.Len())
	for i := range order {
		tags[i] = hot.TagOf(keys.Bytes(i))
		order[i] = int32(i)
	}
	slices.SortFunc(order, func(a, b int32) int {
		if tags[a] != tags[b] {
			return cmp.Compare(tags[a], tags[b])
		}
		return bytes.Compare(keys.Bytes(int(a)), keys.Bytes(int(b)))
	})
	for len(order) > 0 {
		// Keys with one tag have one place, so they stay together.
		n := min(runEntries, len(order))
		for n < len(order) && tags[order[n]] == tags[order[n-1]] {
			n++
		}
		if err := fn(placeOf(shard, tags[order[0]]), keys.Gather(order[:n]), values.Gather(order[:n])); err != nil {
			return err
		}
		order = order[n:]
	}
	return nil
}
