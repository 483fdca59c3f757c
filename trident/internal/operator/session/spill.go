package session

import (
	"bytes"
	"encoding/binary"

	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/keyed"
	"github.com/galestream/gale/trident/internal/operator"
	"github.com/galestream/gale/trident/internal/table"
	"github.com/galestream/gale/trident/internal/task"
)

// While the watermark is held back, as in a backfill, a key gathers open sessions without end. So once
// its entry has more than maxInline, all but the latest are spilled to entries of their own, each with its own
// timer. The key's collection indexes them by their ends, so that a row can find those that it joins:
//
//	collection   end 12: start 0    end 35: start 25
//	entries      key, 0: [0, 12)    key, 25: [25, 35)    key, OpenSessions: [50, 60)
//
// A key's latest open session is never spilled. So a row that is not before it, as in ordered input, needs no index.
const maxInline, keptInline = 16, 4

func (u *update) index(s interval) error {
	start := binary.AppendVarint(nil, s.start)
	return u.spilled.Of(u.shard(s.key), u.keyOf(s.key)).Put(task.AppendTimeOrder(nil, s.end), start)
}

// addSpilled takes back the spilled sessions that the first intervals, those of the rows, overlap.
// latest has the start of each key's latest session.
func (u *update) addSpilled(rows int, latest []int64) error {
	if rows == 0 {
		return nil
	}
	if unused, err := u.spilled.Unused(); unused || err != nil {
		return err
	}
	for i := range rows {
		row := u.intervals[i]
		if row.start >= latest[row.key] {
			continue
		}
		if err := u.unspill(row); err != nil {
			return err
		}
	}
	return nil
}

func (u *update) unspill(row interval) error {
	index := u.spilled.Of(u.shard(row.key), u.keyOf(row.key))
	var ends [][]byte
	var starts []int64
	err := index.Ascend(task.AppendTimeOrder(nil, row.start+1), func(end, value []byte) bool {
		start, _ := binary.Varint(value)
		if start < row.end {
			ends = append(ends, end)
			starts = append(starts, start)
		}
		return start < row.end
	})
	if err != nil {
		return err
	}
	for i, start := range starts {
		entry := u.appendEntry(nil, row.key, start)
		if _, err := u.addEntry(row.key, entry); err != nil {
			return err
		}
		u.writes.Put(u.shard(row.key), entry, nil)
		if err := index.Delete(ends[i]); err != nil {
			return err
		}
	}
	return nil
}

// unindexClosed takes the sessions that have closed out of the collections of the keys whose entries are due.
func (s *sessions) unindexClosed(b *operator.Batch, due state.Keys) error {
	if len(due.Hashes) == 0 {
		return nil
	}
	if unused, err := s.spilled.Unused(); unused || err != nil {
		return err
	}
	watermarks, err := s.Watermarks(b.To, due.Keys)
	if err != nil {
		return err
	}
	for i, hash := range due.Hashes {
		key, suffix := table.CutSuffix(due.Keys.Bytes(i))
		if suffix == table.OpenSessions {
			continue
		}
		if err := deleteThrough(s.spilled.Of(state.ShardOf(hash), key), watermarks(i)); err != nil {
			return err
		}
	}
	return nil
}

func deleteThrough(index *keyed.Collection, watermark int64) error {
	last := task.AppendTimeOrder(nil, watermark)
	var closed [][]byte
	err := index.Ascend(nil, func(end, _ []byte) bool {
		if bytes.Compare(end, last) > 0 {
			return false
		}
		closed = append(closed, end)
		return true
	})
	for i := 0; i < len(closed) && err == nil; i++ {
		err = index.Delete(closed[i])
	}
	return err
}
