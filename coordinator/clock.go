package coordinator

import "time"

// Clock is the time that expiry, timers and idleness go by.
type Clock interface {
	Now() time.Time
	// AfterFunc calls f once d has passed, unless stop is called first.
	AfterFunc(d time.Duration, f func()) (stop func() bool)
}
