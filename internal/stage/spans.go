package stage

import (
	"encoding/binary"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
)

// span is one key's state in n windows in a row. A table without windows has
// spans of one, at time zero.
type span struct {
	// key is an index in spans.keys.
	key, n int32
	// start and end are those of the first window.
	start, end int64
	// value is the encoded state, and nil for a key that is being deleted.
	value []byte
	rank  int32
}

// spans is rows in their compact form, before windows are spelled out.
type spans struct {
	keys  *batch.Column
	items []span
}

func (l *Layout) slide() int64 {
	if l.Window == nil {
		return 0
	}
	return int64(l.Window.Slide)
}

func (l *Layout) lastEnd(s span) int64 { return s.end + int64(s.n-1)*l.slide() }

// A run is a span as stored. For a session its numbers are the start and the
// length, and otherwise the first window's place in its block and the count.
func appendRun(dst []byte, first, second int64, value []byte) []byte {
	return appendField(binary.AppendVarint(binary.AppendVarint(dst, first), second), value)
}

// appendSpans appends the spans of one entry. Their key is not set.
func (l *Layout) appendSpans(dst []span, key, value []byte) ([]span, error) {
	switch {
	case l.plain():
		return append(dst, span{n: 1, value: value}), nil
	case l.Ranked:
		return l.appendRanks(dst, key, value)
	case l.Window.Gap > 0:
		return appendSessions(dst, value)
	default:
		return newGrid(*l.Window).appendRuns(dst, key, value)
	}
}

func (l *Layout) appendRanks(dst []span, key, value []byte) ([]span, error) {
	f, s := fields{rest: value}, span{n: 1}
	if l.Window != nil {
		_, s.start = cutSuffix(key)
		s.end = s.start + int64(l.Window.Size)
	}
	for f.more() {
		s.rank, s.value = s.rank+1, f.ranked().value
		dst = append(dst, s)
	}
	return dst, f.err
}

func appendSessions(dst []span, value []byte) ([]span, error) {
	f := fields{rest: value}
	for f.more() {
		start := f.number()
		dst = append(dst, span{n: 1, start: start, end: start + f.number(), value: f.bytes()})
	}
	return dst, f.err
}

func (g grid) appendRuns(dst []span, key, value []byte) ([]span, error) {
	f := fields{rest: value}
	_, block := cutSuffix(key)
	for to := int64(0); f.more(); {
		from, n := f.number(), f.number()
		if from < to || n <= 0 || n > g.perBlock-from {
			return dst, errMalformed
		}
		dst, to = append(dst, span{}), from+n
		s, start := &dst[len(dst)-1], (block*g.perBlock+from)*g.slide
		s.n, s.start, s.end, s.value = int32(n), start, start+g.size, f.bytes()
	}
	return dst, f.err
}

// spans returns the spans of the entries that have values.
func (l *Layout) spans(keys, values *batch.Column) (s spans, err error) {
	groups := batch.NewBuilder(batch.Bytes)
	for i := 0; i < keys.Len() && err == nil; i++ {
		if !values.IsNull(i) {
			s.items, err = l.collect(s.items, groups, keys.Bytes(i), valueAt(values, i))
		}
	}
	s.keys = groups.Finish()
	return s, err
}

// collect appends an entry's spans to items, and their keys to groups.
func (l *Layout) collect(items []span, groups *batch.Builder, key, value []byte) ([]span, error) {
	first := len(items)
	items, err := l.appendSpans(items, key, value)
	if l.Ranked {
		for i, f := first, (fields{rest: value}); i < len(items); i++ {
			items[i].key = int32(groups.Len())
			groups.AppendBytes(f.ranked().key)
		}
		return items, err
	}
	for i := range items[first:] {
		items[first+i].key = int32(groups.Len())
	}
	if l.Window != nil {
		key, _ = cutSuffix(key)
	}
	groups.AppendBytes(key)
	return items, err
}

// within keeps, in place, the windows that end after one time and by another.
func (s spans) within(l *Layout, after, by int64) spans {
	if l.Window == nil {
		return s
	}
	kept := s.items[:0]
	for _, item := range s.items {
		if item = l.clip(item, after, by); item.n > 0 {
			kept = append(kept, item)
		}
	}
	s.items = kept
	return s
}

func (l *Layout) clip(s span, after, by int64) span {
	last, slide := l.lastEnd(s), l.slide()
	if last <= after || s.end > by {
		return span{}
	}
	if last > by {
		s.n = int32((by-s.end)/slide) + 1
	}
	if s.end <= after {
		skip := (after-s.end)/slide + 1
		s.start, s.end, s.n = s.start+skip*slide, s.end+skip*slide, s.n-int32(skip)
	}
	return s
}

// expand passes one row for each window to f, in chunks.
func (l *Layout) expand(s spans, f func(*batch.Batch) error) error {
	if len(s.items) == 0 {
		return nil
	}
	keys, err := batch.DecodeRows(l.Keys, s.keys)
	if err != nil {
		return err
	}
	for rest := s.items; len(rest) > 0; {
		var keyRows, stateRows []int32
		var starts, ends, ranks []int64
		values := batch.NewBuilder(batch.Bytes)
		for ; len(rest) > 0 && len(keyRows) < chunkRows; rest = rest[1:] {
			item := rest[0]
			for i := range int64(item.n) {
				keyRows, stateRows = append(keyRows, item.key), append(stateRows, int32(values.Len()))
				starts, ends = append(starts, item.start+i*l.slide()), append(ends, item.end+i*l.slide())
			}
			ranks = append(ranks, int64(item.rank))
			values.AppendBytes(item.value)
		}
		state, err := batch.DecodeRows(l.State, values.Finish())
		if err != nil {
			return err
		}
		columns := gatherAll(keys, keyRows)
		if l.Window != nil {
			columns = append(columns, timesColumn(starts), timesColumn(ends))
		}
		for _, i := range l.Results {
			columns = append(columns, state[i].Gather(stateRows))
		}
		if l.Ranked {
			columns = append(columns, columnOf(batch.Int, ranks, (*batch.Builder).AppendInt))
		}
		if err := f(batch.New(l.Schema(), columns, len(keyRows))); err != nil {
			return err
		}
	}
	return nil
}

// pushSpans ends a batch with the rows of spans. A closed window's row has the
// window's last instant as its event time, so it is never late for a later window.
func (o *output) pushSpans(w *work, l Layout, s spans) error {
	if !o.wanted() {
		return nil
	}
	err := l.expand(s, func(rows *batch.Batch) error {
		if o.Time.ID == 0 {
			return o.push(w, rows.Columns(), rows.Len())
		}
		times := slices.Clone(rows.Column(len(l.Keys) + 1).Ints())
		for i := range times {
			times[i]--
		}
		ties := lo.Ternary(l.Ranked, rows.Columns()[len(rows.Columns())-1:], rows.Columns()[:len(l.Keys)])
		return o.pushStamped(w, rows.Columns(), rows.Len(), stamp{times: times, order: byTimeAnd(times, ties)})
	})
	if err != nil {
		return err
	}
	return o.next.finish(w)
}
