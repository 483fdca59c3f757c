package coordinator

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
}

// Reached returns the smallest watermark of some streams, or NoTime for none.
func (t Time) Reached(streams ...string) int64 {
	reached := lo.Ternary(len(streams) == 0, NoTime, EndOfTime)
	for _, stream := range streams {
		reached = min(reached, lo.ValueOr(t.Watermarks, stream, NoTime))
	}
	return reached
}

// Watermark is Reached, but EndOfTime once the job is finished.
func (t Time) Watermark(streams ...string) int64 {
	return lo.Ternary(t.Finished, EndOfTime, t.Reached(streams...))
}
