package trident

import (
	"maps"
	"slices"
	"time"

	"github.com/galestream/gale/coordinator/protocol"
)

// Stats accounts for a job's input, over all its runs. Every record was skipped,
// became a dead letter, or went through the pipeline.
type Stats struct {
	// Txid is the last committed batch.
	Txid uint64
	// Records counts what the sources yielded. Skipped counts those with nothing in
	// them, such as blank lines and tombstones.
	Records, Skipped int64
	// DeadLetters counts the records and rows that were set aside.
	DeadLetters int64
	// DroppedLetters counts those of them that [Stored.DropDeadLetters] has removed since.
	DroppedLetters int64
	// Late counts the rows that came too late for a step or for some of their sliding
	// windows, and those that went to [Stream.Late]. One that a step missed altogether
	// is among the dead letters too.
	Late int64
	// PartlyLate counts those of them that missed only some of their sliding windows, and are in the others.
	PartlyLate int64
	// Watermark is the smallest of the streams', or zero while there is none.
	// Finished is set once all windows have been closed.
	Watermark time.Time
	Finished  bool
}

func statsOf(r protocol.Record) Stats {
	s := Stats{
		Txid: r.Batch.Txid, Records: r.Totals.Records, Skipped: r.Totals.Skipped, DeadLetters: r.Totals.DeadLetters,
		DroppedLetters: r.Totals.DroppedLetters, Late: r.Totals.Late, PartlyLate: r.Totals.PartlyLate, Finished: r.Time.Finished && !r.Time.More,
	}
	if len(r.Time.Watermarks) > 0 {
		s.Watermark = time.Unix(0, slices.Min(slices.Collect(maps.Values(r.Time.Watermarks)))).UTC()
	}
	return s
}
