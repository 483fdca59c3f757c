package httpapi

import (
	"context"
	"sync"
	"time"

	"github.com/galestream/gale/internal/backoff"
	"github.com/galestream/gale/trident/internal/job"
)

const (
	// largeTable is the size from which scans take turns. One of less takes a few milliseconds.
	largeTable = 256 << 10
	// After a scan, none starts for restFactor times as long as it took, and its
	// answer is given again for reuseFactor times as long.
	restFactor, reuseFactor = 4, 10
	maxKeptTops             = 32
)

// scans keeps the scans of large tables to a fifth of one core, however many ask for them.
type scans struct {
	// turn is held for a scan, and guards rested, which is when the next may start.
	turn   chan struct{}
	rested time.Time

	mu   sync.Mutex
	tops map[topQuestion]keptTop
}

type keptTop struct {
	answer
	until time.Time
}

// inTurn runs scan, unless answered, which may be nil, finds that another has done its work.
func (s *scans) inTurn(ctx context.Context, answered func() bool, scan func() error) error {
	if answered != nil && answered() {
		return nil
	}
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if answered != nil && answered() {
		return nil
	}
	if !backoff.Sleep(ctx, time.Until(s.rested)) {
		return ctx.Err()
	}
	began := time.Now()
	err := scan()
	s.rested = time.Now().Add(restFactor * time.Since(began))
	return err
}

func (s *scans) kept(q topQuestion, txid uint64) (answer, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	k, ok := s.tops[q]
	return k.answer, ok && (k.Txid >= txid || time.Now().Before(k.until))
}

func (s *scans) keep(q topQuestion, a answer, took time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tops == nil || len(s.tops) == maxKeptTops {
		s.tops = map[topQuestion]keptTop{}
	}
	s.tops[q] = keptTop{a, time.Now().Add(reuseFactor * took)}
}

// isLarge goes by this worker's share. If that cannot be had, the read itself will say so.
func (s *Server) isLarge(t *job.Table) bool { return s.job.LocalSize(t) > largeTable }
