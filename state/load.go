package state

import (
	"bytes"
	"fmt"
	"math"

	"github.com/galestream/gale/batch"
)

// Keys is the keys of one chunk of incoming rows. They may repeat, and none is null.
type Keys struct {
	Keys *batch.Column
	// Hashes has each key's batch.HashKey, or its HashIn to choose its shard.
	Hashes []uint64
}

// Touched is the distinct keys of a batch. It belongs to the caller.
type Touched struct {
	// Groups has, for each row of each chunk, the index of its key in Keys.
	Groups [][]uint32
	// Values has each key's committed value, or null when it has none.
	Keys, Values *batch.Column
}

// Load starts an attempt at a batch and finds its keys, which must be in the
// part's shards. previous is the last committed attempt, zero at first; Load
// publishes it if that is still to do, and gives up whatever else the part had
// prepared. It returns ErrFenced unless previous is the head and id follows it.
func (p *Part) Load(id, previous BatchID, chunks []Keys) (*Touched, error) {
	t := p.table
	p.loaded = nil
	_ = p.writing.wait() // a delta that nobody waited for is given up below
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
	sorted, err := p.sort(chunks)
	if err != nil {
		return nil, fmt.Errorf("load %s: %w", t.log, err)
	}
	l := p.newLoader(id)
	for i := p.first; i < p.end; i++ {
		if rows := sorted[i]; len(rows) > 0 {
			if err := l.load(&t.shards[i], rows); err != nil {
				return nil, err
			}
		}
	}
	c := l.change
	c.keys, c.old = l.keys.Finish(), l.values.Finish()
	p.loaded = c
	if len(l.groups) > 0 {
		p.last.rows, p.last.keys, p.last.keyBytes, p.last.valueBytes = len(l.groups), len(c.refs), l.keyBytes, l.valueBytes
	}
	touched := &Touched{Groups: make([][]uint32, len(chunks)), Keys: c.keys, Values: c.old}
	for i, chunk := range chunks {
		n := len(chunk.Hashes)
		touched.Groups[i], l.groups = l.groups[:n:n], l.groups[n:]
	}
	return touched, nil
}

// loader is the work of one call of Load.
type loader struct {
	sortedKeys []byte
	change     *change
	// groups has the index of each row's key, by the row's origin.
	groups               []uint32
	keys, values         *batch.Builder
	keyBytes, valueBytes int
	// room is kept in a new key's entry, so that its first value seldom has to move it.
	room int
}

func (p *Part) newLoader(id BatchID) *loader {
	rows := len(p.rows.all)
	l := &loader{
		sortedKeys: p.sortedKeys.all, room: p.room, groups: make([]uint32, rows),
		keys: batch.NewBuilder(batch.Bytes), values: batch.NewBuilder(batch.Bytes),
	}
	scale := 1.125 * float64(rows) / float64(max(p.last.rows, 1))
	like := func(last int) int { return int(min(scale, 64) * float64(last)) }
	keys := min(like(p.last.keys), rows)
	l.keys.Grow(keys, min(like(p.last.keyBytes), len(l.sortedKeys)))
	l.values.Grow(keys, max(min(like(p.last.valueBytes), 2*p.last.valueBytes), min(keys, 2*p.last.keys)*p.room))
	l.change = &change{table: p.table, id: id, refs: make([]ref, 0, keys)}
	return l
}

func (l *loader) key(r *row) []byte { return l.sortedKeys[r.start:r.end] }

func (l *loader) load(sh *shard, rows []row) error {
	var stored hot
	// A shard that is whole needs nothing of the disk, and so does not wait for a fold.
	sh.lock()
	if !sh.whole {
		sh.unlock()
		sh.disk.Lock()
		defer sh.disk.Unlock()
		if err := l.fetchMisses(sh, rows, &stored); err != nil {
			return err
		}
		sh.lock()
	}
	defer sh.unlock()
	sh.hot.tidy()
	// Where keys come and go, a table that has just shrunk would grow again in many steps.
	if expected := min(sh.newKeys, len(rows)); expected > 0 && sh.hot.layout != sh.newIn && sh.whole {
		sh.hot.reserve(expected, sh.newBytes/sh.newKeys*expected)
	}
	c, keys, size := l.change, sh.hot.entries, len(sh.hot.arena)
	start := len(c.refs)
	for at := -2 * prefetchRun; at < len(rows); at += prefetchRun {
		sh.hot.lookAhead(rows, at)
		if err := l.group(sh, runAt(rows, at), start, &stored); err != nil {
			return fmt.Errorf("load %s: %w", sh.table.log, err)
		}
	}
	sh.newKeys, sh.newBytes, sh.newIn = sh.hot.entries-keys, len(sh.hot.arena)-size, sh.hot.layout
	c.sections = append(c.sections, section{change: c, shard: sh, start: start, end: len(c.refs), layout: sh.hot.layout})
	return nil
}

// fetchMisses reads the rows' keys that are not in memory. The caller holds disk.
func (l *loader) fetchMisses(sh *shard, rows []row, stored *hot) error {
	if err := sh.fill(); err != nil || sh.whole {
		return err
	}
	// A key that a compaction drops after this has no value in the pages either.
	l.findMisses(sh, rows, stored)
	return sh.fetch(stored)
}

func (l *loader) findMisses(sh *shard, rows []row, misses *hot) {
	sh.lock()
	defer sh.unlock()
	for i, r := range rows {
		if key := l.key(&rows[i]); sh.hot.find(r.tag, key) == 0 && misses.find(r.tag, key) == 0 {
			misses.add(r.tag, key, l.room)
		}
	}
}

// group gives each row the index of its key. The shard's keys begin at start.
func (l *loader) group(sh *shard, rows []row, start int, stored *hot) error {
	h, c := &sh.hot, l.change
	for i := range rows {
		r := &rows[i]
		key, used, at := l.key(r), uint32(flagUsed), r.likely
		if at == 0 || !bytes.Equal(h.at(at).key(), key) {
			at = h.find(r.tag, key)
		}
		if at == 0 {
			// A key filed under a wrong hash would never be found again.
			if tagOf(key) != r.tag {
				return fmt.Errorf("the hash given for %.40q is not its key's batch.HashKey", key)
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
		l.groups[r.origin] = uint32(work)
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
	keyLen, content := e.keyLen(), e[entryHeader:]
	l.keyBytes += keyLen
	l.keys.AppendPrefix(content, keyLen)
	if !e.present() {
		l.values.AppendNull()
		return nil
	}
	l.valueBytes += e.valueLen()
	if uint(l.valueBytes) > math.MaxInt32 {
		return errBatchSize
	}
	l.values.AppendPrefix(content[keyLen:], e.valueLen())
	return nil
}
