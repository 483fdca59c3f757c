package coordinator

import (
	"cmp"
	"maps"
	"slices"
)

// phase is how far an uncommitted batch has come.
type phase int

const (
	reading phase = iota
	judged        // read, decoded and through the trial
	preparing
	committing
)

// flight is an uncommitted batch.
type flight struct {
	id    BatchID
	phase phase
	// asked has the readers that were given a limit; reads has their answers.
	asked    []int
	reads    map[int]ReadDone
	decoded  map[int]Decoded
	prepared map[int]Prepared
	// trials has each stream's trial after this batch. It is set when judged.
	trials map[string]Trial
	// record is set when committing, and never changes: an unknown outcome is
	// settled by repeating the same write.
	record Record
}

func newFlight(id BatchID, asked []int) *flight {
	return &flight{
		id: id, asked: asked,
		reads: map[int]ReadDone{}, decoded: map[int]Decoded{}, prepared: map[int]Prepared{},
	}
}

func (f *flight) read() bool { return len(f.reads) == len(f.asked) }

// after returns the commit record that follows last.
func (f *flight) after(last Record, readers []ReaderConfig) Record {
	next := last
	next.Batch, next.Deltas = f.id, nil
	next.Streams = map[string]Stream{}
	maps.Copy(next.Streams, last.Streams)
	for _, reader := range f.asked {
		name := readers[reader].Stream
		read, stream := f.reads[reader], next.Streams[name]
		stream.Trial = f.trials[name]
		if len(read.Progress.Moved) > 0 {
			stream.Positions = stream.Positions.with(read.Progress.Moved)
		}
		if read.Records > 0 {
			stream.LastRead = f.id.Txid
		}
		next.Streams[name] = stream
		next.Totals = next.Totals.plus(Totals{Records: int64(read.Records)})
	}
	for _, d := range f.decoded {
		next.Totals = next.Totals.plus(Totals{Skipped: int64(d.Skipped)})
	}
	for _, p := range f.prepared {
		next.Deltas = append(next.Deltas, p.Deltas...)
		next.Totals = next.Totals.plus(Totals{DeadLetters: int64(p.DeadLetters)})
	}
	slices.SortFunc(next.Deltas, func(a, b Delta) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Task, b.Task))
	})
	return next
}
