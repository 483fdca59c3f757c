package source

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/galestream/gale/coordinator"
)

// Meter is what a stream's read tasks tell of their input, once for each batch.
type Meter struct {
	mu      sync.Mutex
	readers map[int]coordinator.Reader // of this worker's tasks; nil until it has opened
	// oldest has, by uncommitted txid, when its oldest record began to wait. It
	// outlasts a failed attempt, whose records go on waiting.
	oldest map[uint64]int64
}

// NewMeter returns the meter of a stream whose tasks have yet to start.
func NewMeter() *Meter {
	return &Meter{readers: map[int]coordinator.Reader{}, oldest: map[uint64]int64{}}
}

func (m *Meter) watch(task int, reader coordinator.Reader) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.readers[task] = reader
}

func (m *Meter) read(txid uint64, oldest int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.oldest[txid] = min(oldest, cmp.Or(m.oldest[txid], oldest))
}

// Oldest returns when a batch's oldest record began to wait, or zero if it has none.
func (m *Meter) Oldest(txid uint64) int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.oldest[txid]
}

// Forget is called when a batch has committed.
func (m *Meter) Forget(txid uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.oldest, txid)
}

// Status returns the input not yet read, or -1 unless every reader knows, and any reader's trouble.
func (m *Meter) Status() (lag int64, trouble error) {
	m.mu.Lock()
	readers := slices.Collect(maps.Values(m.readers))
	m.mu.Unlock()
	for _, reader := range readers {
		own := int64(-1)
		if lagger, ok := reader.(coordinator.Lagger); ok {
			own = lagger.Lag()
		}
		if own < 0 || lag < 0 {
			lag = -1
		} else {
			lag += own
		}
		if troubled, ok := reader.(coordinator.Troubled); ok {
			trouble = cmp.Or(trouble, troubled.Trouble())
		}
	}
	return lag, trouble
}
