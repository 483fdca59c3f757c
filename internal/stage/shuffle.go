package stage

import "github.com/galestream/gale/batch"

const (
	// maxCombined keeps a combiner's table within the processor's cache.
	maxCombined = 1 << 16
	// A combiner that saw at least minSample rows and removed under a quarter of
	// them is skipped for the next restFactor times as many.
	minSample  = 1 << 12
	restFactor = 16
)

// Shuffle sends rows by their keys to a bolt that aggregates them.
type Shuffle struct {
	Grouping *Grouping
	To       string
}

func (s *Shuffle) start() operator {
	return &shuffle{Shuffle: s, grouper: newGrouper(s.Grouping), stateSchema: s.Grouping.Layout().State}
}

type shuffle struct {
	*Shuffle
	grouper
	stateSchema batch.Schema
	// rest counts the rows that are still to go around the combiner.
	rest   int
	hashes []uint64
}

func (s *shuffle) push(w *work, r rows) error {
	r, keys := s.keysOf(w, r)
	if s.Grouping.Order.ID != 0 || s.rest > 0 {
		s.rest = max(0, s.rest-r.n)
		s.hashes = s.hashing(r).all(s.hashes[:0], keys)
		w.sendAndRecycleKeys(s.To, data{Rows: keyed(keys, s.hashes, s.sent.Schema(), r.values(s.sent))})
		return nil
	}
	c, err := s.combine(w, r, keys)
	if err == nil && c.keys.len() >= maxCombined {
		return s.finish(w)
	}
	return err
}

func (s *shuffle) finish(w *work) error {
	c := w.combiners[s.Grouping]
	if c == nil {
		return nil
	}
	if c.rows >= minSample && 4*c.keys.len() > 3*c.rows {
		s.rest = restFactor * c.rows
	}
	keys, hashes, partial, err := s.drain(w)
	if err == nil {
		w.sendAndRecycleKeys(s.To, data{Rows: keyed(keys, hashes, s.stateSchema, partial), Combined: true})
		if s.Grouping.forgets() {
			batch.Recycle(partial...)
		}
	}
	return err
}
