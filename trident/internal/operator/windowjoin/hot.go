package windowjoin

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/trident/internal/col"
	"github.com/galestream/gale/trident/internal/keyed"
	"github.com/galestream/gale/trident/internal/operator"
	"github.com/galestream/gale/trident/internal/table"
	"github.com/galestream/gale/trident/internal/task"
)

// A key is hot when a step ends among its timers. All tasks share that frontier, so at most one key is.
// Its rows are parked in a collection as they fire, and a further timer, the cursor, follows them:
//
//	step 1   L1 L2 L3          parked, and the cursor is set
//	step 2   R1 R2 R3          parked
//	step 3   cursor 0          L1R1 L1R2 L1R3 L2R1     L1 is deleted
//	step 4   cursor 1          L2R2 L2R3 L3R1 L3R2     L2 is deleted
//	step 5   cursor 2          L3R3                    L3 and then R1 to R3 are deleted
//
// Each cursor sorts after the one before, so the frontier moves on and yet stays within the key.

// cursor is how far a hot key has been joined.
type cursor struct {
	step uint64
	// matched is set once a left row has been seen.
	matched bool
	// next is the sort key from which the first left row has yet to meet the right ones.
	next []byte
}

// timer returns the cursor as a timer for the key and the window of another.
func (c cursor) timer(like keyed.Timer) keyed.Timer {
	place := binary.BigEndian.AppendUint64([]byte{cursorSide}, c.step)
	row := []byte{0}
	if c.matched {
		row[0] = 1
	}
	like.Payload = keyed.AppendPayload(nil, place, append(row, c.next...))
	return like
}

func readCursor(t keyed.Timer) cursor {
	place, row := t.Waited()
	return cursor{step: binary.BigEndian.Uint64(place[1:]), matched: row[0] == 1, next: row[1:]}
}

// separateHot takes out the timers of the key within which a frontier lies. Both lists keep their order.
func (j *windowJoin) separateHot(due []keyed.Timer, to protocol.Frontier) (others, hot []keyed.Timer, _ error) {
	if !to.Splits() {
		return due, nil, nil
	}
	// The timers are in order of time, and only the last instant is split.
	first, _ := slices.BinarySearchFunc(due, to.Through+1, func(t keyed.Timer, at int64) int { return cmp.Compare(t.At, at) })
	keys, err := j.keyTies(due[first:])
	if err != nil {
		return nil, nil, j.timers.Wrap(err)
	}
	others = due[:first]
	for i, t := range due[first:] {
		if bytes.HasPrefix(to.Tie, keys.Bytes(i)) {
			hot = append(hot, t)
		} else {
			others = append(others, t)
		}
	}
	return others, hot, nil
}

// joinHot parks a hot key's rows, and goes on with its pairs if its cursor has fired.
func (j *windowJoin) joinHot(b *operator.Batch, timers []keyed.Timer) error {
	if len(timers) == 0 {
		return nil
	}
	first := timers[0]
	h := hotKey{windowJoin: j, timer: first, rows: j.parked.Of(first.Shard, table.WithSuffix(nil, first.Key, first.At))}
	isNew, err := h.rows.Empty()
	if err != nil {
		return err
	}
	if isNew && sideOf(first) != cursorSide {
		j.timers.Set(cursor{}.timer(first))
	}
	for i, t := range timers {
		if sideOf(t) == cursorSide {
			return h.resume(b, readCursor(t))
		}
		// Places may repeat, as after a Broadcast. Rows fire in their order, so a number does as well.
		sortKey := task.AppendCount(binary.BigEndian.AppendUint64([]byte{byte(sideOf(t))}, b.ID.Txid), i)
		_, row := t.Waited()
		if err := h.rows.Put(sortKey, row); err != nil {
			return err
		}
	}
	return nil
}

// hotKey is one step's work on a hot key.
type hotKey struct {
	*windowJoin
	// timer is any of the key's.
	timer keyed.Timer
	rows  *keyed.Collection
	// room is what is left of the step's limit.
	room task.Limit
	// found has each side's encoded row of each pair, or nil.
	found [2][][]byte
}

func (h *hotKey) resume(b *operator.Batch, at cursor) error {
	h.room = b.Limit
	for h.hasRoom() {
		done, err := h.advance(&at)
		if err != nil {
			return err
		}
		if done {
			return h.emitFound(b.Work)
		}
	}
	at.step++
	h.timers.Set(at.timer(h.timer))
	return h.emitFound(b.Work)
}

func (h *hotKey) hasRoom() bool { return h.room.Rows > 0 && h.room.Bytes > 0 }

func (h *hotKey) use(rows ...[]byte) {
	h.room.Rows--
	for _, row := range rows {
		h.room.Bytes -= len(h.timer.Key) + len(row)
	}
}

func (h *hotKey) add(leftRow, rightRow []byte) {
	h.found[left] = append(h.found[left], leftRow)
	h.found[right] = append(h.found[right], rightRow)
}

// advance deals with the first parked row, as far as there is room. It reports whether there was none.
func (h *hotKey) advance(at *cursor) (done bool, _ error) {
	var sortKey, row []byte
	err := h.rows.Ascend(nil, func(k, v []byte) bool {
		sortKey, row = k, v
		return false
	})
	if err != nil || sortKey == nil {
		return true, err
	}
	if sortKey[0] == right {
		if !at.matched && h.Join.Outer[right] {
			h.add(nil, row)
		}
		h.use(row)
		return false, h.rows.Delete(sortKey)
	}
	at.matched = true
	from := at.next
	if len(from) == 0 {
		from = []byte{right}
	}
	at.next = nil
	pairs := 0
	err = h.rows.Ascend(from, func(k, other []byte) bool {
		if !h.hasRoom() {
			at.next = k
			return false
		}
		h.add(row, other)
		h.use(row, other)
		pairs++
		return true
	})
	if err != nil || at.next != nil {
		return false, err
	}
	if pairs == 0 {
		if h.Join.Outer[left] {
			h.add(row, nil)
		}
		h.use(row)
	}
	return false, h.rows.Delete(sortKey)
}

func (h *hotKey) emitFound(w *task.Work) error {
	n := len(h.found[left])
	keys, err := batch.DecodeRows(h.Join.Keys, col.Build(n, func(dst []byte, _ int) []byte { return append(dst, h.timer.Key...) }))
	if err != nil {
		return h.parked.Wrap(err)
	}
	var others []*batch.Column
	for side, schema := range h.Join.Sides {
		columns, err := batch.DecodeRows(schema, batch.BytesColumn(h.found[side]))
		if err != nil {
			return h.parked.Wrap(err)
		}
		others = append(others, columns...)
	}
	return h.emit(w, h.timer.At, keys, others, n)
}
