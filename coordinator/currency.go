package coordinator

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/galestream/gale/batch"
)

// keepCurrencies holds each column of a stream to one currency, over all its files, partitions and runs.
// Batches come here in order, and before them is the last commit.
//
// A second currency stops the job. It cannot be made a dead letter, because which of the
// two came first would depend on how the partitions were read.
func (m *machine) keepCurrencies(f *flight) error {
	before := m.streamsBefore(f)
	for _, name := range slices.Sorted(maps.Keys(f.streams)) {
		var seen []batch.Currency
		for _, d := range f.decoded {
			seen = append(seen, d.Currencies[name]...)
		}
		known, err := withCurrencies(before[name].Currencies, seen)
		if err != nil {
			return fmt.Errorf("stream %s: %w", name, err)
		}
		stream := f.streams[name]
		stream.Currencies = known
		f.streams[name] = stream
	}
	return nil
}

// streamsBefore returns the streams as the batch before f leaves them.
func (m *machine) streamsBefore(f *flight) map[string]Stream {
	if i := slices.Index(m.flights, f); i > 0 {
		return m.flights[i-1].streams
	}
	return m.last.Streams
}

// withCurrencies adds those of columns that had none so far.
func withCurrencies(known, seen []batch.Currency) ([]batch.Currency, error) {
	slices.SortFunc(seen, func(a, b batch.Currency) int {
		return cmp.Or(cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Offset, b.Offset), cmp.Compare(a.Column, b.Column))
	})
	for _, next := range seen {
		i := slices.IndexFunc(known, func(c batch.Currency) bool { return c.Column == next.Column })
		if i < 0 {
			known = append(slices.Clip(known), next)
			continue
		}
		if first := known[i]; first.Name != next.Name {
			return nil, fmt.Errorf("column %q has amounts in %s (%s:%d) and in %s (%s:%d), which do not add up; "+
				"set format.Currency(%[2]q) (--currency '%[2]s') to make dead letters of the others, "+
				"or, if keys keep the currencies apart, format.Currency(format.AnyCurrency) (--currency any)",
				first.Column, first.Name, first.Partition, first.Offset, next.Name, next.Partition, next.Offset)
		}
	}
	return known, nil
}
