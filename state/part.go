package state

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/internal/short"
)

// Part is the shards of a table that one task owns. It is used from one goroutine.
type Part struct {
	table       *Table
	task, tasks int
	first, end  int // its shards

	loaded          *change  // awaits Prepare
	prepared        stagedID // awaits Commit
	published       uint64   // the last txid that Publish handled
	writing, upkeep chore    // what Stage and Publish start

	// last is what the last batch with rows was like, to size memory for the next.
	last struct{ rows, keys, keyBytes, valueBytes int }
	room int // the length that nearly any new key's value fits

	rows              scratch[row]
	sortedKeys, delta scratch[byte]
}

// Part returns the shards that Owner gives to a task. The number of tasks may
// differ on every run. A task may own no shard.
func (t *Table) Part(task, tasks int) *Part {
	p := &Part{table: t, task: task, tasks: tasks}
	for p.first < Shards && Owner(p.first, tasks) < task {
		p.first++
	}
	for p.end = p.first; p.end < Shards && Owner(p.end, tasks) == task; {
		p.end++
	}
	return p
}

// scratch is memory that serves batch after batch.
type scratch[T any] struct {
	all []T
	// oversized counts the batches in a row that needed far less.
	oversized int
}

// resize returns n elements that may hold anything. Memory that a burst has left goes after a few batches.
func (s *scratch[T]) resize(n int) []T {
	if s.oversized++; cap(s.all) <= 8*n+1<<16 {
		s.oversized = 0
	}
	if cap(s.all) < n || s.oversized > 4 {
		*s = scratch[T]{all: make([]T, n, n+n/4)}
	}
	s.all = s.all[:n]
	return s.all
}

// Prepare takes the new value of each key of the last Load, where null deletes
// the key, and durably writes those that differ. Committed values stay as they are.
func (p *Part) Prepare(values *batch.Column) (Delta, error) {
	delta, err := p.Stage(values)
	if err = errors.Join(err, p.Sync()); err != nil {
		return Delta{}, err
	}
	return delta, nil
}

// Stage is Prepare, but writes in the background, so that the writes of many tables
// share the wait for the disk. The delta can be committed once Sync has succeeded.
func (p *Part) Stage(values *batch.Column) (Delta, error) {
	c := p.loaded
	if c == nil {
		return Delta{}, fmt.Errorf("prepare %s: Load must come first", p.table.log)
	}
	if values == nil && c.keys.Len() == 0 {
		values = c.old
	}
	if err := checkColumn(values, c.keys.Len()); err != nil {
		return Delta{}, fmt.Errorf("prepare %s: the values: %w", p.table.log, err)
	}
	p.loaded, c.values = nil, values
	// The columns' sizes include four bytes a row, which is ample for a pair's lengths.
	data := p.delta.resize(c.keys.Size() + values.Size() + sectionHeader*len(c.sections) + short.Slack)
	if data = c.encode(data[:0]); c.added.count > 0 {
		p.room = min(c.added.largest, c.added.bytes*3/2/c.added.count, 256)
	}
	s := p.table.store
	id, err := s.identify(p.table.log, p.task, c.id, data)
	if p.prepared = id; err == nil && len(data) > 0 {
		p.writing.start(s, func() error { return s.stage(id, data, c) })
	}
	return id.delta, err
}

// Sync waits until what Stage wrote is durable. It also waits for the fold that Publish
// started, since one that outlasted the commit could mark nothing in its shards as saved.
func (p *Part) Sync() error { return errors.Join(p.writing.wait(), p.upkeep.wait()) }

func checkColumn(c *batch.Column, rows int) error {
	switch {
	case c == nil:
		return errors.New("there is no column")
	case c.Type() != batch.Bytes && c.Type() != batch.String:
		return fmt.Errorf("the column holds %v, not bytes", c.Type())
	case c.Len() != rows:
		return fmt.Errorf("the column has %d rows, not %d", c.Len(), rows)
	}
	return nil
}

// A delta is a section for each shard that it changes: the shard's number in
// one byte, the size of its pairs in eight, and the pairs.
const sectionHeader = 1 + 8

// encode appends the change's delta to dst, and drops from the change what stays the same.
func (c *change) encode(dst []byte) []byte {
	changed := c.sections[:0]
	for _, sec := range c.sections {
		dst = appendFixed(append(dst, byte(sec.shard.number)), 0)
		start := len(dst)
		dst = c.appendPairs(dst, sec.start, sec.end)
		if len(dst) == start {
			dst = dst[:start-sectionHeader]
			continue
		}
		binary.BigEndian.PutUint64(dst[start-8:], uint64(len(dst)-start))
		changed = append(changed, sec)
	}
	c.sections = changed
	return dst
}

// appendPairs appends the keys from start to end whose values change.
func (c *change) appendPairs(dst []byte, start, end int) []byte {
	keys, keyAt := c.keys.Content()
	olds, oldAt := c.old.Content()
	values, valueAt := c.values.Content()
	growth := 0
	for i := start; i < end; i++ {
		had, has := !c.old.IsNull(i), !c.values.IsNull(i)
		old, value := olds[oldAt[i]:oldAt[i+1]], values[valueAt[i]:valueAt[i+1]]
		// A count comes first in many values, so the first byte often spares the call.
		if had == has && len(old) == len(value) && (len(old) == 0 || old[0] == value[0] && bytes.Equal(old, value)) {
			c.refs[i] = 0
			continue
		}
		keyLen, before := int(keyAt[i+1]-keyAt[i]), len(dst)
		dst = appendLengths(dst, keyLen, len(value), has)
		dst = short.Append(short.Append(dst, keys[keyAt[i]:], keyLen), values[valueAt[i]:], len(value))
		switch {
		case had && has && len(old) == len(value):
		case had && has:
			growth += len(dst) - before - pairSize(keyLen, len(old))
		case has:
			growth += len(dst) - before
			c.added.count, c.added.bytes, c.added.largest = c.added.count+1, c.added.bytes+len(value), max(c.added.largest, len(value))
		default:
			growth -= pairSize(keyLen, len(old))
		}
	}
	c.growth += int64(growth)
	return dst
}

func (d *decoder) section() (shard int, pairs []byte) {
	header := d.take(sectionHeader)
	if d.failed {
		return 0, nil
	}
	return int(header[0]), d.take(binary.BigEndian.Uint64(header[1:]))
}

// Publish applies what was committed with id to the part's hot tables, evicts if they
// are over budget, and starts a bounded step of folding. That step goes on in the background; the
// part's next Sync, Prepare or Publish waits for it and returns its error. Publish does nothing
// when it is repeated or id is not the head. The batch stays committed even if it fails.
func (p *Part) Publish(id BatchID) error {
	t := p.table
	if err := t.ready(); err != nil {
		return err
	}
	if id != t.store.head.Load().batch || id.Txid == p.published {
		return nil
	}
	if err := p.Sync(); err != nil {
		return err
	}
	p.published = id.Txid
	for i := p.first; i < p.end; i++ {
		if sh := &t.shards[i]; sh.next.Load() != nil {
			sh.lock()
			sh.unlock()
		}
	}
	if err := t.store.relieve(); err != nil {
		return err
	}
	p.shortenLog()
	return nil
}
