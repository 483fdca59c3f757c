package protocol

import (
	"slices"
	"time"

	"github.com/galestream/gale/coordinator"
)

const (
	// alignmentBatches is how many full batches of input make one period.
	alignmentBatches = 2
	// realignEvery is how often a batch is due while partitions are paused. Without
	// input nothing else would show that the one they wait for has stalled.
	realignEvery = time.Second
)

// alignment pauses the partitions that run ahead in event time, as Flink's watermark alignment does.
// Their rows could only open windows, which the slowest partition keeps from closing.
//
// Flink needs to be told the drift that is allowed, as a span of time. But the cost of a drift is its
// rows, so here it is measured in input: the partitions' times are noted after each period, and a partition
// is paused while the slowest has yet to reach the watermark that it had a whole period ago. With no lateness:
//
//	after period            1    2    3    4    5
//	the slowest's time      10   20   40   60   70
//	another's time          25   50   50   50   75
//	its time a period ago        25   50   50   50
//	it is paused            no   yes  yes  no   no
//
// Only a partition with a Backlog and a time counts as the slowest. So the slowest can always be read, and is
// never paused itself, and nobody waits for a partition that is empty, idle, ended or out of reach.
// A job that keeps up has no backlog, and pauses nothing.
type alignment struct {
	// earlier and later are the streams at the ends of the last two periods.
	earlier, later map[string]Stream
	// read is the input since the later.
	read coordinator.Limit
	// paused has the partitions' names, by reader. It is nil if there are none, and is replaced rather than changed.
	paused [][]string
	// told is set if the last batch paused any, and resumed if one of those need wait no longer.
	told, resumed bool
}

// alignmentSuspended reports whether nothing may be paused. During a preload or a trial the slowest
// partition may not be read, and a Sync waits for all input.
func (m *machine) alignmentSuspended() bool { return m.loading() || m.stuck() || len(m.syncs) > 0 }

// observe works out what to pause after a batch has committed.
func (a *alignment) observe(config Config, f *flight) {
	for number, read := range f.reads {
		if config.Readers[number].Timing != nil {
			a.read.Rows += read.Records
			a.read.Bytes += read.Bytes
		}
	}
	if a.read.Rows/alignmentBatches >= config.Batch.Rows || a.read.Bytes/alignmentBatches >= config.Batch.Bytes {
		a.earlier, a.later = a.later, f.streams
		a.read = coordinator.Limit{}
	}

	paused := a.ahead(config.Readers, f)
	for number, names := range a.paused {
		resumes := func(name string) bool { return paused == nil || !slices.Contains(paused[number], name) }
		a.resumed = a.resumed || slices.ContainsFunc(names, resumes)
	}
	a.paused = paused
}

// ahead returns, by reader, the partitions that are too far ahead, or nil.
func (a *alignment) ahead(readers []ReaderConfig, f *flight) (paused [][]string) {
	if a.earlier == nil {
		return nil
	}
	slowest := slowestTimes(readers, f)
	for number, read := range f.reads {
		reader := readers[number]
		if reader.Timing == nil {
			continue
		}
		limit, waits := slowest[reader.Timing.Group]
		if !waits {
			continue
		}
		for _, p := range read.Partitions {
			// Times never fall, unless a partition has gone and another has taken its name.
			before := min(a.earlier[reader.Stream].Largest[p.Name].Reached(f.time.Clock), f.reached(reader, p))
			if before == NoTime || before-int64(reader.Timing.Lateness) <= limit {
				continue
			}
			if paused == nil {
				paused = make([][]string, len(readers))
			}
			paused[number] = append(paused[number], p.Name)
		}
	}
	return paused
}

// slowestTimes returns, for each group of streams that has a backlog, the time of its slowest partition.
func slowestTimes(readers []ReaderConfig, f *flight) map[int]int64 {
	slowest := map[int]int64{}
	for number, read := range f.reads {
		reader := readers[number]
		for _, p := range read.Partitions {
			if reader.Timing == nil || !p.Backlog {
				continue
			}
			reached := f.reached(reader, p)
			if least, known := slowest[reader.Timing.Group]; reached != NoTime && (!known || reached < least) {
				slowest[reader.Timing.Group] = reached
			}
		}
	}
	return slowest
}

// reached returns a partition's largest time after the batch, or NoTime.
func (f *flight) reached(reader ReaderConfig, p coordinator.Partition) int64 {
	return f.streams[reader.Stream].Largest[p.Name].Reached(f.time.Clock)
}

// tell returns what a batch that starts now pauses.
func (a *alignment) tell(suspended bool) [][]string {
	a.resumed = false
	a.told = a.paused != nil && !suspended
	if !a.told {
		return nil
	}
	return a.paused
}

// mustResume reports whether a batch must start even without input, since only that tells the readers.
func (a *alignment) mustResume(suspended bool) bool { return a.told && (a.resumed || suspended) }

// due returns when the batch after one that began at a time must start.
func (a *alignment) due(began int64) int64 {
	if !a.told {
		return EndOfTime
	}
	return began + int64(realignEvery)
}
