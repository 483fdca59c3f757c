package state

import (
	"errors"
	"fmt"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/state/internal/hot"
)

// Part is the shards of a table that one task owns. It is used from one goroutine.
type Part struct {
	table       *Table
	task, tasks int
	shards      Range

	// staging is that of the attempt at hand, or nil between its publishing and the next Load.
	staging *staging
	// staged has, for each of the part's shards, what that attempt has staged, or nil.
	staged []*section
	// written is the bytes of that, and outlasts the attempt until the next begins.
	written int64
	// loaded awaits Stage.
	loaded *change
	// published is the last txid that Publish has applied.
	published uint64

	flush    backgroundWork
	schedule flushSchedule

	// last is what the last Load with rows was like, to size memory for the next.
	last struct{ rows, keys, keyBytes, valueBytes int }
	// room is the length that nearly any new key's value fits.
	room int
	// valueSize is what Slices expects of a value, or zero until the part has staged one.
	valueSize int64

	sorter sorter
	block  scratch[byte]
}

// Part returns the shards that Owner gives to a task. The number of tasks may
// differ on every run. A task may own no shard.
func (t *Table) Part(task, tasks int) *Part {
	shards := ownedBy(task, tasks)
	return &Part{table: t, task: task, tasks: tasks, shards: shards, staged: make([]*section, shards.End-shards.First)}
}

// Shards returns the part's shards.
func (p *Part) Shards() Range { return p.shards }

// begin starts an attempt, or goes on with it.
func (p *Part) begin(id, previous BatchID) error {
	s := p.table.store
	if err := p.table.ready(); err != nil {
		return err
	}
	h := s.head.Load()
	if previous != h.batch || !h.isFollowedBy(id) {
		return fmt.Errorf("after batch %v: %w", previous, errFenced("load", id, h))
	}
	if err := p.Publish(previous); err != nil {
		return err
	}
	if p.staging == nil || p.staging.id != id {
		p.forgetAttempt()
		p.written = 0
		st, err := s.stagingFor(id)
		if err != nil {
			return err
		}
		p.staging = st
	}
	// Earlier slices and failed attempts have loaded keys too.
	return s.evict()
}

func (p *Part) forgetAttempt() {
	p.staging = nil
	p.loaded = nil
	clear(p.staged)
}

// Stage takes the new value of each key of the last Load, where null deletes the key, and adds those that
// differ to the table's delta. It returns how many bytes that is. Committed values stay as they are.
// The store may use the loaded columns and values until the batch is published. After an error the attempt cannot commit.
func (p *Part) Stage(values *batch.Column) (written int64, _ error) {
	c := p.loaded
	if c == nil {
		return 0, fmt.Errorf("stage %s: Load must come first", p.table.log)
	}
	if values == nil && c.keys.Len() == 0 {
		values = c.old
	}
	if err := checkColumn(values, c.keys.Len()); err != nil {
		return 0, fmt.Errorf("stage %s: the values: %w", p.table.log, err)
	}
	p.loaded = nil
	if c.keys.Len() == 0 {
		return 0, nil
	}
	c.values = values
	p.learnValueSize(c)
	c.spilled = !p.staging.retain(c.memory())
	written, err := c.write(p.staging, &p.block)
	if err != nil || written == 0 {
		return 0, err
	}
	if c.added.count > 0 {
		p.room = min(c.added.largest, c.added.bytes*3/2/c.added.count, maxRoom)
	}
	if c.spilled {
		c.dropColumns()
	}
	for i := range c.sections {
		p.staged[c.sections[i].shard.number-p.shards.First] = &c.sections[i]
	}
	p.written += written
	return written, p.staging.add(c)
}

// maxRoom is the most that is kept for a value before there is one.
const maxRoom = 256

// retain reports whether a change of that size may wait in memory for the commit, and counts it if so.
func (st *staging) retain(size int64) bool {
	s := st.store
	total := st.retained.Add(size)
	s.notePeak(s.hotBytes.Load() + total)
	if total > s.tuning.stagedBytes {
		st.retained.Add(-size)
		return false
	}
	return true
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

// AwaitFlush waits for the flush that Publish started, and returns its error. A task calls it before it lets
// the next batch commit, since a flush that outlasted the commit could mark nothing in its shards as clean.
func (p *Part) AwaitFlush() error { return p.flush.wait() }

// Publish applies what was committed with id to the part's hot tables, evicts if they are over budget, and
// starts a bounded step of flushing in the background. It does nothing when it is repeated or id is not
// the head. The batch stays committed even if it fails.
func (p *Part) Publish(id BatchID) error {
	t := p.table
	if err := t.ready(); err != nil {
		return err
	}
	if id != t.store.head.Load().batch || id.Txid == p.published {
		return nil
	}
	if err := p.AwaitFlush(); err != nil {
		return err
	}
	p.forgetAttempt()
	for i := p.shards.First; i < p.shards.End; i++ {
		if err := t.shards[i].applyCommitted(); err != nil {
			return err
		}
	}
	p.published = id.Txid
	if err := t.store.evict(); err != nil {
		return err
	}
	p.startFlush()
	return nil
}

func (sh *shard) applyCommitted() error {
	if sh.next.Load() == nil {
		return nil
	}
	sh.lock()
	sh.unlock()
	return sh.applySpilled()
}

// Scan calls fn with the entries of the part's shards as they will be if an attempt commits: the committed
// ones, with what the part has staged for it laid over them. It is otherwise like [Pin.Scan].
// The attempt must follow the head, or be the head.
func (p *Part) Scan(id BatchID, fn func(keys, values *batch.Column) error) error {
	for i := p.shards.First; i < p.shards.End; i++ {
		var staged hot.Table
		if err := p.readStaged(id, i, &staged); err != nil {
			return err
		}
		if err := p.table.shards[i].scan(0, func() (*hot.Table, error) { return &staged, nil }, fn); err != nil {
			return err
		}
	}
	return nil
}

// readStaged puts into a hot table what an attempt that has yet to commit has staged for a shard.
func (p *Part) readStaged(id BatchID, shard int, into *hot.Table) error {
	sec := p.staged[shard-p.shards.First]
	if sec == nil || sec.change.id != id || p.table.store.head.Load().batch == id {
		return nil
	}
	if !sec.change.spilled {
		sec.putIn(into)
		return nil
	}
	block, err := p.staging.read(nil, p.table.log, sec.block)
	if err != nil {
		return err
	}
	into.PutPairs(pairsOfSpilled(block))
	return nil
}
