package protocol

import (
	"math"

	"github.com/samber/lo"
)

// Times here are nanoseconds since the Unix epoch.
const (
	// NoTime is a watermark before any row has set one.
	NoTime int64 = math.MinInt64
	// EndOfTime is the watermark of a finished job, and the due time of nothing.
	EndOfTime int64 = math.MaxInt64
)

// Time is what a batch knows of time.
type Time struct {
	// Watermarks has one for each stream with a lateness, once it has any. None ever
	// falls. Streams whose rows meet in a step share theirs.
	Watermarks map[string]int64 `json:"watermarks,omitempty"`
	// Finished is set once the job has closed all its windows.
	Finished bool `json:"finished,omitempty"`
	// Clock is when the batch began. It never falls either.
	Clock int64 `json:"clock"`
	// Due is the time on the clock at which the next batch has work even without input.
	Due int64 `json:"due"`
	// More is set while an operator has more to fire. Batches without input follow until none has.
	More bool `json:"more,omitempty"`
	// Behind has, by operator, the frontiers that have not reached their watermarks.
	Behind map[string]Frontier `json:"behind,omitempty"`
}

// Reached returns the smallest watermark of some streams, or NoTime for none.
func (t Time) Reached(streams ...string) int64 {
	if len(streams) == 0 {
		return NoTime
	}
	reached := EndOfTime
	for _, stream := range streams {
		reached = min(reached, lo.ValueOr(t.Watermarks, stream, NoTime))
	}
	return reached
}

// Watermark is Reached, but EndOfTime once the job is finished.
func (t Time) Watermark(streams ...string) int64 {
	if t.Finished {
		return EndOfTime
	}
	return t.Reached(streams...)
}
