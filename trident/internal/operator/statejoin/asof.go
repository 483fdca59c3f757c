package statejoin

import (
	"cmp"
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/internal/rowchange"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/codec"
	"github.com/galestream/gale/trident/internal/col"
	"github.com/galestream/gale/trident/internal/keyed"
	"github.com/galestream/gale/trident/internal/operator"
	"github.com/galestream/gale/trident/internal/operator/upsert"
	"github.com/galestream/gale/trident/internal/task"
)

// AsOf describes a join of each left row with the version of its key that held at the row's time.
//
// The right rows are the versions, and are stored newest first. A left row waits, as the payload of a timer, until
// the watermark has passed it. Each version has a timer too, which then drops the versions before it:
//
//	versions   100 → a    130 → b    150 → deleted
//	left at 120 gets a, at 130 gets b, and at 90 or 160 nothing
//	once the watermark has passed 130, a is dropped
//
// A stored value is a byte that says whether the version is a delete, and then the row.
type AsOf struct {
	Join
	// Table is set if the versions are a table's. Their last column is then as in package rowchange.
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
	for side := range j.Sides {
		part := j.partOf(b, side)
		payloads := batch.BytesColumn(make([][]byte, part.Len()))
		if side == left {
			encoded := batch.EncodeRows(part.Rows.Columns(), part.Len())
			payloads = col.Build(part.Len(), func(dst []byte, i int) []byte {
				return append(j.arrivals.appendNext(dst, b.ID.Txid), encoded.Bytes(i)...)
			})
		}
		for i, hash := range part.StateKeys().Hashes {
			j.timers.Set(keyed.Timer{At: part.Time.Ints()[i] + 1, Shard: state.ShardOf(hash), Key: part.Keys.Bytes(i), Payload: payloads.Bytes(i)})
		}
	}
	return nil
}

func (j *asOf) partOf(b *operator.Batch, side int) task.Part {
	schema := j.Sides[side].Columns
	if side == right && j.Table != nil {
		schema = append(slices.Clip(schema), batch.Field{Name: rowchange.Column, Type: batch.Bytes})
	}
	return b.Parts.OnSide(side).Merge(schema)
}

func (j *asOf) Process(b *operator.Batch) error {
	versions := j.partOf(b, right)
	l, err := j.load(b.Work, j.collections, versions.StateKeys(), keyed.KeysOf(b.Due))
	if err != nil {
		return err
	}
	if err := j.store(b.ID.Txid, &l, versions); err != nil {
		return err
	}
	out := &pairs{Join: &j.Join, loaded: &l, work: b.Work, out: j.out}
	for i, t := range b.Due {
		if len(t.Payload) == 0 {
			continue
		}
		if err := j.pair(out, int(l.groups[1][i]), t); err != nil {
			return err
		}
	}
	for i, t := range b.Due {
		if len(t.Payload) > 0 {
			continue
		}
		if err := dropBefore(&l.collections[l.groups[1][i]], t.At-1); err != nil {
			return err
		}
	}
	return out.flush()
}

// newestFirst returns the sort key that comes before those of all versions up to a time.
func newestFirst(at int64) []byte { return task.AppendTimeOrder(make([]byte, 0, 8+arrivalSize), ^at) }

// versionAt returns the one that holds at a time. Its sort key is nil if there is none, or it is a delete.
func versionAt(versions *keyed.Collection, at int64) (found row, _ error) {
	err := versions.Ascend(newestFirst(at), func(sortKey, stored []byte) bool {
		if len(stored) > 0 && stored[0] == stands {
			found = row{sortKey: sortKey, value: stored[1:]}
		}
		return false
	})
	return found, err
}

func (j *asOf) store(txid uint64, l *loaded, part task.Part) error {
	width := len(j.Sides[right].Columns)
	encoded := batch.EncodeRows(part.Rows.Columns()[:width], part.Len())
	for i, at := range part.Time.Ints() {
		key := int(l.groups[0][i])
		if l.matchesNothing(key) {
			continue
		}
		var change rowchange.Change
		if j.Table != nil {
			change = part.Rows.Column(width).Bytes(i)
		}
		stored, err := j.valueOf(&l.collections[key], at, encoded.Bytes(i), change)
		if err != nil {
			return err
		}
		if stored == nil {
			continue
		}
		// Of two versions with one time, the later to arrive holds.
		sortKey := j.arrivals.appendNext(newestFirst(at), txid)
		for b := len(sortKey) - arrivalSize; b < len(sortKey); b++ {
			sortKey[b] = ^sortKey[b]
		}
		if err := l.collections[key].Put(sortKey, stored); err != nil {
			return err
		}
	}
	return nil
}

// valueOf returns nil for a partial change with no version before it. The table has made a dead letter of that.
func (j *asOf) valueOf(versions *keyed.Collection, at int64, encoded []byte, change rowchange.Change) ([]byte, error) {
	if change.Deletes() {
		return []byte{deleted}, nil
	}
	if change.IsPartial() {
		old, err := versionAt(versions, at)
		if err != nil || old.sortKey == nil {
			return nil, err
		}
		encoded, err = j.Table.FillIn(encoded, old.value, change)
		if err != nil {
			return nil, j.collections.Wrap(err)
		}
	}
	return append([]byte{stands}, encoded...), nil
}

func (j *asOf) pair(out *pairs, key int, t keyed.Timer) error {
	if len(t.Payload) < arrivalSize {
		return j.timers.Wrap(codec.ErrMalformed)
	}
	version, err := versionAt(&out.loaded.collections[key], t.At-1)
	if err == nil && (version.sortKey != nil || j.Sides[left].Outer) {
		out.addAt(t.At-1, key, left, row{sortKey: t.Payload[:arrivalSize], value: t.Payload[arrivalSize:]}, version)
	}
	return cmp.Or(err, out.err)
}

// dropBefore drops the versions before the one that holds at a time, and that one too if it is a delete.
func dropBefore(versions *keyed.Collection, at int64) error {
	var obsolete [][]byte
	isFirst := true
	err := versions.Ascend(newestFirst(at), func(sortKey, stored []byte) bool {
		if !isFirst || len(stored) == 0 || stored[0] == deleted {
			obsolete = append(obsolete, sortKey)
		}
		isFirst = false
		return true
	})
	for i := 0; i < len(obsolete) && err == nil; i++ {
		err = versions.Delete(obsolete[i])
	}
	return err
}
