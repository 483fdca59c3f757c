package protocol

import (
	"slices"
	"time"
)

// Batches that only follow a trickle of input start from shortestGap to longestGap apart. However
// small a commit is, it costs the disk up to 10 KiB, and a fast disk would take one for every record.
const (
	shortestGap = 5 * time.Millisecond
	longestGap  = 10 * time.Millisecond
)

// gapAfter returns the gap for batches like one that wrote so many bytes. It grows with them,
// so that a job with sinks or large values comes to about the same 2 MB a second as a plain one.
func gapAfter(written int64) time.Duration {
	const timePerByte = 1500 * time.Nanosecond
	return min(shortestGap+time.Duration(written)*timePerByte, longestGap)
}

// rested says that the gap has passed since the last batch started.
type rested struct{}

func (rested) event() {}

// mustRest reports whether reading from these readers has to wait for the end of the gap.
// A backlog never waits, and neither does bounded input or a Sync.
func (m *machine) mustRest(asked []int) bool {
	return m.resting && !slices.ContainsFunc(asked, func(reader int) bool {
		r := m.readers[reader]
		return r.more || r.owed || m.config.Readers[reader].Bounded
	})
}
