package statejoin

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/codec"
	"github.com/galestream/gale/trident/internal/col"
	"github.com/galestream/gale/trident/internal/keyed"
	"github.com/galestream/gale/trident/internal/keyindex"
	"github.com/galestream/gale/trident/internal/operator"
	"github.com/galestream/gale/trident/internal/task"
)

// Interval describes a join of two streams whose rows match only if their event times are close.
//
// A row is paired, as it comes, with those that are stored. It is then stored itself, under its time, with a
// timer for when no more of its matches can come. An outer join pads it then, if it has had none.
// With an interval from 0 to 10:
//
//	left at 100    matches right rows from 100 to 110    expires when the watermark passes 110
//	right at 105   matches left rows from 95 to 105      expires when it passes 105
//
// A stored value is a byte that says whether the row has had a match, and then the row.
type Interval struct {
	Join
	// The right row's time, less the left's, is from Lower to Upper.
	Lower, Upper int64
}

// Bolt implements task.Spec.
func (j *Interval) Bolt(budget *task.Budget) func() core.Bolt {
	return operator.Bolt(budget, j.State, func(c *operator.Context) operator.Operator {
		c.SliceByCollections()
		c.ForgetsInput()
		return &interval{Interval: j, collections: c.Collections(), timers: c.EventTimers(ties), out: c.Emitter(&j.Output)}
	})
}

type interval struct {
	*Interval
	collections *keyed.Collections
	timers      *keyed.Timers
	out         *task.Emitter
	arrivals    arrivals
	// For the key in hand, fresh has each side's new rows, and near its stored ones that those of the other side reach. Both are by time.
	fresh, near [2][]timedRow
}

// The first byte of a stored value.
const (
	unmatched = iota
	matched
)

// A timer's payload is its row's sort key: the side, the time and the arrival.
const sortKeySize = 1 + 8 + arrivalSize

func timeOf(sortKey []byte) int64 { return int64(binary.BigEndian.Uint64(sortKey[1:]) ^ 1<<63) }

// appendTie sorts timers as pairs.appendIdentity does the rows that they pad.
func appendTie(dst []byte, t *keyed.Timer) []byte {
	dst = append(dst, t.Key...)
	if t.Payload[0] == left {
		return codec.AppendBytes(dst, t.Payload)
	}
	return append(codec.AppendBytes(dst, nil), t.Payload...)
}

func ties(timers []keyed.Timer) (*batch.Column, error) {
	if slices.ContainsFunc(timers, func(t keyed.Timer) bool { return len(t.Payload) != sortKeySize }) {
		return nil, codec.ErrMalformed
	}
	return col.Build(len(timers), func(dst []byte, i int) []byte { return appendTie(dst, &timers[i]) }), nil
}

// reach returns the times of the other side's rows that a row matches.
func (j *interval) reach(side int, at int64) (from, to int64) {
	if side == left {
		return at + j.Lower, at + j.Upper
	}
	return at - j.Upper, at - j.Lower
}

// timedRow is one with its time. matched is set if it has had a match in this batch.
type timedRow struct {
	sortKey, stored []byte
	at              int64
	matched         bool
}

func (r *timedRow) row() row { return row{sortKey: r.sortKey, value: r.stored[1:]} }

// arriving is one side's rows of a batch, as they would be stored.
type arriving struct {
	keys             state.Keys
	sortKeys, stored *batch.Column
	byKey            keyindex.Buckets
}

func (j *interval) gather(b *operator.Batch, side int) arriving {
	part, encoded := inOrder(b, side)
	return arriving{
		keys: part.StateKeys(),
		sortKeys: col.Build(part.Len(), func(dst []byte, i int) []byte {
			return j.arrivals.appendNext(task.AppendTimeOrder(append(dst, byte(side)), part.Time.Ints()[i]), b.ID.Txid)
		}),
		stored: col.Build(part.Len(), func(dst []byte, i int) []byte { return append(append(dst, unmatched), encoded.Bytes(i)...) }),
	}
}

func (j *interval) Process(b *operator.Batch) error {
	sides := [2]arriving{j.gather(b, left), j.gather(b, right)}
	l, err := j.load(b.Work, j.collections, sides[left].keys, sides[right].keys, keyed.KeysOf(b.Due))
	if err != nil {
		return err
	}
	for side := range sides {
		sides[side].byKey = keyindex.Bucket(l.groups[side], len(l.collections))
	}
	due := keyindex.Bucket(l.groups[len(sides)], len(l.collections))
	out := &pairs{Join: &j.Join, loaded: &l, work: b.Work, out: j.out}
	for key := range l.collections {
		for side := range sides {
			j.listFresh(side, &sides[side], key)
		}
		if err := j.pair(out, key); err != nil {
			return err
		}
		if err := j.expire(out, key, b.Due, due.Of(key)); err != nil {
			return err
		}
		if err := j.store(b, out, key); err != nil {
			return err
		}
	}
	return out.flush()
}

func (j *interval) listFresh(side int, in *arriving, key int) {
	fresh := j.fresh[side][:0]
	for _, i := range in.byKey.Of(key) {
		sortKey := in.sortKeys.Bytes(int(i))
		fresh = append(fresh, timedRow{sortKey: sortKey, stored: in.stored.Bytes(int(i)), at: timeOf(sortKey)})
	}
	slices.SortFunc(fresh, func(a, b timedRow) int { return bytes.Compare(a.sortKey, b.sortKey) })
	j.fresh[side] = fresh
}

// pair pairs a key's new rows with each other and with the stored ones, and notes which of those have had their first match.
func (j *interval) pair(out *pairs, key int) error {
	if out.loaded.matchesNothing(key) {
		return nil
	}
	rows := &out.loaded.collections[key]
	for side := range j.Sides {
		if err := j.listNear(rows, 1-side); err != nil {
			return err
		}
		j.sweep(out, key, side, j.near[1-side])
	}
	j.sweep(out, key, left, j.fresh[right])
	for side, near := range j.near {
		for i := 0; j.Sides[side].Outer && i < len(near); i++ {
			if near[i].stored[0] == matched {
				continue
			}
			if err := rows.Put(near[i].sortKey, append([]byte{matched}, near[i].stored[1:]...)); err != nil {
				return err
			}
		}
	}
	return out.err
}

// listNear reads the stored rows of a side that have a match among the other's new ones. It passes over the gaps between those.
func (j *interval) listNear(rows *keyed.Collection, side int) error {
	j.near[side] = j.near[side][:0]
	for others := j.fresh[1-side]; len(others) > 0; {
		from, to := j.reach(1-side, others[0].at)
		for others = others[1:]; len(others) > 0; others = others[1:] {
			nextFrom, nextTo := j.reach(1-side, others[0].at)
			if nextFrom > to {
				break
			}
			to = nextTo
		}
		var start [1 + 8]byte
		more, malformed := false, false
		err := rows.Ascend(task.AppendTimeOrder(append(start[:0], byte(side)), from), func(sortKey, stored []byte) bool {
			malformed = len(sortKey) != sortKeySize || len(stored) == 0
			if malformed || int(sortKey[0]) != side {
				return false
			}
			more = timeOf(sortKey) > to
			if !more {
				j.near[side] = append(j.near[side], timedRow{sortKey: sortKey, stored: stored, at: timeOf(sortKey)})
			}
			return !more
		})
		if malformed {
			return j.collections.Wrap(codec.ErrMalformed)
		}
		if err != nil || !more {
			return err
		}
	}
	return nil
}

// sweep pairs a side's new rows with some of the other's.
func (j *interval) sweep(out *pairs, key, side int, others []timedRow) {
	for i := range j.fresh[side] {
		own := &j.fresh[side][i]
		from, to := j.reach(side, own.at)
		for len(others) > 0 && others[0].at < from {
			others = others[1:]
		}
		for k := 0; k < len(others) && others[k].at <= to; k++ {
			own.matched = true
			others[k].matched = true
			if !out.addAt(max(own.at, others[k].at), key, side, own.row(), others[k].row()) {
				return
			}
		}
	}
}

// expiry returns the time of a row's timer.
func (j *interval) expiry(side int, at int64) int64 {
	_, last := j.reach(side, at)
	return max(at, last) + 1
}

// pad passes on a row that expires, if it has had no match and the join is outer.
func (j *interval) pad(out *pairs, key int, sortKey, stored []byte) {
	if side := min(int(sortKey[0]), right); j.Sides[side].Outer && len(stored) > 0 && stored[0] == unmatched {
		out.addAt(j.expiry(side, timeOf(sortKey))-1, key, side, row{sortKey: sortKey, value: stored[1:]}, row{})
	}
}

// expire drops the stored rows of some of the timers that are due.
func (j *interval) expire(out *pairs, key int, due []keyed.Timer, own []int32) error {
	if len(own) == 0 {
		return nil
	}
	if slices.ContainsFunc(own, func(i int32) bool { return len(due[i].Payload) != sortKeySize }) {
		return j.timers.Wrap(codec.ErrMalformed)
	}
	slices.SortFunc(own, func(a, b int32) int { return bytes.Compare(due[a].Payload, due[b].Payload) })
	sortKey := func(i int) []byte { return due[own[i]].Payload }
	return out.loaded.collections[key].Revise(len(own), sortKey, func(i int, stored []byte) []byte {
		j.pad(out, key, sortKey(i), stored)
		return nil
	})
}

// store keeps a key's new rows, but for those that expire in this very step.
func (j *interval) store(b *operator.Batch, out *pairs, key int) error {
	rows := &out.loaded.collections[key]
	var tie []byte
	for side, fresh := range j.fresh {
		if out.loaded.matchesNothing(key) && !j.Sides[side].Outer {
			continue
		}
		for _, own := range fresh {
			if own.matched {
				own.stored[0] = matched
			}
			timer := keyed.Timer{At: j.expiry(side, own.at), Shard: rows.Shard(), Key: rows.Key(), Payload: own.sortKey}
			if b.Reach.Splits() {
				tie = appendTie(tie[:0], &timer)
			}
			if timer.At <= b.Reach.For(tie) {
				j.pad(out, key, own.sortKey, own.stored)
				continue
			}
			j.timers.Set(timer)
			if err := rows.Put(own.sortKey, own.stored); err != nil {
				return err
			}
		}
	}
	return nil
}
