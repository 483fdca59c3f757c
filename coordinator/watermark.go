package coordinator

import (
	"encoding/json"
	"maps"
	"math"
	"slices"
	"time"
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
	// Watermark is the job's, after the batch. It never falls.
	Watermark int64 `json:"watermark"`
	// Reached is the same, but stays where it was when the job is finished. Closed
	// windows are kept or dropped by it.
	Reached int64 `json:"reached"`
	// Clock is when the batch began. It never falls either.
	Clock int64 `json:"clock"`
	// Due is the time on the clock at which the next batch has work even without input.
	Due int64 `json:"due"`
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

// Timing is how a stream with a lateness bears on the job's watermark.
type Timing struct {
	Lateness time.Duration
	// Idle is how long a partition is quiet before it stops holding the watermark back.
	Idle time.Duration
	// FollowClock lets the watermark rise with the clock while every partition is idle.
	FollowClock bool
}

// clockStep is how often a watermark that follows the clock moves.
const clockStep = time.Second

// watermarks gathers the partitions' watermarks into the job's.
type watermarks struct {
	now int64
	// holding is the smallest watermark among the partitions that count, resting
	// the largest among the others, and largest the largest of all.
	holding, resting, largest int64
	// poll is when the first partition that counts may turn idle.
	poll         int64
	followsClock bool
}

func newWatermarks(now int64) watermarks {
	return watermarks{now: now, holding: EndOfTime, resting: NoTime, largest: NoTime, poll: EndOfTime}
}

func (w *watermarks) add(reader ReaderConfig, p Partition, largest Largest) {
	timing, mark := reader.Timing, NoTime
	if t, ok := largest[p.Name]; ok {
		mark = t - int64(timing.Lateness)
	}
	w.largest = max(w.largest, mark)
	w.followsClock = w.followsClock || timing.FollowClock && !reader.Bounded
	switch {
	case reader.Bounded && !p.Behind:
		w.resting = max(w.resting, mark)
	case reader.Bounded:
		w.holding = min(w.holding, mark)
	case p.Quiet < timing.Idle:
		w.holding = min(w.holding, mark)
		w.poll = min(w.poll, w.now+int64(max(timing.Idle-p.Quiet, timing.Idle/10)))
	case timing.FollowClock:
		w.resting = max(w.resting, mark, w.now-int64(timing.Lateness))
	default:
		w.resting = max(w.resting, mark)
	}
}

// after returns the job's time, given its watermark so far. It is due again only
// if a partition's turning idle could raise the watermark.
func (w *watermarks) after(previous int64) Time {
	t := Time{Watermark: max(previous, w.holding), Clock: w.now, Due: EndOfTime}
	switch rests := w.holding == EndOfTime; {
	case rests && w.followsClock:
		t.Watermark, t.Due = max(previous, w.resting), w.now+int64(clockStep)
	case rests:
		t.Watermark = max(previous, w.resting)
	case t.Watermark < w.largest || w.followsClock:
		t.Due = w.poll
	}
	return t
}

// keepTime lets each batch through its clock tasks once the batch before it has
// a watermark, and then works out its own.
func (m *Machine) keepTime() {
	before, streams := m.last.Time, m.last.Streams
	for _, f := range m.flights {
		if !f.gated && m.clocks > 0 {
			m.out = append(m.out, Gate{Batch: f.id, Watermark: before.Watermark, Streams: streams})
		}
		f.gated = true
		if f.streams == nil {
			if !f.read() || len(f.clocked) < m.clocks {
				return
			}
			f.settle(m.config.Readers, before, streams)
		}
		before, streams = f.time, f.streams
	}
}
