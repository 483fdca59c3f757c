package ops

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/internal/multiset"
	"github.com/galestream/gale/internal/radix"
)

// CountDistinct counts a column's distinct values exactly, into an int column named "distinct". A table keeps every
// value of every group, on disk where there are many, and an update costs about the same however many there are, except in a session.
// [ApproxDistinct] needs at most 8 KiB for a group.
func CountDistinct(name string) Aggregator {
	of := func(counted bool) Aggregation {
		return Aggregation{Kind: IgnoresRepeats, State: []batch.Type{batch.Int, batch.Bytes}, NewAccumulator: func() Accumulator {
			return &members{merger: multiset.Merger{Counted: counted}}
		}}
	}
	a := overColumn("count_distinct", name, func(batch.Field) Aggregation {
		a := of(false)
		a.ForChanges = new(of(true))
		return a
	})
	return a.As("distinct")
}

// extremeOfMembers is the form that a minimum or a maximum takes when rows can be removed. Its
// input is the value, and then the column to go by if that is another.
func extremeOfMembers(value batch.Field, largest bool) *Aggregation {
	return &Aggregation{State: []batch.Type{value.Type, batch.Bytes}, NewAccumulator: func() Accumulator {
		return &members{merger: multiset.Merger{Counted: true}, picks: batch.Schema{value}, largest: largest}
	}}
}

// members keeps each group's values as a multiset. Rows go into one log for all groups, which State sorts.
type members struct {
	// picks has the result's column if that is the first member, and is nil if the result is their number.
	picks   batch.Schema
	largest bool
	merger  multiset.Merger
	// stored has what Load gave each group. It is not copied out of its column.
	stored [][]byte
	loaded int
	log    memberLog
}

// memberLog is changes to multisets. A key in it begins with its group.
type memberLog struct {
	keys, payloads       []byte
	keyEnds, payloadEnds []int32
	counts               []int64
	// recent has, by a hash of its key, a change that a repeat can be added to.
	recent *[1 << recentBits]recentChange
}

type recentChange struct {
	hash  uint32
	index int32
}

const recentBits = 10

const groupSize = 4

func (l *memberLog) begin(group uint32) {
	if len(l.keyEnds) == 0 {
		l.keyEnds = append(l.keyEnds, 0)
		l.payloadEnds = append(l.payloadEnds, 0)
		if l.recent == nil {
			l.recent = new([1 << recentBits]recentChange)
		}
	}
	l.keys = binary.BigEndian.AppendUint32(l.keys, group)
}

// end follows begin, and the appending of a key.
func (l *memberLog) end(payload []byte, count int64) {
	start := l.keyEnds[len(l.counts)]
	key := l.keys[start:]
	hash := uint32(batch.HashKey(key))
	slot := &l.recent[hash>>(32-recentBits)]
	// An index from before a reset is as good as any, if the key is the same.
	if slot.hash == hash && int(slot.index) < len(l.counts) && bytes.Equal(l.key(slot.index), key) {
		l.counts[slot.index] += count
		l.keys = l.keys[:start]
		return
	}
	*slot = recentChange{hash, int32(len(l.counts))}
	l.payloads = append(l.payloads, payload...)
	l.keyEnds = append(l.keyEnds, int32(len(l.keys)))
	l.payloadEnds = append(l.payloadEnds, int32(len(l.payloads)))
	l.counts = append(l.counts, count)
}

func (l *memberLog) key(i int32) []byte { return l.keys[l.keyEnds[i]:l.keyEnds[i+1]] }

// beginsWith reports whether the first of some sorted changes is to a group.
func (l *memberLog) beginsWith(sorted []int32, group int) bool {
	return len(sorted) > 0 && int(binary.BigEndian.Uint32(l.key(sorted[0]))) == group
}

// take sums up the first of some sorted changes and those that have its group and key. It returns the rest.
func (l *memberLog) take(sorted []int32) (multiset.Member, []int32) {
	first := sorted[0]
	key := l.key(first)
	m := multiset.Member{Key: key[groupSize:], Payload: l.payloads[l.payloadEnds[first]:l.payloadEnds[first+1]], Count: l.counts[first]}
	for sorted = sorted[1:]; len(sorted) > 0 && bytes.Equal(l.key(sorted[0]), key); sorted = sorted[1:] {
		m.Count += l.counts[sorted[0]]
	}
	return m, sorted
}

func (l *memberLog) reset() {
	*l = memberLog{keys: l.keys[:0], payloads: l.payloads[:0], keyEnds: l.keyEnds[:0], payloadEnds: l.payloadEnds[:0], counts: l.counts[:0], recent: l.recent}
}

func (m *members) Init(n int) { m.stored = grown(m.stored, n) }

func (m *members) Size() int {
	const perChange = 16
	return sizeOf(m.stored) + m.loaded + len(m.log.keys) + len(m.log.payloads) + perChange*len(m.log.counts)
}

func (m *members) Load(state []*batch.Column) error {
	m.Init(state[1].Len())
	for g := range m.stored {
		m.stored[g] = state[1].Bytes(g)
	}
	m.loaded = state[1].Size()
	return nil
}

func (m *members) Add(groups []uint32, in *batch.Batch) error {
	m.note(groups, in, 1)
	return nil
}

func (m *members) Remove(groups []uint32, in *batch.Batch) error {
	m.note(groups, in, -1)
	return nil
}

func (m *members) note(groups []uint32, in *batch.Batch, count int64) {
	columns := in.Columns()
	value, by := columns[0], columns[len(columns)-1]
	var payloads *batch.Column
	if m.picks != nil {
		payloads = batch.EncodeRows(columns[:1], in.Len())
	}
	for row, g := range groups {
		if value.IsNull(row) || by.IsNull(row) {
			continue
		}
		m.log.begin(g)
		m.log.keys = appendMemberKey(m.log.keys, by, row, m.largest)
		if len(columns) > 1 {
			m.log.keys = appendMemberKey(m.log.keys, value, row, m.largest)
		}
		var payload []byte
		if payloads != nil {
			payload = payloads.Bytes(row)
		}
		m.log.end(payload, count)
	}
}

// appendMemberKey is Column.AppendOrdered with integers in as few bytes as they need, after one that sorts them by that number.
func appendMemberKey(dst []byte, c *batch.Column, row int, descending bool) []byte {
	if c.Type().Kind != batch.KindInt {
		return c.AppendOrdered(dst, row, descending)
	}
	n := c.Ints()[row]
	if descending {
		n = ^n
	}
	size := (bits.Len64(uint64(n^n>>63)) + 7) / 8
	first := byte(0x80+size) ^ byte(n>>63)
	dst = binary.BigEndian.AppendUint64(append(dst, first), uint64(n)<<(64-8*size))
	return dst[:len(dst)-8+size]
}

func (m *members) Merge(groups []uint32, state []*batch.Column) error {
	var member multiset.Member
	for row, g := range groups {
		r := multiset.Read(state[1].Bytes(row))
		for r.Next(&member) {
			m.log.begin(g)
			m.log.keys = append(m.log.keys, member.Key...)
			m.log.end(member.Payload, member.Count)
		}
		if r.Err != nil {
			return r.Err
		}
	}
	return nil
}

func (m *members) State() ([]*batch.Column, error) {
	defer m.log.reset()
	stored := m.stored
	values := batch.NewBuilder(batch.Bytes)
	values.Grow(len(stored), m.loaded+len(m.log.keys)+2*len(m.log.payloads)+4*len(stored))
	m.stored = stored[:0]
	defer clear(stored)
	m.loaded = 0
	sorted := radix.Order(m.log.keys, m.log.keyEnds)
	var value []byte
	for g, old := range stored {
		if len(old) > 0 && !m.log.beginsWith(sorted, g) {
			values.AppendBytes(old)
			continue
		}
		m.merger.Begin(old)
		for m.log.beginsWith(sorted, g) {
			var change multiset.Member
			change, sorted = m.log.take(sorted)
			m.merger.Add(change)
		}
		var err error
		value, err = m.merger.End(value[:0])
		if err != nil {
			return nil, err
		}
		values.AppendBytes(value)
	}
	return m.withResults(values.Finish())
}

// Spill is for the engine. It moves the members of large groups out of some state, and into their stores.
func (m *members) Spill(state []*batch.Column, storeOf func(group int) multiset.Store) ([]*batch.Column, error) {
	values := make([][]byte, state[1].Len())
	spiller := multiset.Spiller{Counted: m.merger.Counted}
	spilled := false
	for g := range values {
		values[g] = state[1].Bytes(g)
		if !multiset.MustSpill(values[g]) {
			continue
		}
		spilled = true
		var err error
		values[g], err = spiller.Spill(values[g], storeOf(g))
		if err != nil {
			return nil, err
		}
	}
	if !spilled {
		return state, nil
	}
	return m.withResults(batch.BytesColumn(values))
}

// withResults returns the state that has some multisets.
func (m *members) withResults(values *batch.Column) ([]*batch.Column, error) {
	if m.picks == nil {
		counts := batch.NewBuilder(batch.Int)
		for g := range values.Len() {
			counts.AppendInt(multiset.Read(values.Bytes(g)).Count)
		}
		return []*batch.Column{counts.Finish(), values}, nil
	}
	firsts := make([][]byte, values.Len())
	for g := range firsts {
		if r := multiset.Read(values.Bytes(g)); r.Count > 0 {
			firsts[g] = r.First
		}
	}
	results, err := batch.DecodeRows(m.picks, batch.BytesColumn(firsts))
	return append(results, values), err
}
