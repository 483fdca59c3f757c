package statejoin

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/internal/rowchange"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/codec"
	"github.com/galestream/gale/trident/internal/col"
	"github.com/galestream/gale/trident/internal/keyed"
	"github.com/galestream/gale/trident/internal/keyindex"
	"github.com/galestream/gale/trident/internal/operator"
	"github.com/galestream/gale/trident/internal/operator/upsert"
	"github.com/galestream/gale/trident/internal/task"
)

// AsOf describes a join of each left row with the version of its key that held at the row's time.
//
// The right rows are the versions, and are stored newest first. A left row waits, as the payload of a timer, until
// the watermark has passed it. The newest of a key's versions in each batch has a timer too, which drops those before it:
//
//	versions   100 → a    130 → b    150 → deleted
//	left at 120 gets a, at 130 gets b, and at 90 or 160 nothing
//	once the watermark has passed 130, a is dropped
//
// A stored value is a byte that says whether the version is a delete, and then the row.
type AsOf struct {
	Join
	// Table is set if the versions are a table's. Their first column is then as in package rowchange.
	Table *upsert.Values
}

// Bolt implements task.Spec.
func (j *AsOf) Bolt(budget *task.Budget) func() core.Bolt {
	return operator.Bolt(budget, j.State, func(c *operator.Context) operator.Operator {
		c.SliceByCollections()
		return &asOf{AsOf: j, collections: c.Collections(), timers: c.EventTimers(waitingTies), out: c.Emitter(&j.Output)}
	})
}

type asOf struct {
	*AsOf
	collections *keyed.Collections
	timers      *keyed.Timers
	out         *task.Emitter
	arrivals    arrivals
}

// The first byte of a stored version.
const (
	stands = iota
	deleted
)

// waitingTies sorts timers as pairs.appendIdentity does the left rows.
func waitingTies(timers []keyed.Timer) (*batch.Column, error) {
	return col.Build(len(timers), func(dst []byte, i int) []byte {
		t := &timers[i]
		return codec.AppendBytes(append(dst, t.Key...), t.Payload[:min(arrivalSize, len(t.Payload))])
	}), nil
}

// Schedule implements operator.Scheduler. A left row's payload is its arrival and its columns, and a version has none.
func (j *asOf) Schedule(b *operator.Batch) error {
	part, encoded := inOrder(b, left)
	payloads := col.Build(part.Len(), func(dst []byte, i int) []byte {
		return append(j.arrivals.appendNext(dst, b.ID.Txid), encoded.Bytes(i)...)
	})
	for i, hash := range part.StateKeys().Hashes {
		j.timers.Set(keyed.Timer{At: part.Time.Ints()[i] + 1, Shard: state.ShardOf(hash), Key: part.Keys.Bytes(i), Payload: payloads.Bytes(i)})
	}
	return nil
}

// versions is a batch's right rows, as they would be stored.
type versions struct {
	task.Part
	sortKeys, stored *batch.Column
	// changes is nil unless they are a table's.
	changes *batch.Column
}

func (j *asOf) versionsOf(b *operator.Batch) *versions {
	var before batch.Schema
	if j.Table != nil {
		before = batch.Schema{{Name: rowchange.Column, Type: batch.Bytes}}
	}
	part, encoded := inOrder(b, right, before...)
	v := &versions{Part: part}
	v.stored = col.Build(v.Len(), func(dst []byte, i int) []byte { return append(append(dst, stands), encoded.Bytes(i)...) })
	v.sortKeys = col.Build(v.Len(), func(dst []byte, i int) []byte {
		dst = j.arrivals.appendNext(appendNewestFirst(dst, v.Time.Ints()[i]), b.ID.Txid)
		// Of two versions with one time, the later to arrive holds.
		for at := len(dst) - arrivalSize; at < len(dst); at++ {
			dst[at] = ^dst[at]
		}
		return dst
	})
	if j.Table != nil {
		v.changes = v.Rows.Column(0)
	}
	return v
}

func (j *asOf) Process(b *operator.Batch) error {
	fresh := j.versionsOf(b)
	l, err := j.load(b.Work, j.collections, fresh.StateKeys(), keyed.KeysOf(b.Due))
	if err != nil {
		return err
	}
	freshByKey, dueByKey := keyindex.Bucket(l.groups[0], len(l.collections)), keyindex.Bucket(l.groups[1], len(l.collections))
	out := &pairs{Join: &j.Join, loaded: &l, work: b.Work, out: j.out}
	var waiting []*keyed.Timer
	for key := range l.collections {
		stored := &l.collections[key]
		// The watermark has passed the version with the time before this.
		passed := protocol.NoTime
		if rows := freshByKey.Of(key); len(rows) > 0 && !l.matchesNothing(key) {
			newest, err := j.store(stored, fresh, rows)
			if err != nil {
				return err
			}
			if newest < b.Reach.Through {
				passed = newest + 1
			} else {
				j.timers.Set(keyed.Timer{At: newest + 1, Shard: stored.Shard(), Key: stored.Key()})
			}
		}
		waiting = waiting[:0]
		for _, i := range dueByKey.Of(key) {
			if t := &b.Due[i]; len(t.Payload) > 0 {
				waiting = append(waiting, t)
			} else {
				passed = max(passed, t.At)
			}
		}
		if err := j.pair(out, key, waiting); err != nil {
			return err
		}
		if err := dropBefore(stored, passed); err != nil {
			return err
		}
	}
	return out.flush()
}

// appendNewestFirst appends the sort key that comes before those of all versions up to a time.
func appendNewestFirst(dst []byte, at int64) []byte { return task.AppendTimeOrder(dst, ^at) }

// eachVersion calls f for the versions up to a time, newest first, for as long as it returns true. The row of a delete is zero.
func eachVersion(stored *keyed.Collection, until int64, f func(since int64, sortKey []byte, version row) bool) error {
	var start [8]byte
	malformed := false
	err := stored.Ascend(appendNewestFirst(start[:0], until), func(sortKey, value []byte) bool {
		malformed = len(sortKey) != len(start)+arrivalSize || len(value) == 0
		if malformed {
			return false
		}
		var version row
		if value[0] == stands {
			version = row{sortKey: sortKey, value: value[1:]}
		}
		return f(^int64(binary.BigEndian.Uint64(sortKey)^1<<63), sortKey, version)
	})
	if malformed {
		return codec.ErrMalformed
	}
	return err
}

// store adds some of a batch's versions to their key's, and returns the latest of their times.
func (j *asOf) store(stored *keyed.Collection, fresh *versions, rows []int32) (newest int64, _ error) {
	newest = protocol.NoTime
	for _, i := range rows {
		newest = max(newest, fresh.Time.Ints()[i])
		value, err := j.valueOf(stored, fresh, int(i))
		if err == nil && value != nil {
			err = stored.Put(fresh.sortKeys.Bytes(int(i)), value)
		}
		if err != nil {
			return 0, err
		}
	}
	return newest, nil
}

// valueOf returns nil for a partial change with no version before it. The table has made a dead letter of that.
func (j *asOf) valueOf(stored *keyed.Collection, fresh *versions, i int) ([]byte, error) {
	var change rowchange.Change
	if fresh.changes != nil {
		change = fresh.changes.Bytes(i)
	}
	if change.Deletes() {
		return []byte{deleted}, nil
	}
	if !change.IsPartial() {
		return fresh.stored.Bytes(i), nil
	}
	var old row
	err := eachVersion(stored, fresh.Time.Ints()[i], func(_ int64, _ []byte, version row) bool {
		old = version
		return false
	})
	if err != nil || old.sortKey == nil {
		return nil, err
	}
	whole, err := j.Table.FillIn(fresh.stored.Bytes(i)[1:], old.value, change)
	return append([]byte{stands}, whole...), j.collections.Wrap(err)
}

// pair passes on a key's left rows whose timers are due.
func (j *asOf) pair(out *pairs, key int, waiting []*keyed.Timer) error {
	if len(waiting) == 0 {
		return nil
	}
	if slices.ContainsFunc(waiting, func(t *keyed.Timer) bool { return len(t.Payload) < arrivalSize }) {
		return j.timers.Wrap(codec.ErrMalformed)
	}
	slices.SortFunc(waiting, func(a, b *keyed.Timer) int { return cmp.Compare(b.At, a.At) })
	pairSince := func(since int64, _ []byte, version row) bool {
		for ; len(waiting) > 0 && waiting[0].At > since; waiting = waiting[1:] {
			t := waiting[0]
			if version.sortKey != nil || j.Sides[left].Outer {
				out.addAt(t.At-1, key, left, row{sortKey: t.Payload[:arrivalSize], value: t.Payload[arrivalSize:]}, version)
			}
		}
		return len(waiting) > 0
	}
	if err := eachVersion(&out.loaded.collections[key], waiting[0].At-1, pairSince); err != nil {
		return err
	}
	pairSince(protocol.NoTime, nil, row{})
	return out.err
}

// dropBefore keeps, of the versions before a time, only the last, and not even that if it is a delete.
func dropBefore(stored *keyed.Collection, at int64) error {
	if at == protocol.NoTime {
		return nil
	}
	var obsolete [][]byte
	isLast := true
	err := eachVersion(stored, at-1, func(_ int64, sortKey []byte, version row) bool {
		if !isLast || version.sortKey == nil {
			obsolete = append(obsolete, sortKey)
		}
		isLast = false
		return true
	})
	for i := 0; i < len(obsolete) && err == nil; i++ {
		err = stored.Delete(obsolete[i])
	}
	return err
}
