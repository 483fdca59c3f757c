package shuffle

import (
	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/trident/internal/table"
	"github.com/galestream/gale/trident/internal/task"
)

const (
	// maxCombined keeps a combiner's table within the processor's cache.
	maxCombined = 1 << 16
	// A combiner is judged once it has seen minSampleRows or minSampleBytes. If it did
	// not pay, it is bypassed for many times as many rows, and for twice as long each time in a row.
	minSampleRows        = 1 << 12
	minSampleBytes       = 1 << 20
	minBypass, maxBypass = 16, 256
)

// volume measures keyed rows as they go through a shuffle.
type volume struct{ rows, bytes int }

func (v *volume) add(keys *batch.Column, values []*batch.Column) {
	const hashSize = 8
	v.rows += keys.Len()
	v.bytes += keys.Size() + hashSize*keys.Len()
	for _, column := range values {
		v.bytes += column.Size()
	}
}

// wasted reports whether a combiner is seen not to pay: it removed under a quarter
// of the rows, or its partial states are larger than the rows that they replace.
func wasted(in, out volume) bool {
	if in.rows < minSampleRows && in.bytes < minSampleBytes {
		return false
	}
	return 4*out.rows > 3*in.rows || out.bytes > in.bytes
}

// Shuffle sends rows by their keys to a bolt that aggregates them.
type Shuffle struct {
	Grouping *Grouping
	// Grid is that of the Grouping's windows, in this run.
	Grid table.Grid
	To   string
}

// Open implements task.Chained.
func (s *Shuffle) Open() task.Consumer {
	combiner := NewCombiner(s.Grouping)
	combiner.paner.grid = s.Grid
	return &shuffle{Shuffle: s, Combiner: combiner, stateSchema: s.Grouping.Layout().State}
}

type shuffle struct {
	*Shuffle
	*Combiner
	stateSchema batch.Schema
	// bypass counts the rows that are still to go around the combiner.
	bypass int
	// factor is that of the last bypass, or zero if the combiner has paid since.
	factor int
	hashes []uint64
}

func (s *shuffle) Push(w *task.Work, r task.Rows) error {
	r, keys := s.KeysOf(w, r)
	if s.Grouping.Order.ID != 0 || s.bypass > 0 {
		s.bypass = max(0, s.bypass-r.Len())
		s.hashes = s.hashAll(s.hashes[:0], keys)
		p := Keyed(keys, s.hashes, s.inputs.Schema(), r.Values(s.inputs))
		p.Order = r.Columns[s.Grouping.Order.ID]
		s.send(w, p)
		return nil
	}
	if r.Len() == 0 {
		return nil
	}
	if err := s.Add(w, r, keys); err != nil {
		return err
	}
	if held := s.partial(w); held.keys.Len() >= maxCombined || held.size() >= w.Task.Share().Bytes {
		return s.Flush(w)
	}
	return nil
}

func (s *shuffle) Flush(w *task.Work) error {
	held := *s.current(w)
	if held == nil {
		return nil
	}
	in := held.added
	keys, hashes, state, err := s.Drain(w)
	if err != nil {
		return err
	}
	var out volume
	out.add(keys, state)
	if wasted(in, out) {
		s.factor = min(max(2*s.factor, minBypass), maxBypass)
		s.bypass = s.factor * in.rows
	} else {
		s.factor = 0
	}
	p := Keyed(keys, hashes, s.stateSchema, state)
	p.Combined = true
	s.send(w, p)
	if s.Grouping.Forgets() {
		batch.Recycle(state...)
	}
	return nil
}

// send recycles the part's keys and their hashes.
func (s *shuffle) send(w *task.Work, p task.Part) {
	if p.Order == nil {
		w.SendByShard(s.To, p)
	} else {
		w.SendByKey(s.To, p)
	}
	batch.Recycle(p.Keys, p.Hashes)
}
