package state

import (
	"bytes"
	"fmt"
	"math"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/state/internal/hot"
)

// Keys is the keys of one chunk of incoming rows. They may repeat, and none is null.
type Keys struct {
	Keys *batch.Column
	// Hashes has each key's batch.HashKey, or its HashIn to choose its shard.
	Hashes []uint64
}

// Touched is the distinct keys of a Load. It belongs to the caller.
type Touched struct {
	// Groups has, for each row of each chunk, the index of its key in Keys.
	Groups [][]uint32
	// Values has each key's committed value, or null when it has none.
	Keys, Values *batch.Column
}

// Load finds the keys of an attempt at a batch, which must be in the part's shards. previous is the last
// committed attempt, zero at first; Load publishes it if that is still to do. It returns ErrFenced unless
// previous is the head and id follows it.
//
// An attempt may Load and Stage several times, but loads no shard that it has changed already.
func (p *Part) Load(id, previous BatchID, chunks []Keys) (*Touched, error) {
	p.loaded = nil
	if err := p.begin(id, previous); err != nil {
		return nil, err
	}
	if err := p.sorter.sort(chunks, p.shards); err != nil {
		return nil, fmt.Errorf("load %s: %w", p.table.log, err)
	}
	l := p.newLoader(id)
	for n, staged := range p.staged {
		rows := p.sorter.rowsOf(n)
		if len(rows) == 0 {
			continue
		}
		sh := &p.table.shards[p.shards.First+n]
		if staged != nil {
			return nil, fmt.Errorf("load %v: batch %v has changed it already", sh, id)
		}
		if err := l.load(sh, rows); err != nil {
			return nil, err
		}
	}
	c := l.change
	c.keys = l.keys.Finish()
	c.old = l.values.Finish()
	p.loaded = c
	if len(l.groups) > 0 {
		p.last.rows = len(l.groups)
		p.last.keys = len(c.refs)
		p.last.keyBytes = c.keys.Size()
		p.last.valueBytes = c.old.Size()
	}
	touched := &Touched{Groups: make([][]uint32, len(chunks)), Keys: c.keys, Values: c.old}
	for i, chunk := range chunks {
		n := len(chunk.Hashes)
		touched.Groups[i] = l.groups[:n:n]
		l.groups = l.groups[n:]
	}
	return touched, nil
}

// loader is the work of one call of Load.
type loader struct {
	sortedKeys []byte
	change     *change
	// groups has the index of each row's key, by the row's origin.
	groups       []uint32
	keys, values *batch.Builder
	// bytesLeft is what the column of values can still take.
	bytesLeft int
	// keySpans has the keys of the shard in hand.
	keySpans []batch.Span
	// room is kept in a new key's entry, so that its first value seldom has to move it.
	room int
}

// newLoader sizes the columns as the last Load's, scaled by the rows.
func (p *Part) newLoader(id BatchID) *loader {
	rows := len(p.sorter.rows.all)
	scale := min(1.125*float64(rows)/float64(max(p.last.rows, 1)), 64)
	scaled := func(last int) int { return int(scale * float64(last)) }
	keys := min(scaled(p.last.keys), rows)
	l := &loader{
		sortedKeys: p.sorter.keys.all,
		change:     &change{table: p.table, id: id, refs: make([]hot.Ref, 0, keys), sections: make([]section, 0, min(rows, len(p.staged)))},
		groups:     make([]uint32, rows),
		keys:       batch.NewBuilder(batch.Bytes),
		values:     batch.NewBuilder(batch.Bytes),
		keySpans:   make([]batch.Span, 0, min(keys, 2*rows/len(p.staged)+8)),
		bytesLeft:  math.MaxInt32,
		room:       p.room,
	}
	valueBytes := min(scaled(p.last.valueBytes), 2*p.last.valueBytes)
	roomBytes := min(keys, 2*p.last.keys) * p.room
	l.keys.Grow(keys, min(scaled(p.last.keyBytes), len(l.sortedKeys)))
	l.values.Grow(keys, max(valueBytes, roomBytes))
	return l
}

func (l *loader) key(r *hot.Row) []byte { return l.sortedKeys[r.Start:r.End] }

func (l *loader) load(sh *shard, rows []hot.Row) error {
	var stored hot.Table
	// A resident shard needs nothing of the disk, and so does not wait for a flush.
	sh.lock()
	if !sh.resident {
		sh.unlock()
		sh.disk.Lock()
		defer sh.disk.Unlock()
		if err := l.fetchMisses(sh, rows, &stored); err != nil {
			return err
		}
		sh.lock()
	}
	defer sh.unlock()
	sh.hot.CompactIfSparse()
	sh.reserveAsLastTime(len(rows))
	entriesBefore, sizeBefore := sh.hot.Used()
	c := l.change
	start := len(c.refs)
	for at := -2 * hot.PrefetchRun; at < len(rows); at += hot.PrefetchRun {
		sh.hot.LookAhead(rows, at)
		if at < 0 {
			continue
		}
		if err := l.group(&sh.hot, hot.RunAt(rows, at), start, &stored); err != nil {
			return fmt.Errorf("load %s: %w", sh.table.log, err)
		}
	}
	l.keys.AppendSpans(l.sortedKeys, l.keySpans)
	l.keySpans = l.keySpans[:0]
	if !sh.hot.AppendValues(l.values, c.refs[start:], &l.bytesLeft) {
		return fmt.Errorf("load %s: %w", sh.table.log, errBatchSize)
	}
	entries, size := sh.hot.Used()
	sh.lastAdded.keys = entries - entriesBefore
	sh.lastAdded.bytes = size - sizeBefore
	sh.lastAdded.layout = sh.hot.Layout()
	c.sections = append(c.sections, section{change: c, shard: sh, start: start, end: len(c.refs), layout: sh.hot.Layout()})
	return nil
}

// reserveAsLastTime is for a table in which keys come and go. Once it has shrunk, it would grow again in many steps.
func (sh *shard) reserveAsLastTime(rows int) {
	last := sh.lastAdded
	expected := min(last.keys, rows)
	if expected > 0 && sh.hot.Layout() != last.layout && sh.resident {
		sh.hot.Reserve(expected, last.bytes/last.keys*expected)
	}
}

// fetchMisses reads the rows' keys that are not in memory. The caller holds disk.
func (l *loader) fetchMisses(sh *shard, rows []hot.Row, stored *hot.Table) error {
	if err := sh.preload(); err != nil || sh.resident {
		return err
	}
	// A key that a compaction drops after this has no value in the pages either.
	l.findMisses(sh, rows, stored)
	return sh.fetch(stored)
}

func (l *loader) findMisses(sh *shard, rows []hot.Row, misses *hot.Table) {
	sh.lock()
	defer sh.unlock()
	filter := sh.filter.Load()
	for i, r := range rows {
		key := l.key(&rows[i])
		if filter.MayHave(r.Tag) && sh.hot.Find(r.Tag, key) == 0 && misses.Find(r.Tag, key) == 0 {
			misses.Add(r.Tag, key, l.room)
		}
	}
}

// group gives each row the index of its key. The shard's keys begin at start.
func (l *loader) group(h *hot.Table, rows []hot.Row, start int, stored *hot.Table) error {
	c := l.change
	for i := range rows {
		r := &rows[i]
		key := l.key(r)
		at := r.Likely
		if at == 0 || !bytes.Equal(h.At(at).Key(), key) {
			at = h.Find(r.Tag, key)
		}
		reused := hot.Reused
		if at == 0 {
			// A key filed under a wrong hash would never be found again.
			if hot.TagOf(key) != r.Tag {
				return fmt.Errorf("the hash given for %.40q is not its key's batch.HashKey", key)
			}
			at = l.admit(h, r.Tag, key, stored)
			reused = 0
		}
		// A group left by an earlier Load does not lead back to the entry, so none is ever cleared.
		e := h.At(at)
		group := e.Group()
		if group < start || group >= len(c.refs) || c.refs[group] != at {
			group = len(c.refs)
			c.refs = append(c.refs, at)
			e.SetGroup(group, reused)
			l.keySpans = append(l.keySpans, batch.Span{Start: int32(r.Start), Len: int32(len(key))})
		}
		l.groups[r.Origin] = uint32(group)
	}
	return nil
}

// admit adds a key to the hot table, with the value that was read for it if any.
func (l *loader) admit(h *hot.Table, t hot.Tag, key []byte, stored *hot.Table) hot.Ref {
	value, present := stored.Value(t, key)
	if !present {
		return h.Add(t, key, l.room)
	}
	at := h.Add(t, key, len(value))
	h.Set(at, value, hot.Present)
	return at
}
