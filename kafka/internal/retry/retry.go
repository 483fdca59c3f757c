// Package retry paces the attempts of readers and writers.
package retry

import (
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
