package state

import "github.com/galestream/gale/batch"

// Scan calls fn with every entry of a table, shard by shard, in chunks of about
// 1 MiB. fn runs with no lock held and may keep the columns. Its error ends the scan.
func (p *Pin) Scan(table string, fn func(keys, values *batch.Column) error) error {
	return p.ScanPart(table, 0, 1, fn)
}

// ScanPart is Scan over the shards that Owner gives to a task.
func (p *Pin) ScanPart(table string, task, tasks int, fn func(keys, values *batch.Column) error) error {
	return p.scan(table, 0, func(shard int) bool { return Owner(shard, tasks) == task }, func(_ int, keys, values *batch.Column) error {
		return fn(keys, values)
	})
}

func (p *Pin) scan(table string, from Place, wanted func(shard int) bool, fn func(shard int, keys, values *batch.Column) error) error {
	if err := p.check(); err != nil || p.Size(table) == 0 {
		return err
	}
	t := p.store.Table(table)
	for i := range t.shards {
		if !wanted(i) || placeOf(i, tagLimit-1) < from {
			continue
		}
		// The place in a shard is a tag, which stays valid through folds and evictions.
		for start := uint64(max(from, placeOf(i, 0)) - placeOf(i, 0)); start < tagLimit; {
			if err := t.ready(); err != nil {
				return err
			}
			keys, values, end, err := p.read(&t.shards[i], start)
			if err == nil && keys.Len() > 0 {
				err = fn(i, keys, values)
			}
			if err != nil {
				return err
			}
			start = end
		}
	}
	return nil
}

// read returns a chunk of a shard: the entries whose tags run from start up to end.
func (p *Pin) read(sh *shard, start uint64) (_, _ *batch.Column, end uint64, err error) {
	undo := p.undoOf(sh)
	if undo == nil {
		return nil, nil, 0, errReleased
	}
	sh.disk.Lock()
	defer sh.disk.Unlock()
	tags := sh.chunkFrom(start, undo)
	var stored []byte
	if !sh.whole {
		r := p.store.db.Reader()
		defer r.Close()
		if stored, err = sh.readRange(r, nil, tags); err != nil {
			return nil, nil, 0, err
		}
	}
	sh.lock()
	defer sh.unlock()
	if err := p.check(); err != nil {
		return nil, nil, 0, err
	}
	keys, values := batch.NewBuilder(batch.Bytes), batch.NewBuilder(batch.Bytes)
	emit := func(key, value []byte) {
		keys.AppendBytes(key)
		values.AppendBytes(value)
	}
	for t, e := range undo.all() {
		if tags.has(t) && e.present() {
			emit(e.key(), e.value())
		}
	}
	for t, e := range sh.hot.all() {
		if tags.has(t) && e.present() && undo.find(t, e.key()) == 0 {
			emit(e.key(), e.value())
		}
	}
	eachStored(stored, func(t tag, key, value []byte) {
		if tags.has(t) && undo.find(t, key) == 0 && sh.hot.find(t, key) == 0 {
			emit(key, value)
		}
	})
	return keys.Finish(), values.Finish(), tags.end, nil
}

// chunkFrom returns a range of tags that holds about one chunk. The caller holds disk.
func (sh *shard) chunkFrom(start uint64, undo *hot) tagRange {
	sh.lock()
	defer sh.unlock()
	size := sh.hot.bytes + undo.bytes
	// Each chunk walks the whole index, so a very large hot table takes larger chunks.
	chunk := max(sh.table.store.limits.scanChunk, size/32)
	last := func(size int) uint64 { return min(start+tagLimit/uint64(size/chunk+1), tagLimit-1) }
	if sh.whole {
		return tagRange{start, last(size) + 1}
	}
	// Ending with a page means that none is read twice.
	base := sh.base.Load()
	return tagRange{start, base.tagsOf(base.pageOf(tag(last(size + base.bytes)))).end}
}
