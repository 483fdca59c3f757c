package aggregate

import (
	"bytes"
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/trident/internal/col"
	"github.com/galestream/gale/trident/internal/keyed"
	"github.com/galestream/gale/trident/internal/operator"
	"github.com/galestream/gale/trident/internal/table"
	"github.com/galestream/gale/trident/internal/task"
)

func (u *update) resetKey(group int) {
	if u.reset == nil {
		u.reset = make([]bool, u.Keys.Len())
	}
	u.reset[group] = true
}

// applyTombstones drops all that came before each key's last tombstone. Rows and tombstones are each in one part, in order.
func (u *update) applyTombstones(keys []uint32, order *batch.Column) {
	last := make([][]byte, u.Keys.Len())
	for i, g := range keys {
		last[g] = order.Bytes(i)
		u.resetKey(int(g))
	}
	rows := u.parts[0]
	var picked []int32
	var groups []uint32
	for row, g := range u.groups[0] {
		if bytes.Compare(rows.Order.Bytes(row), last[g]) >= 0 {
			picked = append(picked, int32(row))
			groups = append(groups, g)
		}
	}
	u.parts = task.Parts{rows.Gather(picked)}
	u.groups = [][]uint32{groups}
}

// resetExpired goes by each key's own time, and not by its timer, which may be left for a later step.
func (u *update) resetExpired(expires *batch.Column, now int64) {
	for g, at := range expires.Ints() {
		if at <= now && !expires.IsNull(g) {
			u.resetKey(g)
		}
	}
}

// writeWithDeletes ends a batch in which some of the loaded keys may have had no rows, or been emptied of theirs.
func (a *aggregate) writeWithDeletes(b *operator.Batch, u update, after []*batch.Column, emptied []bool) error {
	hadRows := col.Among(u.Keys.Len(), u.groups...)
	deleted := make([]bool, u.Keys.Len())
	var changed []int32
	for g := range hadRows {
		switch {
		case emptied != nil && emptied[g]:
			deleted[g] = true
		case hadRows[g]:
			changed = append(changed, int32(g))
		default:
			// A timer may outlive its key, if a tombstone came first.
			deleted[g] = u.Values.IsNull(g) || u.reset != nil && u.reset[g]
		}
	}
	if a.newValues.Wanted() {
		if err := operator.EmitRows(b.Work, a.newValues, &a.Layout, u.Keys.Gather(changed), col.Gather(after, changed)); err != nil {
			return err
		}
	}
	if a.spec.Expire > 0 {
		after = slices.Insert(after, a.Layout.Slot(table.ExpiresField), a.renew(b, u, hadRows, deleted))
	}
	return a.write(b, u, col.NullWhere(batch.EncodeRows(after, u.Keys.Len()), deleted), after)
}

// renew returns when each key now expires. A key has one timer, which is set again when it fires too early.
func (a *aggregate) renew(b *operator.Batch, u update, hadRows, deleted []bool) *batch.Column {
	old := u.before[a.Layout.Slot(table.ExpiresField)]
	expires := slices.Clone(old.Ints())
	woken := col.Among(len(expires), u.woken)
	for g := range expires {
		if hadRows[g] {
			expires[g] = b.Now + int64(a.spec.Expire)
		}
		if !deleted[g] && (woken[g] || old.IsNull(g) || expires[g] < old.Ints()[g]) {
			key := u.Keys.Bytes(g)
			a.timers.Set(keyed.Timer{At: expires[g], Shard: a.Layout.Shard(key), Key: key})
		}
	}
	return col.Times(expires)
}
