package stage

import (
	"cmp"
	"math"
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/state"
)

// openSessions is the suffix of the entry that has all of a key's open sessions.
// A closed session moves to an entry of its own, whose suffix is its start, so
// that the sessions which are kept do not slow the key's later rows.
const openSessions = math.MaxInt64

// Sessions describes the bolt that keeps a table of session windows. Its
// aggregators must have a merge.
type Sessions struct {
	Kept
	Grouping *Grouping
}

// NewBolt returns one task.
func (s *Sessions) NewBolt() core.Bolt {
	return &batchBolt{head: &sessionsHead{kept: kept{Kept: &s.Kept}, grouping: s.Grouping}}
}

type sessionsHead struct {
	kept
	grouping *Grouping
	accs     accumulators
}

// stretch is an open session, or the time that some rows keep one open for.
type stretch struct {
	key        uint32
	start, end int64
	// It is a row of a part, or of the stored sessions if part is one past the last.
	part, row int32
}

func (h *sessionsHead) begin(t *task) {
	h.kept.begin(t)
	h.accs = newAccumulators(h.grouping)
}

func (h *sessionsHead) finish(w *work) error {
	due, err := h.dueEntries(w)
	if err != nil {
		return err
	}
	stretches, open := h.stretchesOf(w.parts, due)
	stretches, stored, err := h.withStored(stretches, open, int32(len(w.parts)))
	if err != nil {
		return err
	}
	groups := make([][]uint32, len(w.parts)+1)
	for i, part := range w.parts {
		groups[i] = make([]uint32, part.Rows.Len())
	}
	groups[len(w.parts)] = make([]uint32, stored[0].Len())
	sessions := mergeStretches(stretches, groups)

	h.accs.init(len(sessions))
	if err := h.accs.merge(groups[len(w.parts)], stored); err != nil {
		return err
	}
	if err := h.accs.feedParts(w.parts, groups); err != nil {
		return err
	}
	state, err := h.accs.state()
	if err != nil {
		return err
	}
	_, watermark := h.watermarks(w)
	ws := fileSessions(open, sessions, batch.EncodeRows(state, len(sessions)), watermark)
	touched, err := h.entries.load(w, due, ws.keys.finish())
	if err != nil {
		return err
	}
	return h.conclude(w, touched, batch.BytesColumn(ws.over(touched)), touched.Groups[0])
}

// stretchesOf returns the rows' stretches, and the entries of open sessions that the batch touches.
func (h *sessionsHead) stretchesOf(parts []data, due state.Keys) (stretches []stretch, open state.Keys) {
	var entries keyList
	var entry []byte
	for p, part := range parts {
		for row, hash := range part.Rows.Column(1).Uints() {
			key, t := cutSuffix(part.Rows.Column(0).Bytes(row))
			entry = withSuffix(entry[:0], key, openSessions)
			entries.add(state.ShardOf(hash), entry)
			stretches = append(stretches, stretch{start: t, end: t + int64(h.grouping.Window.Gap), part: int32(p), row: int32(row)})
		}
	}
	for i, hash := range due.Hashes {
		if _, suffix := cutSuffix(due.Keys.Bytes(i)); suffix == openSessions {
			entries.add(state.ShardOf(hash), due.Keys.Bytes(i))
		}
	}
	var index keyIndex
	all := entries.finish()
	for i, key := range index.assign(nil, all.Keys, given(all.Hashes))[:len(stretches)] {
		stretches[i].key = key
	}
	open.Keys, open.Hashes = index.take()
	return stretches, open
}

// withStored adds the committed open sessions, and returns their state.
func (h *sessionsHead) withStored(stretches []stretch, open state.Keys, part int32) ([]stretch, []*batch.Column, error) {
	values := batch.NewBuilder(batch.Bytes)
	var items []span
	for key, hash := range open.Hashes {
		value, err := h.entries.get(state.ShardOf(hash), open.Keys.Bytes(key))
		if err != nil {
			return nil, nil, err
		}
		if items, err = appendSessions(items[:0], value); err != nil {
			return nil, nil, h.entries.blame(err)
		}
		for _, item := range items {
			stretches = append(stretches, stretch{uint32(key), item.start, item.end, part, int32(values.Len())})
			values.AppendBytes(item.value)
		}
	}
	stored, err := batch.DecodeRows(h.Layout.State, values.Finish())
	return stretches, stored, h.entries.blame(err)
}

// mergeStretches joins those that overlap into sessions, by key and time, and notes each one's session in groups.
func mergeStretches(stretches []stretch, groups [][]uint32) (sessions []stretch) {
	slices.SortFunc(stretches, func(a, b stretch) int { return cmp.Or(cmp.Compare(a.key, b.key), cmp.Compare(a.start, b.start)) })
	for _, s := range stretches {
		if n := len(sessions); n > 0 && sessions[n-1].key == s.key && s.start < sessions[n-1].end {
			sessions[n-1].end = max(sessions[n-1].end, s.end)
		} else {
			sessions = append(sessions, s)
		}
		groups[s.part][s.row] = uint32(len(sessions) - 1)
	}
	return sessions
}

// fileSessions puts each session into its entry.
func fileSessions(open state.Keys, sessions []stretch, values *batch.Column, watermark int64) *writes {
	ws, next := new(writes), 0
	for i, hash := range open.Hashes {
		key, _ := cutSuffix(open.Keys.Bytes(i))
		var still []byte
		for ; next < len(sessions) && sessions[next].key == uint32(i); next++ {
			if s := sessions[next]; s.end > watermark {
				still = appendRun(still, s.start, s.end-s.start, values.Bytes(next))
			} else {
				ws.put(state.ShardOf(hash), withSuffix(nil, key, s.start), appendRun(nil, s.start, s.end-s.start, values.Bytes(next)))
			}
		}
		ws.put(state.ShardOf(hash), open.Keys.Bytes(i), still)
	}
	return ws
}
