package coordinator

import (
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
)

// keepSpellings holds each field that could be read from two keys, such as q and Q, to one of them
// over all the tasks and runs of its stream. A second key stops the job, as a second currency does.
func (m *machine) keepSpellings(f *flight) error {
	before := m.streamsBefore(f)
	for _, name := range slices.Sorted(maps.Keys(f.streams)) {
		var seen []batch.Spelling
		for _, d := range f.decoded {
			seen = append(seen, d.Spellings[name]...)
		}
		known, err := withSpellings(before[name].Spellings, seen)
		if err != nil {
			return fmt.Errorf("stream %s: %w", name, err)
		}
		stream := f.streams[name]
		stream.Spellings = known
		f.streams[name] = stream
	}
	return nil
}

// withSpellings adds those of fields that had none so far, to a copy of known.
func withSpellings(known map[string]string, seen []batch.Spelling) (map[string]string, error) {
	for _, next := range seen {
		first, ok := known[next.Field]
		if !ok {
			known = lo.Assign(known, map[string]string{next.Field: next.Key})
		} else if first != next.Key {
			return nil, fmt.Errorf("field %q: some records have it as %q and some as %q; %s",
				next.Field, max(first, next.Key), min(first, next.Key), next.Advice)
		}
	}
	return known, nil
}
