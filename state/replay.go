package state

import (
	"errors"
	"fmt"
	"strings"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/state/internal/codec"
	"github.com/galestream/gale/state/internal/delta"
)

// EachStaged calls fn with each block of the deltas that are staged for an attempt, and the name of its
// table's or journal's log, for another store's Replay. The block is valid until fn returns.
func (s *Store) EachStaged(id BatchID, fn func(log string, block []byte) error) error {
	st, err := s.stagingFor(id)
	if err != nil {
		return err
	}
	blocks, err := st.blocks()
	var buffer []byte
	for i := 0; i < len(blocks) && err == nil; i++ {
		buffer, err = st.read(buffer, blocks[i].log, blocks[i].Block)
		if err == nil {
			err = fn(blocks[i].log, buffer)
		}
	}
	return err
}

// HasStaged reports whether an attempt has any block.
func (s *Store) HasStaged(id BatchID) (bool, error) {
	st, err := s.stagingFor(id)
	if err != nil {
		return false, err
	}
	blocks, err := st.blocks()
	return len(blocks) > 0, err
}

type stagedBlock struct {
	log string
	delta.Block
}

func (st *staging) blocks() (blocks []stagedBlock, _ error) {
	st.mu.Lock()
	defer st.mu.Unlock()
	for _, log := range st.logs() {
		for _, b := range st.deltas[log].Blocks() {
			blocks = append(blocks, stagedBlock{log: log, Block: b})
		}
	}
	return blocks, st.ended
}

// Replay commits the batch that follows the head, as other stores staged it. It calls blocks, which passes what
// their EachStaged gave to add, and keeps as much as is in its share. Only one block need be in memory
// at a time. No Part may be in use. If blocks fails, nothing is committed and Replay may be repeated.
//
// The blocks go through Load and Stage as a task's rows do, and are not simply appended to the log. A store that
// was assembled from an Export may be ahead of the batch in some shards: if the batch sets "a" to 2, and the
// export already has the 3 of a later batch, "a" goes back to 2 until that batch is replayed too. Only the values
// that are really replaced say how the table's size changes.
func (s *Store) Replay(id BatchID, record []byte, blocks func(add func(log string, block []byte) error) error) error {
	if err := s.EnterEpoch(id.Attempt.Epoch); err != nil {
		return err
	}
	// This store's own tasks may have staged a part of this very attempt.
	if err := s.discardStaged(everyTxid); err != nil {
		return err
	}
	r := &replayer{store: s, id: id, previous: s.head.Load().batch}
	if err := blocks(r.add); err != nil {
		return err
	}
	if err := s.Commit(id, record); err != nil {
		return err
	}
	for _, part := range r.parts {
		if err := errors.Join(part.Publish(id), part.AwaitFlush()); err != nil {
			return err
		}
	}
	return nil
}

// replayer is the work of one call of Replay.
type replayer struct {
	store        *Store
	id, previous BatchID
	// parts has one, with all shards, for each table so far.
	parts []*Part
}

func (r *replayer) add(log string, block []byte) error {
	if table, ok := strings.CutPrefix(log, tablePrefix); ok {
		return r.stage(r.partOf(table), block)
	}
	journal, ok := strings.CutPrefix(log, journalPrefix)
	if !ok {
		return fmt.Errorf("batch %v has a delta of %q, which is no table or journal", r.id, log)
	}
	if !r.store.share.hasJournals() {
		return nil
	}
	return r.store.Append(journal, r.id, block)
}

func (r *replayer) partOf(name string) *Part {
	table := r.store.Table(name)
	for _, part := range r.parts {
		if part.table == table {
			return part
		}
	}
	part := table.Part(0, 1)
	r.parts = append(r.parts, part)
	return part
}

func (r *replayer) stage(part *Part, block []byte) error {
	keys, values, ok := r.decode(block)
	if !ok {
		return fmt.Errorf("a delta of %s for batch %v is malformed", part.table.log, r.id)
	}
	for slice := range part.Slices([]Keys{keys}) {
		sliced, rows := keys.in(slice)
		touched, err := part.Load(r.id, r.previous, []Keys{sliced})
		if err != nil {
			return err
		}
		rowOfKey := make([]int32, touched.Keys.Len())
		for i, group := range touched.Groups[0] {
			rowOfKey[group] = rows[i]
		}
		if _, err := part.Stage(values.Gather(rowOfKey)); err != nil {
			return err
		}
	}
	return nil
}

// decode returns the pairs of a block that are in the store's share.
func (r *replayer) decode(block []byte) (_ Keys, _ *batch.Column, ok bool) {
	keys := batch.NewBuilder(batch.Bytes)
	values := batch.NewBuilder(batch.Bytes)
	var hashes []uint64
	for d := (codec.Decoder{Rest: block}); d.More(); {
		shard, pairs := d.Section()
		wellFormed := !r.store.share.Has(shard) || codec.EachPair(pairs, func(key, value []byte, present bool) {
			keys.AppendBytes(key)
			hashes = append(hashes, HashIn(shard, key))
			if present {
				values.AppendBytes(value)
			} else {
				values.AppendNull()
			}
		})
		if d.Failed || !wellFormed {
			return Keys{}, nil, false
		}
	}
	return Keys{Keys: keys.Finish(), Hashes: hashes}, values.Finish(), true
}
