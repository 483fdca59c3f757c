package coordinator

import (
	"encoding/json"
	"maps"
	"math"
	"slices"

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

// Largest has the largest event time so far of each partition.
type Largest map[string]int64

type storedLargest struct {
	Partition []byte `json:"partition"`
	Time      int64  `json:"time"`
}

// MarshalJSON writes the names as bytes, for the same reason as Positions.
func (l Largest) MarshalJSON() ([]byte, error) {
	stored := make([]storedLargest, 0, len(l))
	for _, partition := range slices.Sorted(maps.Keys(l)) {
		stored = append(stored, storedLargest{[]byte(partition), l[partition]})
	}
	return json.Marshal(stored)
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (l *Largest) UnmarshalJSON(data []byte) error {
	var stored []storedLargest
	err := json.Unmarshal(data, &stored)
	*l = make(Largest, len(stored))
	for _, s := range stored {
		(*l)[string(s.Partition)] = s.Time
	}
	return err
}
