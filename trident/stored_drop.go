package trident

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/trident/internal/keyed"
	sinks "github.com/galestream/gale/trident/internal/sink"
	"github.com/galestream/gale/trident/internal/task"
)

// ErrUndelivered is what [Stored.DropSink] returns while rows wait for the sink.
var ErrUndelivered = errors.New("rows are waiting to be delivered")

// DropTables removes tables for good, with their timers and rankings, and returns
// the names of all that it removed. If the pipeline still has one, it counts as
// added late: see [Table.AllowGaps].
//
// It refuses a table that feeds another stored one, which would pass for complete.
func (s *Stored) DropTables(names ...string) (dropped []string, _ error) {
	next, dropped, err := s.catalog.withoutTables(names)
	if err != nil {
		return nil, err
	}
	if err := s.commitDrop(s.last, next, withTimers(dropped), nil); err != nil {
		return nil, err
	}
	return dropped, nil
}

// withoutTables also leaves out their rankings, and returns the names of all that it left out.
func (c catalog) withoutTables(names []string) (next catalog, dropped []string, _ error) {
	for _, name := range names {
		if err := mustHave("table", name, c.Tables); err != nil {
			return c, nil, err
		}
	}
	next = c
	next.Tables = lo.OmitBy(next.Tables, func(name string, e tableEntry) bool {
		return slices.Contains(names, name) || e.Layout.Ranked && lo.Some(e.FedBy, names)
	})
	dropped = lo.Without(sortedNames(c.Tables), sortedNames(next.Tables)...)
	for _, name := range sortedNames(next.Tables) {
		if lost := lo.Intersect(next.Tables[name].FedBy, dropped); len(lost) > 0 {
			return c, nil, fmt.Errorf("table %s is made from table %s; drop the two together", name, lost[0])
		}
	}
	return next, dropped, nil
}

func withTimers(tables []string) []string {
	return lo.FlatMap(tables, func(name string, _ int) []string { return keyed.Tables(name) })
}

// DropSink forgets a sink and its outbox. If rows still wait there, it fails with
// [ErrUndelivered], unless undelivered is set, and then they are lost. A pipeline that
// still has the sink may give it a new output, or go on with the old one.
func (s *Stored) DropSink(name string, undelivered bool) error {
	if err := mustHave("sink", name, s.catalog.Sinks); err != nil {
		return err
	}
	pin, err := s.store.Pin()
	if err != nil {
		return err
	}
	backlog := pin.Backlog(sinks.OutboxJournal(name))
	delivered, _ := pin.Acked(sinks.OutboxJournal(name))
	pin.Release()
	if backlog.Batches > 0 && !undelivered {
		return fmt.Errorf("sink %s: %w (batches: %d, bytes: %d); run the job to deliver them", name, ErrUndelivered, backlog.Batches, backlog.Bytes)
	}
	next := s.catalog
	next.Sinks = lo.OmitByKeys(next.Sinks, []string{name})
	next.DroppedSinks = lo.Assign(next.DroppedSinks, map[string]uint64{name: s.last.Batch.Txid})
	next.Runs = lo.Assign(next.Runs, map[string][]sinks.JobRun{name: sinks.RunsAtDrop(next.Runs[name], delivered)})
	return s.commitDrop(s.last, next, nil, []string{sinks.OutboxJournal(name)})
}

// DropStream forgets how far a stream has been read, and its watermark. A pipeline
// that still has it reads it again from the start, also into its sinks. It
// refuses a stream that a stored table is made from, which would count it twice.
func (s *Stored) DropStream(name string) error {
	if tables := s.catalog.tablesOf(name); len(tables) > 0 {
		return fmt.Errorf("table %s is made from stream %s, and would count it twice; drop the table first, or the stream with its tables", tables[0], name)
	}
	_, err := s.DropStreamWithTables(name)
	return err
}

// DropStreamWithTables is [Stored.DropStream] and [Stored.DropTables] for all tables that
// are made from the stream, in one step. It returns their names. The next run makes them
// again from what the input then holds. Tables that only look rows up in them are kept.
//
// It refuses a table that is also made from another stream, whose rows it would lose.
func (s *Stored) DropStreamWithTables(name string) (dropped []string, _ error) {
	if err := mustHave("stream", name, s.catalog.Streams); err != nil {
		return nil, err
	}
	tables := s.catalog.tablesOf(name)
	for _, table := range tables {
		if others := lo.Without(s.catalog.Tables[table].Streams, name); len(others) > 0 {
			return nil, fmt.Errorf("table %s is also made from stream %s, whose rows it would lose; "+
				"drop the table first, and then each of its streams with its tables", table, others[0])
		}
	}
	next, dropped, err := s.catalog.withoutTables(tables)
	if err != nil {
		return nil, err
	}
	record := s.last
	record.Streams, record.Time.Watermarks, next.Streams = maps.Clone(record.Streams), maps.Clone(record.Time.Watermarks), maps.Clone(next.Streams)
	delete(record.Streams, name)
	delete(record.Time.Watermarks, name)
	delete(next.Streams, name)
	record.Time.Finished = record.Time.Finished && len(next.Streams) > 0
	if err := s.commitDrop(record, next, withTimers(dropped), nil); err != nil {
		return nil, err
	}
	return dropped, nil
}

// tablesOf returns the tables that are made from a stream, in order.
func (c catalog) tablesOf(stream string) []string {
	return lo.Filter(sortedNames(c.Tables), func(table string, _ int) bool { return slices.Contains(c.Tables[table].Streams, stream) })
}

// DropDeadLetters removes the stored dead letters. Stats goes on counting them,
// both as DeadLetters and as DroppedLetters.
func (s *Stored) DropDeadLetters() error {
	record := s.last
	if record.Totals.DroppedLetters == record.Totals.DeadLetters {
		return nil
	}
	record.Totals.DroppedLetters = record.Totals.DeadLetters
	return s.commitDrop(record, s.catalog, nil, []string{task.DeadLettersID})
}

func (s *Stored) commitDrop(record protocol.Record, next catalog, tables, journals []string) error {
	return s.amend(record, next, func(record protocol.Record) error {
		encoded, err := record.Encode()
		if err != nil {
			return err
		}
		return s.store.Drop(record.Batch, tables, journals, encoded)
	})
}
