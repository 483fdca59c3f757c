package protocol

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
)

// keepUniform holds a stream to one currency for each column, and to one key for each field that could be
// read from two, such as q and Q. That is over all its files, partitions and runs. Batches come here in order.
//
// A second one stops the job. It cannot be made a dead letter, because which of the
// two came first would depend on how the partitions were read.
func (m *machine) keepUniform(f *flight) error {
	before := m.streamsBefore(f)
	f.streams = maps.Clone(f.streams) // the next batch's Gate may have given it to the clock tasks
	for _, name := range slices.Sorted(maps.Keys(f.streams)) {
		var currencies []batch.Currency
		var spellings []batch.Spelling
		for _, d := range f.decoded {
			if d.Stream == name {
				currencies = append(currencies, d.Currencies...)
				spellings = append(spellings, d.Spellings...)
			}
		}
		stream := f.streams[name]
		var currencyErr, spellingErr error
		stream.Currencies, currencyErr = withCurrencies(before[name].Currencies, currencies)
		stream.Spellings, spellingErr = withSpellings(before[name].Spellings, spellings)
		if err := errors.Join(currencyErr, spellingErr); err != nil {
			return fmt.Errorf("stream %s: %w", name, err)
		}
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
