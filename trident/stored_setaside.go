package trident

import (
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator/protocol"
	sinks "github.com/galestream/gale/trident/internal/sink"
	"github.com/galestream/gale/trident/internal/task"
)

// SetAside makes a dead letter of a row that a sink has refused, so that the job
// can go on. A [RefusedError] has the sink, the txid and the row.
func (s *Stored) SetAside(sink string, txid uint64, row int) error {
	if err := mustHave("sink", sink, s.catalog.Sinks); err != nil {
		return err
	}
	entry := s.catalog.Sinks[sink]
	id := sinks.RowID{Txid: txid, Row: row}
	text, err := sinks.WaitingRow(s.store, sink, id)
	if err != nil {
		return err
	}
	if text == nil || slices.Contains(entry.SetAside, id) {
		return fmt.Errorf("row %d of txid %d is not waiting for sink %s", row, txid, sink)
	}
	next := s.catalog
	entry.SetAside = append(slices.Clip(entry.SetAside), id)
	next.Sinks = lo.Assign(next.Sinks, map[string]sinkEntry{sink: entry})
	return s.commitLetter(next, task.DeadLetter{Step: "sink " + sink, Cause: "the sink refused it, and it was set aside by hand", Row: string(text)})
}

// commitLetter commits a batch of one dead letter, with a new catalog.
func (s *Stored) commitLetter(next catalog, letter task.DeadLetter) error {
	record := s.last
	record.Totals.DeadLetters++
	return s.amend(record, next, func(record protocol.Record) error {
		letter.Txid = record.Batch.Txid
		writer := lo.Must(batch.NewWriter[task.DeadLetter](""))
		lo.Must0(writer.Write(&letter))
		frame, err := batch.AppendFrame(nil, writer.Finish())
		if err != nil {
			return err
		}
		if err := s.store.Append(task.DeadLettersID, record.Batch, frame); err != nil {
			return err
		}
		return commit(s.store, record)
	})
}
