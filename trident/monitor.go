package trident

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/galestream/gale/coordinator/protocol"
	sources "github.com/galestream/gale/trident/internal/source"
)

// monitor follows a job's batches. Its work is by the batch, never by the row.
type monitor struct {
	commits, latencies prometheus.Histogram

	mu  sync.Mutex
	now progress
}

type metered struct {
	*sources.Meter
	name string
}

type progress struct {
	protocol.Health
	retries int64
	// oldestSince is when Oldest became the next batch to commit, and prepared when the last Prepare was sent.
	oldestSince, prepared time.Time
	commitTime, latency   time.Duration
}

func newMonitor(job string) *monitor {
	histogram := func(name, help string, buckets int) prometheus.Histogram {
		return prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: name, Help: help, ConstLabels: prometheus.Labels{jobLabel: job}, Buckets: prometheus.ExponentialBuckets(0.001, 2, buckets),
		})
	}
	return &monitor{
		commits:   histogram("gale_commit_seconds", "Time that a batch took to apply its rows and make them durable.", 16),
		latencies: histogram("gale_latency_seconds", "Age of a batch's oldest record at its commit, with its wait in the source.", 23),
	}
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

func (m *monitor) committed(r *run, txid uint64, hadRecords bool) {
	latency := r.age(txid)
	for _, s := range r.streams {
		s.Forget(txid)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if r.leads() {
		m.now.commitTime = time.Since(m.now.prepared)
		m.commits.Observe(m.now.commitTime.Seconds())
	}
	if latency > 0 {
		m.latencies.Observe(latency.Seconds())
	}
	// A worker that read none of a batch's records must not go on reporting an older batch's.
	if hadRecords {
		m.now.latency = latency
	}
}

// age returns that of the oldest record that this worker has read for a batch, or zero if there is none.
func (r *run) age(txid uint64) (age time.Duration) {
	for _, s := range r.streams {
		if oldest := s.Oldest(txid); oldest != 0 {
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
