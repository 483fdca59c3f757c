package kafka

import (
	"fmt"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// logEvery is the least time between two log lines about the same trouble.
const logEvery = 30 * time.Second

// wholeTopic stands in for a partition when the topic cannot be looked up.
const wholeTopic = -1

// health keeps track of a reader's outages, and logs them.
type health struct {
	config   *config
	log      *slog.Logger
	warnings rate.Sometimes
	slowed   rate.Sometimes

	mu sync.Mutex
	// since has the first failure of each partition that is still failing.
	since map[int32]time.Time
	// warned is set from a warning until everything has recovered.
	warned bool
}

func newHealth(c *config, log *slog.Logger) *health {
	return &health{
		config: c, log: log, since: map[int32]time.Time{},
		warnings: rate.Sometimes{Interval: logEvery}, slowed: rate.Sometimes{Interval: logEvery},
	}
}

// throttled is no failure, but it may last: a broker never sends a batch that is larger than its quota's window.
func (h *health) throttled() {
	h.slowed.Do(func() {
		h.log.Warn("a Kafka quota holds records back; if the job makes no progress, raise the consumer_byte_rate of its user or of the client id gale")
	})
}

// failed notes a failure, and returns an error if it is time to give up.
func (h *health) failed(partition int32, cause error) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if _, failing := h.since[partition]; !failing {
		h.since[partition] = time.Now()
	}
	lasted := time.Since(h.since[partition])
	if h.config.bounded && lasted >= h.config.giveUp {
		return fmt.Errorf("gave up after trying for %v: %w", h.config.giveUp, cause)
	}
	if lasted >= h.config.quiet {
		h.warnings.Do(func() {
			h.warned = true
			h.log.Warn("cannot read from Kafka; still trying", "for", lasted.Round(time.Second), "error", cause)
		})
	}
	return nil
}

func (h *health) failing(partition int32) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	_, failing := h.since[partition]
	return failing
}

func (h *health) recovered(partition int32) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.since, partition)
	if h.warned && len(h.since) == 0 {
		h.warned = false
		h.log.Info("reading from Kafka again")
	}
}
