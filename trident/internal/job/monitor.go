package job

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/galestream/gale/coordinator/protocol"
)

// stallAfter is how long the oldest batch may take before the job counts as stalled.
const stallAfter = time.Minute

// monitor follows a job's batches. Its work is by the batch, never by the row.
type monitor struct {
	mu  sync.Mutex
	now progress
}

type progress struct {
	protocol.Health
	retries int64
	// oldestSince is when Oldest became the next batch to commit, and prepared when the last Prepare was sent.
	oldestSince, prepared time.Time
	commitTime, latency   time.Duration
}

// reset begins an epoch. The retries before it may have been another leader's.
func (m *monitor) reset(retries int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.now = progress{retries: retries}
}

func (m *monitor) observe(health protocol.Health, actions []protocol.Action) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if health.Oldest != m.now.Oldest {
		m.now.oldestSince = time.Now()
	}
	m.now.Health = health
	for _, action := range actions {
		switch action.(type) {
		case protocol.Prepare:
			m.now.prepared = time.Now()
		case protocol.Backoff:
			m.now.retries++
		}
	}
}

func (m *monitor) committed(r *run, txid uint64, hadRecords bool) Commit {
	commit := Commit{Latency: r.age(txid)}
	for _, meter := range r.meters {
		meter.Forget(txid)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if r.leads {
		commit.Took = max(time.Since(m.now.prepared), time.Nanosecond)
		m.now.commitTime = commit.Took
	}
	// A worker that read none of a batch's records must not go on reporting an older batch's.
	if hadRecords {
		m.now.latency = commit.Latency
	}
	return commit
}

// age returns that of the oldest record that this worker has read for a batch, or zero if there is none.
func (r *run) age(txid uint64) (age time.Duration) {
	for _, meter := range r.meters {
		if oldest := meter.Oldest(txid); oldest != 0 {
			age = max(age, time.Since(time.Unix(0, oldest)))
		}
	}
	return age
}

func (m *monitor) progress() progress {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.now
}

func (p progress) stall() error {
	if p.Full {
		return errors.New("a sink's outbox is full, so no more input is read")
	}
	if took := time.Since(p.oldestSince); p.Oldest != 0 && took > stallAfter {
		return fmt.Errorf("txid %d has not committed in %v", p.Oldest, took.Round(time.Second))
	}
	return nil
}
