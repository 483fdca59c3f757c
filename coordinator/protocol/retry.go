package protocol

import (
	"slices"
	"time"

	"github.com/galestream/gale/internal/backoff"
)

const (
	firstWait   = 100 * time.Millisecond
	longestWait = 10 * time.Second
	// calm is the pause after which a failure with other input is not one of a row.
	calm = time.Minute
)

// retry is the budget for failures in a row.
type retry struct {
	count   int
	waiting bool
	cause   error
	// suspects are the readers whose input was in a failed attempt. The row of
	// failures ends only when each has committed again. Otherwise the commits of
	// a healthy source would keep a poisoned one failing for ever.
	suspects map[int]bool
	failedAt int64
	// careful is set from a failure until the next commit.
	careful bool
}

// fail notes a failure of a reader, or of NoReader, that dropped the input of some readers.
func (r *retry) fail(dropped []int, reader int, now int64) {
	again := slices.ContainsFunc(dropped, func(reader int) bool { return r.suspects[reader] })
	if r.suspects == nil || !again && now-r.failedAt > int64(calm) {
		r.suspects, r.count = map[int]bool{}, 0
	}
	r.failedAt, r.careful = now, true
	for _, reader := range dropped {
		r.suspects[reader] = true
	}
	if reader != NoReader {
		r.suspects[reader] = true
	}
}

func (r *retry) next(cause error) Backoff {
	wait := backoff.Doubling(r.count, firstWait, longestWait)
	r.count++
	r.waiting, r.cause = true, cause
	return Backoff{Wait: wait, Cause: cause, Retry: r.count}
}

// progress notes a commit with input from these readers.
func (r *retry) progress(readers []int) {
	r.careful = false
	for _, reader := range readers {
		delete(r.suspects, reader)
	}
	if len(r.suspects) == 0 {
		r.count = 0
	}
}
