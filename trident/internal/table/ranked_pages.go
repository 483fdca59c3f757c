package table

import (
	"cmp"
	"maps"
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/codec"
)

// A ranking of more than limits.RankingPage rows is stored in pages of so many, which are
// in no order, so that a changed row costs a page. Readers put them together again.

// PageKey returns the key of a page, given that which the whole ranking would have.
func PageKey(whole []byte, page int) []byte { return WithSuffix(nil, whole, int64(page)) }

// WholeKey returns the key of the ranking that an entry has, or has a page of.
func (l *Layout) WholeKey(entry []byte) []byte {
	if l.Grouped {
		return entry
	}
	if l.Window == nil {
		return nil
	}
	return entry[:min(len(entry), SuffixSize)]
}

func (l *Layout) hasPages(keys *batch.Column) bool {
	for i := range keys.Len() {
		if len(keys.Bytes(i)) > len(l.WholeKey(keys.Bytes(i))) {
			return true
		}
	}
	return false
}

// Rankings puts the entries of rankings together. Its zero value is empty.
type Rankings struct{ rows map[string][]Ranked }

// Add takes an entry, whose value must stay as it is.
func (r *Rankings) Add(l *Layout, key, value []byte) (err error) {
	if r.rows == nil {
		r.rows = map[string][]Ranked{}
	}
	whole := string(l.WholeKey(key))
	r.rows[whole], err = ReadAllRanked(r.rows[whole], value)
	return err
}

func (r *Rankings) addAll(l *Layout, keys, values *batch.Column) error {
	for i := range keys.Len() {
		if err := r.Add(l, keys.Bytes(i), values.Bytes(i)); err != nil {
			return err
		}
	}
	return nil
}

// Take returns one entry for each ranking, and leaves none.
func (r *Rankings) Take() (keys, values *batch.Column) {
	keyBuilder, valueBuilder := batch.NewBuilder(batch.Bytes), batch.NewBuilder(batch.Bytes)
	for _, key := range slices.Sorted(maps.Keys(r.rows)) {
		keyBuilder.AppendString(key)
		valueBuilder.AppendBytes(EncodeRanking(r.rows[key]))
	}
	r.rows = nil
	return keyBuilder.Finish(), valueBuilder.Finish()
}

// EncodeRanking sorts some rows, and returns the value of an entry that has them. That is nil for none.
func EncodeRanking(rows []Ranked) (value []byte) {
	slices.SortStableFunc(rows, func(a, b Ranked) int { return cmp.Compare(a.Rank, b.Rank) })
	for _, row := range rows {
		value = row.Append(value)
	}
	return value
}

// ReadAllRanked appends the rows of an entry.
func ReadAllRanked(dst []Ranked, value []byte) ([]Ranked, error) {
	r := codec.Reader{Rest: value}
	for r.More() {
		dst = append(dst, ReadRanked(&r))
	}
	return dst, r.Err
}

// Scan passes all of a table's entries to f, some at a time, with each ranking as one.
func (l *Layout) Scan(pin Pin, name string, f func(keys, values *batch.Column) error) error {
	if !l.Ranked {
		return pin.ScanPart(name, 0, 1, f)
	}
	return l.ScanFrom(pin, name, 0, func(_ state.Place, keys, values *batch.Column) error { return f(keys, values) })
}

// JoinPages passes to f the entries of a scan in any order, with each ranking as one. It holds all pages until the end.
func (l *Layout) JoinPages(scan func(func(keys, values *batch.Column) error) error, f func(keys, values *batch.Column) error) error {
	var held Rankings
	err := scan(func(keys, values *batch.Column) error {
		if !l.Ranked || !l.hasPages(keys) {
			return f(keys, values)
		}
		return held.addAll(l, keys, values)
	})
	if err != nil || held.rows == nil {
		return err
	}
	return f(held.Take())
}

// ScanFrom is Scan in the order of [Pin.ScanFrom]. A ranking's pages are in one shard, so all
// from a shard's first page on is held back until its end.
func (l *Layout) ScanFrom(pin Pin, name string, from state.Place, f func(at state.Place, keys, values *batch.Column) error) error {
	if !l.Ranked {
		return pin.ScanFrom(name, from, f)
	}
	var held Rankings
	var heldAt state.Place
	passHeld := func() error {
		if held.rows == nil {
			return nil
		}
		keys, values := held.Take()
		return f(heldAt, keys, values)
	}
	err := pin.ScanFrom(name, from, func(at state.Place, keys, values *batch.Column) error {
		if at.Shard() != heldAt.Shard() {
			if err := passHeld(); err != nil {
				return err
			}
		}
		if held.rows == nil {
			heldAt = at
			if !l.hasPages(keys) {
				return f(at, keys, values)
			}
		}
		return held.addAll(l, keys, values)
	})
	if err != nil {
		return err
	}
	return passHeld()
}
