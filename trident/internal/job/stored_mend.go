package job

import (
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/internal/suggest"
	"github.com/galestream/gale/trident/internal/catalog"
	"github.com/galestream/gale/trident/internal/keyed"
	"github.com/galestream/gale/trident/internal/sink"
	"github.com/galestream/gale/trident/internal/task"
)

// Each change to stored state is a batch of its own, so it happens wholly or not at all.

// ErrUndelivered is what [Stored.DropSink] returns while rows wait for the sink.
var ErrUndelivered = errors.New("rows are waiting to be delivered")

// DropTables removes tables with their timers and rankings, and returns the names of all that it removed.
func (s *Stored) DropTables(names ...string) ([]string, error) {
	next, dropped, err := s.withoutTables(names)
	if err != nil {
		return nil, err
	}
	if err := s.commitDrop(s.last, next, dropped, nil); err != nil {
		return nil, err
	}
	return dropped, nil
}

// withoutTables also leaves out their rankings, and returns the names of all that it left out.
func (s *Stored) withoutTables(names []string) (next catalog.Catalog, dropped []string, _ error) {
	for _, name := range names {
		if err := mustHave("table", name, s.catalog.Tables); err != nil {
			return next, nil, err
		}
	}
	next = s.catalog.Clone()
	for _, name := range catalog.Names(s.catalog.Tables) {
		entry := s.catalog.Tables[name]
		if slices.Contains(names, name) || entry.Layout.Ranked && lo.Some(entry.FedBy, names) {
			delete(next.Tables, name)
			dropped = append(dropped, name)
		}
	}
	for _, name := range catalog.Names(next.Tables) {
		if lost := lo.Intersect(next.Tables[name].FedBy, dropped); len(lost) > 0 {
			return next, nil, fmt.Errorf("table %s is made from table %s; drop the two together", name, lost[0])
		}
	}
	for _, name := range catalog.Names(next.Sinks) {
		if lost := lo.Intersect(next.Sinks[name].FedBy, dropped); len(lost) > 0 {
			return next, nil, fmt.Errorf("sink %s follows the changes of table %s; drop the sink first", name, lost[0])
		}
	}
	return next, dropped, nil
}

// DropSink forgets a sink and its outbox.
func (s *Stored) DropSink(name string, undelivered bool) error {
	if err := mustHave("sink", name, s.catalog.Sinks); err != nil {
		return err
	}
	pin, err := s.store.Pin()
	if err != nil {
		return err
	}
	outbox := s.describeSink(pin, name)
	pin.Release()
	if outbox.Batches > 0 && !undelivered {
		return fmt.Errorf("sink %s: %w (batches: %d, bytes: %d); run the job to deliver them", name, ErrUndelivered, outbox.Batches, outbox.Bytes)
	}
	next := s.catalog.Clone()
	delete(next.Sinks, name)
	next.DroppedSinks[name] = s.last.Batch.Txid
	next.Runs[name] = sink.RunsAtDrop(next.Runs[name], outbox.Delivered)
	return s.commitDrop(s.last, next, nil, []string{sink.OutboxJournal(name)})
}

// DropStream forgets how far a stream has been read, unless a table is made from it.
func (s *Stored) DropStream(name string) error {
	if tables := s.tablesOf(name); len(tables) > 0 {
		return fmt.Errorf("table %s is made from stream %s, and would count it twice; drop the table first, or the stream with its tables", tables[0], name)
	}
	_, err := s.DropStreamWithTables(name)
	return err
}

// DropStreamWithTables also drops the tables that are made from the stream, and returns their names.
func (s *Stored) DropStreamWithTables(name string) ([]string, error) {
	if err := mustHave("stream", name, s.catalog.Streams); err != nil {
		return nil, err
	}
	tables := s.tablesOf(name)
	for _, table := range tables {
		if others := lo.Without(s.catalog.Tables[table].Streams, name); len(others) > 0 {
			return nil, fmt.Errorf("table %s is also made from stream %s, whose rows it would lose; "+
				"drop the table first, and then each of its streams with its tables", table, others[0])
		}
	}
	next, dropped, err := s.withoutTables(tables)
	if err != nil {
		return nil, err
	}
	delete(next.Streams, name)
	record := s.last
	record.Streams = lo.OmitByKeys(record.Streams, []string{name})
	record.Time.Watermarks = lo.OmitByKeys(record.Time.Watermarks, []string{name})
	record.Time.Finished = record.Time.Finished && len(next.Streams) > 0
	if err := s.commitDrop(record, next, dropped, nil); err != nil {
		return nil, err
	}
	return dropped, nil
}

// tablesOf returns the tables that are made from a stream, in order.
func (s *Stored) tablesOf(stream string) []string {
	tables := s.catalog.Tables
	return lo.Filter(catalog.Names(tables), func(table string, _ int) bool { return slices.Contains(tables[table].Streams, stream) })
}

// DropDeadLetters removes the stored dead letters.
func (s *Stored) DropDeadLetters() error {
	record := s.last
	if record.Totals.DroppedLetters == record.Totals.DeadLetters {
		return nil
	}
	record.Totals.DroppedLetters = record.Totals.DeadLetters
	return s.commitDrop(record, s.catalog, nil, []string{task.DeadLettersID})
}

// SetAside makes a dead letter of a row that waits for a sink.
func (s *Stored) SetAside(sinkName string, txid uint64, row int) error {
	if err := mustHave("sink", sinkName, s.catalog.Sinks); err != nil {
		return err
	}
	entry := s.catalog.Sinks[sinkName]
	id := sink.RowID{Txid: txid, Row: row}
	text, err := sink.WaitingRow(s.store, sinkName, id)
	if err != nil {
		return err
	}
	if text == nil || slices.Contains(entry.SetAside, id) {
		return fmt.Errorf("row %d of txid %d is not waiting for sink %s", row, txid, sinkName)
	}
	entry.SetAside = append(slices.Clip(entry.SetAside), id)
	next := s.catalog.Clone()
	next.Sinks[sinkName] = entry
	return s.commitLetter(next, DeadLetter{Step: "sink " + sinkName, Cause: "the sink refused it, and it was set aside by hand", Row: string(text)})
}

// commitLetter commits a batch of one dead letter, with a new catalog.
func (s *Stored) commitLetter(next catalog.Catalog, letter DeadLetter) error {
	record := s.last
	record.Totals.DeadLetters++
	return s.amend(record, next, func(record protocol.Record) error {
		letter.Txid = record.Batch.Txid
		writer := lo.Must(batch.NewWriter[DeadLetter](""))
		lo.Must0(writer.Write(&letter))
		frame, err := batch.AppendFrame(nil, writer.Finish())
		if err != nil {
			return err
		}
		if err := s.store.Append(task.DeadLettersID, record.Batch, frame); err != nil {
			return err
		}
		return commitRecord(s.store, record)
	})
}

// commitDrop commits a batch that removes some journals, and all the state of some tables.
func (s *Stored) commitDrop(record protocol.Record, next catalog.Catalog, tables, journals []string) error {
	stored := lo.FlatMap(tables, func(name string, _ int) []string { return keyed.Tables(name) })
	record.Time.Behind = lo.OmitByKeys(record.Time.Behind, tables)
	return s.amend(record, next, func(record protocol.Record) error {
		encoded, err := record.Encode()
		if err != nil {
			return err
		}
		return s.store.Drop(record.Batch, stored, journals, encoded)
	})
}

// amend makes a changed copy of the last record the next batch, which write commits.
func (s *Stored) amend(record protocol.Record, next catalog.Catalog, write func(protocol.Record) error) error {
	epoch, err := s.store.RaiseEpoch()
	if err != nil {
		return err
	}
	record.Batch = protocol.BatchID{Txid: s.last.Batch.Txid + 1, Attempt: protocol.Attempt{Epoch: epoch}}
	record.Catalog = next.Encode()
	if err := write(record); err != nil {
		return err
	}
	s.last = record
	s.catalog = next
	return nil
}

func mustHave[Entry any](what, name string, stored map[string]Entry) error {
	if _, ok := stored[name]; !ok {
		return fmt.Errorf("no %s %q%s", what, name, suggest.Hint(name, catalog.Names(stored)))
	}
	return nil
}
