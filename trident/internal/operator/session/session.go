// Package session keeps a table of session windows.
package session

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/keyed"
	"github.com/galestream/gale/trident/internal/keyindex"
	"github.com/galestream/gale/trident/internal/operator"
	"github.com/galestream/gale/trident/internal/operator/window"
	"github.com/galestream/gale/trident/internal/shuffle"
	"github.com/galestream/gale/trident/internal/table"
	"github.com/galestream/gale/trident/internal/task"
)

// Sessions describes the operator. Its aggregators must have a merge.
type Sessions struct {
	window.Table
	Grouping *shuffle.Grouping
}

// Bolt implements task.Spec.
func (s *Sessions) Bolt(budget *task.Budget) func() core.Bolt {
	return operator.Bolt(budget, s.State, func(c *operator.Context) operator.Operator {
		return &sessions{
			Closer: window.NewCloser(c, &s.Table), spilled: c.Collections(),
			gap: int64(s.Grouping.Window.Gap), accs: shuffle.NewAccumulators(s.Grouping),
		}
	})
}

type sessions struct {
	*window.Closer
	// spilled has the index of each key's open sessions that are in entries of their own: see spill.go.
	spilled *keyed.Collections
	gap     int64
	accs    shuffle.Accumulators
	entries keyindex.Index
}

// interval is an open session, or the time that some rows keep one open for.
type interval struct {
	key        uint32
	start, end int64
	// It is a row of a part, or of the stored sessions if part is one past the last.
	part, row int32
}

func (s *sessions) Process(b *operator.Batch) error {
	due, err := s.DueEntries(b)
	if err != nil {
		return err
	}
	intervals, open := s.intervalsOf(b.Parts, due)
	watermarks, err := s.Watermarks(b.To, open.Keys)
	if err != nil {
		return err
	}
	u := &update{sessions: s, open: open, watermarks: watermarks, intervals: intervals, storedPart: int32(len(b.Parts))}
	stored, err := u.addStored()
	if err != nil {
		return err
	}
	groups := lo.Map(b.Parts, func(p task.Part, _ int) []uint32 { return make([]uint32, p.Len()) })
	storedGroups := make([]uint32, stored[0].Len())
	merged := merge(u.intervals, open.Keys.Len(), append(groups, storedGroups))

	s.accs.Init(len(merged))
	if err := s.accs.Merge(storedGroups, stored); err != nil {
		return err
	}
	if err := s.accs.AddParts(b.Parts, groups); err != nil {
		return err
	}
	state, err := s.accs.State()
	if err != nil {
		return err
	}

	if err := u.file(merged, batch.EncodeRows(state, len(merged))); err != nil {
		return err
	}
	if err := s.unindexClosed(b, due); err != nil {
		return err
	}
	touched, err := s.Values.Load(b.Work, due, u.writes.Keys.Finish())
	if err != nil {
		return err
	}
	values := u.writes.Over(touched)
	if err := s.Write(b, touched, values, touched.Groups[0]); err != nil {
		return err
	}
	return s.NotifyEntries(b, touched, values)
}

// intervalsOf returns the rows' intervals, and the entries of open sessions that the batch touches.
func (s *sessions) intervalsOf(parts task.Parts, due state.Keys) (intervals []interval, open state.Keys) {
	rows := lo.SumBy(parts, task.Part.Len)
	entries := keyed.NewKeyList(rows+len(due.Hashes), due.Keys.Size()+lo.SumBy(parts, func(p task.Part) int { return p.Keys.Size() }))
	intervals = make([]interval, 0, rows)
	var entry []byte
	for p, part := range parts {
		for row, hash := range part.Hashes.Uints() {
			key, t, _ := shuffle.CutPane(part.Keys.Bytes(row))
			entry = table.WithSuffix(entry[:0], key, table.OpenSessions)
			entries.Add(state.ShardOf(hash), entry)
			intervals = append(intervals, interval{start: t, end: t + s.gap, part: int32(p), row: int32(row)})
		}
	}
	for i, hash := range due.Hashes {
		if _, suffix := table.CutSuffix(due.Keys.Bytes(i)); suffix == table.OpenSessions {
			entries.Add(state.ShardOf(hash), due.Keys.Bytes(i))
		}
	}
	all := entries.Finish()
	defer batch.Recycle(all.Keys)
	for i, key := range s.entries.AssignHashed(all)[:len(intervals)] {
		intervals[i].key = key
	}
	open.Keys, open.Hashes = s.entries.Take()
	return intervals, open
}

// update is what a batch does to the open sessions of some keys.
type update struct {
	*sessions
	// open has the keys' entries, and watermarks the time by which each one's sessions have closed.
	open       state.Keys
	watermarks func(key int) int64
	// intervals begins with those of the rows. The stored sessions after them are of storedPart, and have their state in stored.
	intervals  []interval
	storedPart int32
	stored     *batch.Builder
	writes     keyed.Writes
	scratch    []table.Span
}

// addStored adds the committed open sessions that the rows may join, and returns their state.
func (u *update) addStored() ([]*batch.Column, error) {
	rows := len(u.intervals)
	u.stored = batch.NewBuilder(batch.Bytes)
	keys := u.open.Keys.Len()
	u.stored.Grow(keys, 0)
	u.intervals = slices.Grow(u.intervals, keys)
	// Each key writes its entry, and each row may close a session.
	u.writes = keyed.NewWrites(keys+rows, u.open.Keys.Size()/max(keys, 1)*(keys+rows))
	latest := make([]int64, keys)
	for key := range latest {
		var err error
		latest[key], err = u.addEntry(uint32(key), u.open.Keys.Bytes(key))
		if err != nil {
			return nil, err
		}
	}
	if err := u.addSpilled(rows, latest); err != nil {
		return nil, err
	}
	stored, err := batch.DecodeRows(u.Layout.State, u.stored.Finish())
	return stored, u.Values.Wrap(err)
}

func (u *update) shard(key uint32) int { return state.ShardOf(u.open.Hashes[key]) }

// addEntry adds the sessions in one of a key's entries. It returns the start of the last, or NoTime.
func (u *update) addEntry(key uint32, entry []byte) (latest int64, _ error) {
	value, err := u.Values.Get(u.shard(key), entry)
	if err != nil {
		return 0, err
	}
	u.scratch, err = u.Layout.EntrySpans(u.scratch[:0], entry, value)
	latest = protocol.NoTime
	for _, item := range u.scratch {
		u.intervals = append(u.intervals, interval{key, item.Start, item.End, u.storedPart, int32(u.stored.Len())})
		u.stored.AppendBytes(item.Value)
		latest = item.Start
	}
	return latest, u.Values.Wrap(err)
}

// merge joins the intervals that overlap into sessions, by key and time, and notes each one's session in groups.
// With a gap of 10, a stored session [0, 12) and rows at 25 and 11 make [0, 21) and [25, 35).
func merge(intervals []interval, keys int, groups [][]uint32) []interval {
	byKey := keyindex.Bucket(lo.Map(intervals, func(i interval, _ int) uint32 { return i.key }), keys)
	sessions := make([]interval, 0, len(intervals))
	var own []interval
	for key := range keys {
		own = own[:0]
		for _, i := range byKey.Of(key) {
			own = append(own, intervals[i])
		}
		slices.SortFunc(own, func(a, b interval) int { return cmp.Compare(a.start, b.start) })
		for i, next := range own {
			if last := len(sessions) - 1; i > 0 && next.start < sessions[last].end {
				sessions[last].end = max(sessions[last].end, next.end)
			} else {
				sessions = append(sessions, next)
			}
			groups[next.part][next.row] = uint32(len(sessions) - 1)
		}
	}
	return sessions
}

// file puts each session into its entry. values has their state.
func (u *update) file(sessions []interval, values *batch.Column) error {
	// Each entry's value is a part of the arena.
	const spanHeader = 16
	arena := make([]byte, 0, values.Size()+spanHeader*len(sessions))
	var entry []byte
	next := 0
	for key := range uint32(u.open.Keys.Len()) {
		end := next
		for end < len(sessions) && sessions[end].key == key {
			end++
		}
		firstOpen := next
		for firstOpen < end && sessions[firstOpen].end <= u.watermarks(int(key)) {
			firstOpen++
		}
		firstInline := firstOpen
		if end-firstOpen > maxInline {
			firstInline = end - keptInline
		}
		var inline []byte
		for ; next < end; next++ {
			s, start := sessions[next], len(arena)
			arena = table.AppendSpan(arena, s.start, s.end-s.start, values.Bytes(next))
			if next >= firstInline {
				inline = arena[start-len(inline):]
				continue
			}
			entry = u.appendEntry(entry[:0], key, s.start)
			u.writes.Put(u.shard(key), entry, arena[start:])
			if next < firstOpen {
				continue
			}
			if err := u.index(s); err != nil {
				return err
			}
		}
		u.writes.Put(u.shard(key), u.open.Keys.Bytes(int(key)), inline)
	}
	return nil
}

// appendEntry appends the entry of a session that is not among its key's others.
func (u *update) appendEntry(dst []byte, key uint32, start int64) []byte {
	return table.WithSuffix(dst, u.keyOf(key), start)
}

func (u *update) keyOf(key uint32) []byte {
	encoded, _ := table.CutSuffix(u.open.Keys.Bytes(int(key)))
	return encoded
}
