package statejoin

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/trident/internal/codec"
	"github.com/galestream/gale/trident/internal/col"
	"github.com/galestream/gale/trident/internal/keyed"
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
		return &interval{Interval: j, collections: c.Collections(), timers: c.EventTimers(ties), out: c.Emitter(&j.Output)}
	})
}

type interval struct {
	*Interval
	collections *keyed.Collections
	timers      *keyed.Timers
	out         *task.Emitter
	arrivals    arrivals
	// firstMatched is scratch.
	firstMatched []row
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

// expiry is a row's timer, and the index of its key.
type expiry struct {
	keyed.Timer
	key int
}

func (j *interval) Process(b *operator.Batch) error {
	var parts [2]task.Part
	for side := range parts {
		parts[side] = b.Parts.OnSide(side).Merge(j.Sides[side].Columns)
	}
	l, err := j.load(b.Work, j.collections, parts[left].StateKeys(), parts[right].StateKeys(), keyed.KeysOf(b.Due))
	if err != nil {
		return err
	}
	out := &pairs{Join: &j.Join, loaded: &l, work: b.Work, out: j.out}
	due := make([]expiry, len(b.Due))
	for i, t := range b.Due {
		due[i] = expiry{Timer: t, key: int(l.groups[len(parts)][i])}
	}
	for side, part := range parts {
		due, err = j.takeIn(b, out, side, part, due)
		if err != nil {
			return err
		}
	}
	for _, e := range due {
		if err := j.expire(out, e); err != nil {
			return err
		}
	}
	return out.flush()
}

// takeIn pairs and stores one side's rows. It adds to due those that expire in this very step.
func (j *interval) takeIn(b *operator.Batch, out *pairs, side int, part task.Part, due []expiry) ([]expiry, error) {
	encoded := batch.EncodeRows(part.Rows.Columns(), part.Len())
	arena := make([]byte, 0, encoded.Size()+(sortKeySize+1)*part.Len())
	var tie []byte
	for i, at := range part.Time.Ints() {
		key := int(out.loaded.groups[side][i])
		if out.loaded.matchesNothing(key) && !j.Sides[side].Outer {
			continue
		}
		start := len(arena)
		arena = j.arrivals.appendNext(task.AppendTimeOrder(append(arena, byte(side)), at), b.ID.Txid)
		arena = append(append(arena, unmatched), encoded.Bytes(i)...)
		sortKey, stored := arena[start:start+sortKeySize], arena[start+sortKeySize:]

		rows := &out.loaded.collections[key]
		if !out.loaded.matchesNothing(key) {
			found, err := j.pair(out, key, side, row{sortKey: sortKey, value: stored[1:]})
			if err != nil {
				return nil, err
			}
			if found {
				stored[0] = matched
			}
		}
		if err := rows.Put(sortKey, stored); err != nil {
			return nil, err
		}

		_, last := j.reach(side, at)
		timer := keyed.Timer{At: max(at, last) + 1, Shard: rows.Shard(), Key: rows.Key(), Payload: sortKey}
		if b.Reach.Splits() {
			tie = appendTie(tie[:0], &timer)
		}
		if timer.At <= b.Reach.For(tie) {
			due = append(due, expiry{Timer: timer, key: key})
		} else {
			j.timers.Set(timer)
		}
	}
	return due, nil
}

// pair pairs a new row with the other side's, and reports whether it found any.
func (j *interval) pair(out *pairs, key, side int, own row) (found bool, _ error) {
	at := timeOf(own.sortKey)
	from, to := j.reach(side, at)
	rows := &out.loaded.collections[key]
	j.firstMatched = j.firstMatched[:0]
	var start [1 + 8]byte
	malformed := false
	err := rows.Ascend(task.AppendTimeOrder(append(start[:0], byte(1-side)), from), func(sortKey, stored []byte) bool {
		malformed = len(sortKey) != sortKeySize || len(stored) == 0
		if malformed || int(sortKey[0]) == side || timeOf(sortKey) > to {
			return false
		}
		found = true
		other := row{sortKey: sortKey, value: stored[1:]}
		if stored[0] == unmatched && j.Sides[1-side].Outer {
			j.firstMatched = append(j.firstMatched, other)
		}
		return out.addAt(max(at, timeOf(sortKey)), key, side, own, other)
	})
	if malformed {
		return false, j.collections.Wrap(codec.ErrMalformed)
	}
	for i := 0; i < len(j.firstMatched) && err == nil; i++ {
		other := j.firstMatched[i]
		err = rows.Put(other.sortKey, append([]byte{matched}, other.value...))
	}
	return found, cmp.Or(err, out.err)
}

func (j *interval) expire(out *pairs, e expiry) error {
	if len(e.Payload) != sortKeySize {
		return j.timers.Wrap(codec.ErrMalformed)
	}
	rows := &out.loaded.collections[e.key]
	if side := int(e.Payload[0] & right); j.Sides[side].Outer {
		stored, _, err := rows.Get(e.Payload)
		if err != nil {
			return err
		}
		if len(stored) > 0 && stored[0] == unmatched {
			out.addAt(e.At-1, e.key, side, row{sortKey: e.Payload, value: stored[1:]}, row{})
		}
	}
	return rows.Delete(e.Payload)
}
