package coordinator

import (
	"slices"
	"time"
)

// batchGap is the least time between the starts of batches that only follow a trickle of input. However
// small a commit is, it costs the disk about 10 KiB, and a fast disk would take one for every record.
const batchGap = 5 * time.Millisecond

// rested says that batchGap has passed since the last batch started.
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
