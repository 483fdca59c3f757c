package protocol

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
)

// Largest has, for each partition, the event times that its watermark goes by.
type Largest map[string]Times

// Times is some of a partition's event times, ascending: the largest that the clock has
// reached, and those that are ahead of the clock. A time raises the watermark only once the
// clock has reached it, so that one wrong clock cannot make the rows of all others late.
//
// Keeping only the last would not do, since with producers that run a little fast it is
// always ahead. Keeping all would have no bound. So the first of each second is kept, and the
// last of all. That closes windows on whole seconds just when keeping all would. A time
// that is left out can only delay the watermark, so it makes no row late.
//
// A Times is shared between tasks and never changed.
type Times []int64

// maxAhead bounds the times ahead of the clock, which are in every commit record.
const maxAhead = 128

// grains has the spans of which the first time is kept. The shortest that leaves no more than
// maxAhead is used. The last does so for ten years.
var grains = []time.Duration{time.Second, 10 * time.Second, time.Minute, 10 * time.Minute, time.Hour, 24 * time.Hour, 30 * 24 * time.Hour}

// split returns the times that the clock has reached, and the others.
func (ts Times) split(clock int64) (reached, ahead Times) {
	n, _ := slices.BinarySearch(ts, clock+1)
	return ts[:n], ts[n:]
}

// Reached returns the largest time that the clock has reached, or NoTime.
func (ts Times) Reached(clock int64) int64 {
	reached, _ := ts.split(clock)
	return lo.LastOr(reached, NoTime)
}

// next returns the first time that is ahead of the clock, or EndOfTime.
func (ts Times) next(clock int64) int64 {
	_, ahead := ts.split(clock)
	return lo.FirstOr(ahead, EndOfTime)
}

// With adds times, in any order, and leaves out those that are not needed from a time on the clock on.
func (ts Times) With(more []int64, clock int64) Times {
	all := slices.Concat(ts, more)
	slices.Sort(all)
	reached, ahead := slices.Compact(all).split(clock)
	for _, grain := range grains {
		ahead = ahead.thin(int64(grain))
		if len(ahead) <= maxAhead {
			break
		}
	}
	return slices.Concat(reached[max(0, len(reached)-1):], ahead)
}

// thin returns the first time of each grain, and the last of all.
func (ts Times) thin(grain int64) (kept Times) {
	for i, t := range ts {
		if i == 0 || i == len(ts)-1 || t/grain != ts[i-1]/grain {
			kept = append(kept, t)
		}
	}
	return kept
}

// storedLargest has the name as bytes, for the same reason as Positions.
type storedLargest struct {
	Partition []byte `json:"partition"`
	Time      int64  `json:"time"`
	// Later has each further time as a varint: its distance from the one before.
	Later []byte `json:"later,omitempty"`
}

// MarshalJSON keeps names that are not UTF-8.
func (l Largest) MarshalJSON() ([]byte, error) {
	stored := make([]storedLargest, 0, len(l))
	for _, partition := range slices.Sorted(maps.Keys(l)) {
		times := l[partition]
		s := storedLargest{Partition: []byte(partition), Time: times[0]}
		for i := 1; i < len(times); i++ {
			s.Later = binary.AppendUvarint(s.Later, uint64(times[i]-times[i-1]))
		}
		stored = append(stored, s)
	}
	return json.Marshal(stored)
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (l *Largest) UnmarshalJSON(data []byte) error {
	var stored []storedLargest
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	*l = make(Largest, len(stored))
	for _, s := range stored {
		times := Times{s.Time}
		for rest := s.Later; len(rest) > 0; {
			distance, size := binary.Uvarint(rest)
			last := times[len(times)-1]
			next := last + int64(distance)
			if size <= 0 || next <= last {
				return errors.New("a partition's event times are malformed")
			}
			times, rest = append(times, next), rest[size:]
		}
		(*l)[string(s.Partition)] = times
	}
	return nil
}
