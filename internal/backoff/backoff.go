// Package backoff paces what is tried again.
package backoff

import (
	"context"
	"math/rand/v2"
	"time"
)

// Doubling returns the wait after so many earlier failures in a row: first, twice that, and so on up to longest.
func Doubling(failures int, first, longest time.Duration) time.Duration {
	for ; failures > 0 && first < longest; failures-- {
		first *= 2
	}
	return min(first, longest)
}

// Request returns the wait before a request is sent again, after so many earlier failures in a row:
// none at first, as most are a stale connection or leader, and then up to a second, with jitter.
func Request(failures int) time.Duration {
	if failures == 0 {
		return 0
	}
	wait := Doubling(failures-1, time.Second/32, time.Second)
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
