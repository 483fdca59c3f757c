package state

import (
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
	shards          []*shard // what tended returns
	lastTurn        uint64   // the log's last seq when inTurn last owed nothing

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

// Prepare takes the new value of each key of the last Load, where null deletes
// the key, and makes a delta of those that differ. Committed values stay as they are.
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
	data = c.encode(data[:0])
	if c.added.count > 0 {
		p.room = min(c.added.largest, c.added.bytes*3/2/c.added.count, 256)
	}
	s := p.table.store
	id, err := s.identify(p.table.log, p.task, c.id, data)
	p.prepared = id
	if err == nil && len(data) > 0 {
		p.writing.start(s, func() error { return s.stage(id, data, c) })
	}
	return id.delta, err
}

// Sync waits until the delta that Stage made is ready for its commit. It also waits for the fold that Publish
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
