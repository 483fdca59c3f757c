package trident

import (
	"sync"
	"time"

	"github.com/samber/lo"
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
	last Stats
	at   time.Time
	// ended is set by the sample that saw the job's end. Further ones would push its run out.
	ended bool

	mu      sync.Mutex
	samples []sample
}

func (h *history) add(now time.Time, s Status) {
	if h.ended {
		return
	}
	h.ended = s.State == Finished || s.State == Stopped || s.State == Failed
	records := s.Records - h.last.Records
	next := sample{Time: now.UnixMilli(), Latency: lo.Ternary(records > 0, s.Latency, s.waiting).Seconds()}
	next.Rate = float64(records) / max(now.Sub(h.at), time.Millisecond).Seconds()
	// Bytes and records do not add up.
	if lo.EveryBy(s.Streams, func(each StreamStatus) bool { return each.Lag >= 0 && each.LagUnit == s.Streams[0].LagUnit }) {
		next.Lag = new(lo.SumBy(s.Streams, func(each StreamStatus) int64 { return each.Lag }))
	}
	h.last, h.at = s.Stats, now
	h.mu.Lock()
	defer h.mu.Unlock()
	h.samples = append(h.samples[max(0, len(h.samples)+1-historySamples):], next)
}

func (h *history) all() []sample {
	h.mu.Lock()
	defer h.mu.Unlock()
	return append([]sample{}, h.samples...)
}
