package state

import (
	"fmt"
	"math"
	"slices"

	"github.com/galestream/gale/batch"
)

// Keys is the keys of one chunk of incoming rows. They may repeat, and none is null.
type Keys struct {
	Keys *batch.Column
	// Hashes has each key's batch.HashKey.
	Hashes []uint64
}

// Touched is the distinct keys of a batch. It belongs to the caller.
type Touched struct {
	// Groups has, for each row of each chunk, the index of its key in Keys.
	Groups [][]uint32
	// Values has each key's committed value, or null when it has none.
	Keys, Values *batch.Column
}

// row is an incoming row, sorted by shard.
type row struct {
	tag          tag
	chunk, index uint32
}

// Load starts an attempt at a batch and finds its keys, which must be in the
// part's shards. previous is the last committed attempt, zero at first; Load
// publishes it if that is still to do, and gives up whatever else the part had
// prepared. It returns ErrFenced unless previous is the head and id follows it.
func (p *Part) Load(id, previous BatchID, chunks []Keys) (*Touched, error) {
	t := p.table
	p.loaded = nil
	if err := t.ready(); err != nil {
		return nil, err
	}
	if h := t.store.head.Load(); previous != h.batch || id.Txid != previous.Txid+1 || id.Attempt.Epoch != h.epoch {
		return nil, fmt.Errorf("after %v: %w", previous, errFenced("load", id, h))
	}
	if err := p.Publish(previous); err != nil {
		return nil, err
	}
	t.store.abandon(p.prepared)
	p.prepared = stagedID{}
	// Attempts that fail load keys too, and are never published.
	if err := t.store.relieve(); err != nil {
		return nil, err
	}
	starts, err := p.sort(chunks)
	if err != nil {
		return nil, fmt.Errorf("load %s: %w", t.log, err)
	}
	l := p.newLoader(id, chunks)
	for i := p.first; i < p.end; i++ {
		if rows := p.rows[starts[i]:starts[i+1]]; len(rows) > 0 {
			if err := l.load(&t.shards[i], rows); err != nil {
				return nil, err
			}
		}
	}
	c := l.change
	c.keys, c.old = l.keys.Finish(), l.values.Finish()
	p.loaded, p.keys, p.keyBytes, p.valueBytes = c, len(c.refs), l.keyBytes, l.valueBytes
	return &Touched{Groups: l.groups, Keys: c.keys, Values: c.old}, nil
}

// sort puts the chunks' rows in p.rows by shard, and returns where each shard's start.
// Working shard by shard keeps each lock hold short and each hot table in the cache.
func (p *Part) sort(chunks []Keys) (starts [Shards + 1]int, err error) {
	for _, chunk := range chunks {
		if err := checkKeys(chunk); err != nil {
			return starts, fmt.Errorf("the keys: %w", err)
		}
		for _, hash := range chunk.Hashes {
			starts[ShardOf(hash)+1]++
		}
	}
	for i := range Shards {
		if starts[i+1] > 0 && (i < p.first || i >= p.end) {
			return starts, fmt.Errorf("task %d of %d was given a key of shard %d, which it does not own", p.task, p.tasks, i)
		}
		starts[i+1] += starts[i]
	}
	total := starts[Shards]
	if total > maxWork {
		return starts, fmt.Errorf("the batch has %d rows, and the limit is %d", total, maxWork)
	}
	p.rows = slices.Grow(p.rows[:0], total)[:total]
	rows, next := p.rows, starts
	for c, chunk := range chunks {
		for i, hash := range chunk.Hashes {
			at := &next[ShardOf(hash)]
			rows[*at] = row{tag(hash), uint32(c), uint32(i)}
			*at++
		}
	}
	return starts, nil
}

func checkKeys(chunk Keys) error {
	if err := checkColumn(chunk.Keys, len(chunk.Hashes)); err != nil || !chunk.Keys.HasNulls() {
		return err
	}
	for i := range chunk.Hashes {
		if chunk.Keys.IsNull(i) {
			return fmt.Errorf("row %d is null", i)
		}
	}
	return nil
}

// loader is the work of one call of Load.
type loader struct {
	chunks               []Keys
	groups               [][]uint32
	change               *change
	keys, values         *batch.Builder
	keyBytes, valueBytes int
	// room is kept in a new key's entry, so that its first value seldom has to move it.
	room int
}

func (p *Part) newLoader(id BatchID, chunks []Keys) *loader {
	l := &loader{
		chunks: chunks, groups: make([][]uint32, len(chunks)), room: p.room,
		keys: batch.NewBuilder(batch.Bytes), values: batch.NewBuilder(batch.Bytes),
	}
	groups := make([]uint32, len(p.rows))
	for i, chunk := range chunks {
		n := len(chunk.Hashes)
		l.groups[i], groups = groups[:n:n], groups[n:]
	}
	keys := min(p.keys+p.keys/16, len(p.rows))
	scale := float64(keys) / float64(max(p.keys, 1))
	l.keys.Grow(keys, int(scale*float64(p.keyBytes)))
	l.values.Grow(keys, max(int(scale*float64(p.valueBytes)), keys*p.room))
	l.change = &change{table: p.table, id: id, refs: make([]ref, 0, keys)}
	return l
}

func (l *loader) key(r row) []byte { return l.chunks[r.chunk].Keys.Bytes(int(r.index)) }

func (l *loader) load(sh *shard, rows []row) error {
	sh.disk.Lock()
	defer sh.disk.Unlock()
	if err := sh.fill(); err != nil {
		return err
	}
	var stored hot
	if !sh.whole {
		// A key that a compaction drops after this has no value in the pages either.
		l.findMisses(sh, rows, &stored)
		if err := sh.fetch(&stored); err != nil {
			return err
		}
	}
	sh.lock()
	defer sh.unlock()
	sh.hot.tidy()
	c := l.change
	start := len(c.refs)
	for run := range slices.Chunk(rows, prefetchRun) {
		if err := l.group(sh, run, start, &stored); err != nil {
			return fmt.Errorf("load %s: %w", sh.table.log, err)
		}
	}
	c.sections = append(c.sections, section{change: c, shard: sh, start: start, end: len(c.refs), layout: sh.hot.layout})
	return nil
}

func (l *loader) findMisses(sh *shard, rows []row, misses *hot) {
	sh.lock()
	defer sh.unlock()
	for _, r := range rows {
		if key := l.key(r); sh.hot.find(r.tag, key) == 0 && misses.find(r.tag, key) == 0 {
			misses.add(r.tag, key, l.room)
		}
	}
}

// group gives each row the index of its key. The shard's keys begin at start.
func (l *loader) group(sh *shard, rows []row, start int, stored *hot) error {
	h, c := &sh.hot, l.change
	var keys [prefetchRun][]byte
	for i, r := range rows {
		keys[i] = l.key(r)
	}
	h.prefetchLookups(rows, keys[:])
	for i, r := range rows {
		key, used := keys[i], uint32(flagUsed)
		at := h.find(r.tag, key)
		if at == 0 {
			// A key filed under a wrong hash would never be found again.
			if batch.HashKey(key) != l.chunks[r.chunk].Hashes[r.index] {
				return fmt.Errorf("the hash of row %d in chunk %d is not its key's batch.HashKey", r.index, r.chunk)
			}
			at, used = l.admit(h, r.tag, key, stored), 0
		}
		// An index left by an earlier Load does not lead back to the entry, so none is ever cleared.
		e := h.at(at)
		work := int(e.word() & maxWork)
		if work < start || work >= len(c.refs) || c.refs[work] != at {
			work, c.refs = len(c.refs), append(c.refs, at)
			e.setWord(e.word()&^maxWork | used | uint32(work))
			if err := l.emit(e); err != nil {
				return err
			}
		}
		l.groups[r.chunk][r.index] = uint32(work)
	}
	return nil
}

// admit adds a key to the hot table, with the value that was read for it if any.
func (l *loader) admit(h *hot, t tag, key []byte, stored *hot) ref {
	found := stored.find(t, key)
	if found == 0 || !stored.at(found).present() {
		return h.add(t, key, l.room)
	}
	value := stored.at(found).value()
	at := h.add(t, key, len(value))
	h.set(at, value, flagPresent)
	return at
}

func (l *loader) emit(e entry) error {
	l.keyBytes += e.keyLen()
	if e.present() {
		l.valueBytes += e.valueLen()
	}
	if uint(max(l.keyBytes, l.valueBytes)) > math.MaxInt32 {
		return fmt.Errorf("%w; use smaller batches or more tasks", batch.ErrTooLarge)
	}
	l.keys.AppendBytes(e.key())
	if e.present() {
		l.values.AppendBytes(e.value())
	} else {
		l.values.AppendNull()
	}
	return nil
}
