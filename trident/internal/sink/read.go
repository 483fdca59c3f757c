package sink

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/sink/spool"
)

// errEnough ends the reading of a journal early.
var errEnough = errors.New("enough")

func unlessEnough(err error) error {
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

// cursor is where a frame begins in an outbox, whose entries have one frame each.
type cursor struct {
	state.EntryID
	// row is the number of the frame's first row.
	row int
}

// frame is one entry of an outbox.
type frame struct {
	cursor
	rows *batch.Batch
	// size is as stored. last is set if the frame ends its batch.
	size int
	last bool
}

// end returns the position of an output that has the frame.
func (f frame) end() position {
	if f.last {
		return position{txid: f.Txid}
	}
	return position{txid: f.Txid, rows: f.row + f.rows.Len()}
}

// following returns where the next frame of the same batch begins.
func (f frame) following() cursor {
	return cursor{EntryID: state.EntryID{Txid: f.Txid, Index: f.Index + 1}, row: f.row + f.rows.Len()}
}

// eachFrame passes f the frames of the batches that wait, from a cursor on, until it returns errEnough.
func eachFrame(pin *state.Pin, journal string, from cursor, f func(frame) error) error {
	row := from.row
	return unlessEnough(pin.Unacked(journal, from.EntryID, func(id state.EntryID, last bool, entry []byte) error {
		if id.Index == 0 {
			row = 0
		}
		return spool.EachFrame(journal, id.Txid, entry, func(rows *batch.Batch) error {
			at := cursor{EntryID: id, row: row}
			row += rows.Len()
			return f(frame{cursor: at, rows: rows, size: len(entry), last: last})
		})
	}))
}

// write is one call of a sink's Write.
type write struct {
	coordinator.Delivery
	// txids has one for each of Rows.
	txids []uint64
	// following is where the next write begins, if this one ends within a batch.
	following cursor
	// cut is set if it ends because it is as large as may be, so that more is likely to wait.
	cut bool
}

// nextWrite reads what follows the sink's marker. It takes whole batches until it has writeBytes,
// and cuts only a batch that has that much by itself. So for a sink that takes parts it holds
// about twice writeBytes at most.
func (o *Outbox) nextWrite(ctx context.Context) (write, error) {
	pin, err := o.Store.PinJournals()
	if err != nil {
		return write{}, err
	}
	defer pin.Release()
	from := positionOf(o.marker)
	if from.isPartial() && failpoint.Without("resume") {
		from = position{txid: from.whole()}
	}
	info := o.Sink.Info()
	w := write{Delivery: coordinator.Delivery{From: o.marker}}
	var size, sizeOfBatch int
	err = eachFrame(pin, o.journal(), o.seek(from), func(f frame) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		if from.has(RowID{Txid: f.Txid, Row: f.row + f.rows.Len() - 1}) {
			return o.skip(f)
		}
		if err := o.addFrame(&w, f, from); err != nil {
			return err
		}
		size += f.size
		sizeOfBatch += f.size
		if f.last {
			sizeOfBatch = 0
			w.cut = size >= o.writeBytes
		} else {
			w.cut = info.TakesParts && (info.Unmarked || sizeOfBatch >= o.writeBytes)
		}
		if w.cut || (f.last && info.Unmarked) {
			return errEnough
		}
		return nil
	})
	return w, err
}

// seek returns where to start reading for the rows after a position. Rows cannot be found by
// their number, so at the start of a run it takes one pass over those that the output has of the batch.
func (o *Outbox) seek(from position) cursor {
	if from.isPartial() && o.cursor.Txid == from.txid && o.cursor.row <= from.rows {
		return o.cursor
	}
	return cursor{EntryID: state.EntryID{Txid: from.whole() + 1}}
}

// skip passes over a frame that the output has.
func (o *Outbox) skip(f frame) error {
	if f.last {
		return o.refuse(fmt.Sprintf("it has %v, which has only %d rows; the marker is damaged", o.marker, f.following().row), restoreAdvice)
	}
	o.cursor = f.following()
	return nil
}

// addFrame leaves out the rows that the output has, and those that are set aside.
func (o *Outbox) addFrame(w *write, f frame, from position) error {
	if !o.takes(f.rows.Schema()) {
		return coordinator.Permanent(fmt.Errorf("the rows of txid %d have the columns %v, not %v; deliver them with the pipeline that made them",
			f.Txid, f.rows.Schema(), o.Spec.Schema))
	}
	numbers := make([]int32, 0, f.rows.Len())
	for row := range f.rows.Len() {
		id := RowID{Txid: f.Txid, Row: f.row + row}
		if !from.has(id) && !slices.Contains(o.SetAside, id) {
			numbers = append(numbers, int32(id.Row))
		}
	}
	rows := f.rows
	if len(numbers) < rows.Len() {
		picked := make([]int32, len(numbers))
		for i, number := range numbers {
			picked[i] = number - int32(f.row)
		}
		rows = rows.Gather(picked)
	}
	w.To = o.markerAt(f.end())
	w.Rows = append(w.Rows, asSchema(rows, o.Spec.Schema))
	w.Numbers = append(w.Numbers, numbers)
	w.txids = append(w.txids, f.Txid)
	w.following = f.following()
	return nil
}
