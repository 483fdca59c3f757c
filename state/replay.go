package state

import (
	"errors"
	"fmt"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/galestream/gale/batch"
)

// HasDelta reports whether this store's tasks prepared a delta, and it awaits its commit.
func (s *Store) HasDelta(id BatchID, delta Delta) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.staged[stagedID{id, delta}].usable
}

// AppendDelta appends to dst the bytes of such a delta, for another store's Replay.
func (s *Store) AppendDelta(dst []byte, id BatchID, delta Delta) ([]byte, error) {
	s.mu.Lock()
	data := s.staged[stagedID{id, delta}].data
	s.mu.Unlock()
	if data != nil {
		return append(dst, data...), nil
	}
	r := s.db.Reader()
	defer r.Close()
	return s.readDelta(r, dst, stagedID{id, delta})
}

// Shipped is a delta that another store wrote, with its bytes.
type Shipped struct {
	Delta
	Data []byte
}

// Intact reports whether the bytes are the delta's.
func (d Shipped) Intact() bool {
	return int64(len(d.Data)) == d.Size && xxh3.Hash(d.Data) == d.Checksum
}

// Replay commits the batch that follows the head, with as much of its deltas as is
// in the store's share. They must be intact, and no Part may be in use.
func (s *Store) Replay(id BatchID, deltas []Shipped, record []byte) error {
	if err := s.EnterEpoch(id.Attempt.Epoch); err != nil {
		return err
	}
	var own []Delta
	tables := map[string][][]byte{}
	for _, d := range deltas {
		if table, ok := strings.CutPrefix(d.Name, tableLog("")); ok {
			tables[table] = append(tables[table], d.Data)
		} else if s.share.Has(0) {
			entry, err := s.write(d.Name, d.Task, id, d.Data)
			if err != nil {
				return err
			}
			own = append(own, entry)
		}
	}
	var parts []*Part
	for table, data := range tables {
		part := s.Table(table).Part(0, 1)
		delta, err := part.replay(id, data)
		if err != nil {
			return err
		}
		own, parts = append(own, delta), append(parts, part)
	}
	err := s.Commit(id, own, record)
	for i := 0; i < len(parts) && err == nil; i++ {
		err = errors.Join(parts[i].Publish(id), parts[i].Sync())
	}
	return err
}

// replay prepares the values that some deltas give to keys of the store's share.
func (p *Part) replay(id BatchID, deltas [][]byte) (Delta, error) {
	s, keys, values := p.table.store, batch.NewBuilder(batch.Bytes), batch.NewBuilder(batch.Bytes)
	var hashes []uint64
	for _, delta := range deltas {
		for d := (decoder{rest: delta}); d.more(); {
			shard, pairs := d.section()
			wellFormed := !s.share.Has(shard) || eachPair(pairs, func(key, value []byte, present bool) {
				keys.AppendBytes(key)
				hashes = append(hashes, HashIn(shard, key))
				if present {
					values.AppendBytes(value)
				} else {
					values.AppendNull()
				}
			})
			if d.failed || !wellFormed {
				return Delta{}, fmt.Errorf("a delta of %s for %v is malformed", p.table.log, id)
			}
		}
	}
	touched, err := p.Load(id, s.head.Load().batch, []Keys{{Keys: keys.Finish(), Hashes: hashes}})
	if err != nil {
		return Delta{}, err
	}
	rows := make([]int32, touched.Keys.Len())
	for row, group := range touched.Groups[0] {
		rows[group] = int32(row)
	}
	return p.Prepare(values.Finish().Gather(rows))
}
