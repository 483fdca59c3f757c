package shuffle

import (
	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/trident/internal/task"
)

const (
	// maxCombined keeps a combiner's table within the processor's cache.
	maxCombined = 1 << 16
	// A combiner that saw at least minSample rows and removed under a quarter of
	// them is bypassed for the next bypassFactor times as many.
	minSample    = 1 << 12
	bypassFactor = 16
)

// Shuffle sends rows by their keys to a bolt that aggregates them.
type Shuffle struct {
	Grouping *Grouping
	To       string
}

// Open implements task.Chained.
func (s *Shuffle) Open() task.Consumer {
	return &shuffle{Shuffle: s, Combiner: NewCombiner(s.Grouping), stateSchema: s.Grouping.Layout().State}
}

type shuffle struct {
	*Shuffle
	*Combiner
	stateSchema batch.Schema
	// bypass counts the rows that are still to go around the combiner.
	bypass int
	hashes []uint64
}

func (s *shuffle) Push(w *task.Work, r task.Rows) error {
	r, keys := s.KeysOf(w, r)
	if s.Grouping.Order.ID != 0 || s.bypass > 0 {
		s.bypass = max(0, s.bypass-r.Len())
		s.hashes = s.hashAll(s.hashes[:0], keys)
		p := Keyed(keys, s.hashes, s.inputs.Schema(), r.Values(s.inputs))
		p.Order = r.Columns[s.Grouping.Order.ID]
		sendAndRecycleKeys(w, s.To, p)
		return nil
	}
	if r.Len() == 0 {
		return nil
	}
	if err := s.Add(w, r, keys); err != nil {
		return err
	}
	if s.partial(w).keys.Len() >= maxCombined {
		return s.Flush(w)
	}
	return nil
}

func (s *shuffle) Flush(w *task.Work) error {
	held := *s.current(w)
	if held == nil {
		return nil
	}
	if held.rows >= minSample && 4*held.keys.Len() > 3*held.rows {
		s.bypass = bypassFactor * held.rows
	}
	keys, hashes, state, err := s.Drain(w)
	if err != nil {
		return err
	}
	p := Keyed(keys, hashes, s.stateSchema, state)
	p.Combined = true
	sendAndRecycleKeys(w, s.To, p)
	if s.Grouping.Forgets() {
		batch.Recycle(state...)
	}
	return nil
}
