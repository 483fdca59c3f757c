package trident

import "github.com/galestream/gale/trident/internal/job"

// ErrUndelivered is what [Stored.DropSink] returns while rows wait for the sink.
var ErrUndelivered = job.ErrUndelivered

// DropTables removes tables for good, with their timers and rankings, and returns
// the names of all that it removed. If the pipeline still has one, it counts as
// added late: see [Table.AllowGaps].
//
// It refuses a table that feeds another stored one, which would pass for complete.
func (s *Stored) DropTables(names ...string) (dropped []string, _ error) {
	return s.stored.DropTables(names...)
}

// DropSink forgets a sink and its outbox. If rows still wait there, it fails with
// [ErrUndelivered], unless undelivered is set, and then they are lost. A pipeline that
// still has the sink may give it a new output, or go on with the old one.
func (s *Stored) DropSink(name string, undelivered bool) error {
	return s.stored.DropSink(name, undelivered)
}

// DropStream forgets how far a stream has been read, and its watermark. A pipeline
// that still has it reads it again from the start, also into its sinks. It
// refuses a stream that a stored table is made from, which would count it twice.
func (s *Stored) DropStream(name string) error { return s.stored.DropStream(name) }

// DropStreamWithTables is [Stored.DropStream] and [Stored.DropTables] for all tables that
// are made from the stream, in one step. It returns their names. The next run makes them
// again from what the input then holds. Tables that only look rows up in them are kept.
//
// It refuses a table that is also made from another stream, whose rows it would lose.
func (s *Stored) DropStreamWithTables(name string) (dropped []string, _ error) {
	return s.stored.DropStreamWithTables(name)
}

// DropDeadLetters removes the stored dead letters. Stats goes on counting them,
// both as DeadLetters and as DroppedLetters.
func (s *Stored) DropDeadLetters() error { return s.stored.DropDeadLetters() }

// SetAside makes a dead letter of a row that a sink has refused, so that the job
// can go on. A [RefusedError] has the sink, the txid and the row.
func (s *Stored) SetAside(sink string, txid uint64, row int) error {
	return s.stored.SetAside(sink, txid, row)
}
