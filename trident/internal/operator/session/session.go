// Package session keeps a table of session windows.
package session

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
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
		return &sessions{Closer: window.NewCloser(c, &s.Table), gap: int64(s.Grouping.Window.Gap), accs: shuffle.NewAccumulators(s.Grouping)}
	})
}

type sessions struct {
	*window.Closer
	gap  int64
	accs shuffle.Accumulators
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
	intervals, stored, err := s.withStored(intervals, open, int32(len(b.Parts)))
	if err != nil {
		return err
	}
	groups := lo.Map(b.Parts, func(p task.Part, _ int) []uint32 { return make([]uint32, p.Len()) })
	storedGroups := make([]uint32, stored[0].Len())
	merged := merge(intervals, append(groups, storedGroups))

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

	watermarks, err := s.Watermarks(b.To, open.Keys)
	if err != nil {
		return err
	}
	writes := file(open, merged, batch.EncodeRows(state, len(merged)), watermarks)
	touched, err := s.Values.Load(b.Work, due, writes.Keys.Finish())
	if err != nil {
		return err
	}
	values := writes.Over(touched)
	if err := s.Write(b, touched, values, touched.Groups[0]); err != nil {
		return err
	}
	return s.Notify(b, touched.Keys, values, nil) // sessions cannot be ranked
}

// intervalsOf returns the rows' intervals, and the entries of open sessions that the batch touches.
func (s *sessions) intervalsOf(parts task.Parts, due state.Keys) (intervals []interval, open state.Keys) {
	var entries keyed.KeyList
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
	var index keyindex.Index
	for i, key := range index.AssignHashed(entries.Finish())[:len(intervals)] {
		intervals[i].key = key
	}
	open.Keys, open.Hashes = index.Take()
	return intervals, open
}

// withStored adds the committed open sessions, and returns their state.
func (s *sessions) withStored(intervals []interval, open state.Keys, part int32) ([]interval, []*batch.Column, error) {
	values := batch.NewBuilder(batch.Bytes)
	var items []table.Span
	for key, hash := range open.Hashes {
		entry := open.Keys.Bytes(key)
		value, err := s.Values.Get(state.ShardOf(hash), entry)
		if err != nil {
			return nil, nil, err
		}
		items, err = s.Layout.EntrySpans(items[:0], entry, value)
		if err != nil {
			return nil, nil, s.Values.Wrap(err)
		}
		for _, item := range items {
			intervals = append(intervals, interval{uint32(key), item.Start, item.End, part, int32(values.Len())})
			values.AppendBytes(item.Value)
		}
	}
	stored, err := batch.DecodeRows(s.Layout.State, values.Finish())
	return intervals, stored, s.Values.Wrap(err)
}

// merge joins the intervals that overlap into sessions, by key and time, and notes each one's session in groups.
// With a gap of 10, a stored session [0, 12) and rows at 25 and 11 make [0, 21) and [25, 35).
func merge(intervals []interval, groups [][]uint32) (sessions []interval) {
	slices.SortFunc(intervals, func(a, b interval) int { return cmp.Or(cmp.Compare(a.key, b.key), cmp.Compare(a.start, b.start)) })
	for _, next := range intervals {
		if n := len(sessions); n > 0 && sessions[n-1].key == next.key && next.start < sessions[n-1].end {
			sessions[n-1].end = max(sessions[n-1].end, next.end)
		} else {
			sessions = append(sessions, next)
		}
		groups[next.part][next.row] = uint32(len(sessions) - 1)
	}
	return sessions
}

// file puts each session into its entry.
func file(open state.Keys, sessions []interval, values *batch.Column, watermarks func(key int) int64) *keyed.Writes {
	writes := new(keyed.Writes)
	next := 0
	for i, hash := range open.Hashes {
		shard := state.ShardOf(hash)
		key, _ := table.CutSuffix(open.Keys.Bytes(i))
		var stillOpen []byte
		for ; next < len(sessions) && sessions[next].key == uint32(i); next++ {
			s := sessions[next]
			if s.end > watermarks(i) {
				stillOpen = table.AppendSpan(stillOpen, s.start, s.end-s.start, values.Bytes(next))
			} else {
				writes.Put(shard, table.WithSuffix(nil, key, s.start), table.AppendSpan(nil, s.start, s.end-s.start, values.Bytes(next)))
			}
		}
		writes.Put(shard, open.Keys.Bytes(i), stillOpen)
	}
	return writes
}
