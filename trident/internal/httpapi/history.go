package httpapi

import (
	"sync"
	"time"

	"github.com/galestream/gale/trident/internal/job"
)

const historySamples = 600

type sample struct {
	Time    int64   `json:"time"`
	Rate    float64 `json:"records_per_second"`
	Lag     *int64  `json:"lag"`
	Latency float64 `json:"latency_seconds"`
}

// history has a sample for each second, for the dashboard's charts.
type history struct {
	// last is what the previous sample saw, and at when.
	last job.Stats
	at   time.Time
	// ended is set by the sample that saw the job's end. Further ones would push its run out.
	ended bool

	mu      sync.Mutex
	samples []sample
}

func (h *history) add(now time.Time, status job.Status) {
	if h.ended {
		return
	}
	h.ended = status.State == job.Finished || status.State == job.Stopped || status.State == job.Failed
	records := status.Records - h.last.Records
	elapsed := max(now.Sub(h.at), time.Millisecond)
	next := sample{Time: now.UnixMilli(), Rate: float64(records) / elapsed.Seconds(), Lag: totalLag(status.Streams), Latency: status.Latency.Seconds()}
	if records == 0 {
		next.Latency = status.OldestWaiting.Seconds()
	}
	h.last = status.Stats
	h.at = now
	h.mu.Lock()
	defer h.mu.Unlock()
	h.samples = append(h.samples[max(0, len(h.samples)+1-historySamples):], next)
}

// totalLag returns nil if a lag is unknown, or if some are in bytes and others in records.
func totalLag(streams []job.StreamStatus) *int64 {
	var total int64
	for _, stream := range streams {
		if stream.Lag < 0 || stream.LagUnit != streams[0].LagUnit {
			return nil
		}
		total += stream.Lag
	}
	return &total
}

func (h *history) all() []sample {
	h.mu.Lock()
	defer h.mu.Unlock()
	return append([]sample{}, h.samples...)
}
