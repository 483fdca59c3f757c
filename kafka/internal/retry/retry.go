// Package retry paces the attempts of readers and writers.
package retry

import (
	"context"
	"math/rand/v2"
	"time"
)

// Backoff returns the wait after the given number of earlier failures in a row:
// none at first, as most are a stale connection or leader, and then up to a second.
func Backoff(failures int) time.Duration {
	if failures == 0 {
		return 0
	}
	wait := time.Second >> max(0, 6-failures)
	return wait - rand.N(wait/4)
}

// Sleep reports whether the whole time passed before ctx ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}
