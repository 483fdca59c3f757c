package stage

import (
	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
)

// noteSpellings passes on what a decoder has seen, for the coordinator to compare.
func (w *work) noteSpellings(stream string, seen []batch.Spelling) {
	if len(seen) == 0 {
		return
	}
	if w.decoded.Spellings == nil {
		w.decoded.Spellings = map[string][]batch.Spelling{}
	}
	w.decoded.Spellings[stream] = lo.Union(w.decoded.Spellings[stream], seen)
}
