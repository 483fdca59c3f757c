package state

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/galestream/gale/batch"
)

// Part is the shards of a table that one task owns. It is used from one goroutine.
type Part struct {
	table       *Table
	task, tasks int
	first, end  int // its shards

	loaded    *change  // awaits Prepare
	prepared  stagedID // awaits Commit
	published uint64   // the last txid that Publish handled

	// What the last batch was like, to size memory for the next.
	keys, keyBytes, valueBytes int
	room                       int // the length of a typical value

	// Memory that serves batch after batch. scratch has Load's sorted keys, then Prepare's delta.
	rows    []row
	scratch []byte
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

// reuse returns n elements, in the memory of s unless that is too small or was left by a far larger batch.
func reuse[T any](s []T, n int) []T {
	if cap(s) < n || cap(s) > 8*n+1<<16 {
		return make([]T, n, n+n/4)
	}
	return s[:n]
}

// Prepare takes the new value of each key of the last Load, where null deletes
// the key, and durably writes those that differ. Committed values stay as they are.
func (p *Part) Prepare(values *batch.Column) (Delta, error) {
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
	if n := values.Len(); n > 0 {
		p.room = min(max(len(values.Bytes(0)), len(values.Bytes(n/2))), 256)
	}
	// The columns' sizes include four bytes a row, which is ample for a pair's lengths.
	p.scratch = reuse(p.scratch, c.keys.Size()+values.Size()+sectionHeader*len(c.sections))
	delta, err := p.table.store.stage(p.table.log, p.task, c.id, c.encode(p.scratch[:0]), c)
	p.prepared = stagedID{c.id, delta}
	return delta, err
}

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
		for i := sec.start; i < sec.end; i++ {
			old, had := valueAt(c.old, i)
			value, has := valueAt(c.values, i)
			if had == has && bytes.Equal(old, value) {
				c.refs[i] = 0
				continue
			}
			key, before := c.keys.Bytes(i), len(dst)
			dst = appendPair(dst, key, value, has != 0)
			if has != 0 {
				c.growth += int64(len(dst) - before)
			}
			if had != 0 {
				c.growth -= int64(pairSize(len(key), len(old)))
			}
		}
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

func (d *decoder) section() (shard int, pairs []byte) {
	header := d.take(sectionHeader)
	if d.failed {
		return 0, nil
	}
	return int(header[0]), d.take(binary.BigEndian.Uint64(header[1:]))
}

// Publish applies what was committed with id to the part's hot tables, then
// does a bounded step of folding and eviction. It does nothing when it is
// repeated or id is not the head. The batch stays committed even if it fails.
func (p *Part) Publish(id BatchID) error {
	t := p.table
	if err := t.ready(); err != nil {
		return err
	}
	if id != t.store.head.Load().batch || id.Txid == p.published {
		return nil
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
	if err := p.foldOldest(); err != nil {
		return err
	}
	return t.retire()
}
