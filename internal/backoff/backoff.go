// Package backoff paces what is tried again.
package backoff

import (
	"context"
	"time"
)

// Doubling returns the wait after so many earlier failures in a row: first, twice that, and so on up to longest.
func Doubling(failures int, first, longest time.Duration) time.Duration {
	for ; failures > 0 && first < longest; failures-- {
		first *= 2
	}
	return min(first, longest)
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
