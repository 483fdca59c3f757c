package coordinator

import "time"

const (
	firstWait   = 100 * time.Millisecond
	longestWait = 10 * time.Second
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
}

func (r *retry) suspect(readers ...int) {
	if r.suspects == nil {
		r.suspects = map[int]bool{}
	}
	for _, reader := range readers {
		r.suspects[reader] = true
	}
}

func (r *retry) next(cause error) Backoff {
	wait := min(firstWait<<min(r.count, 10), longestWait)
	r.count++
	r.waiting, r.cause = true, cause
	return Backoff{Wait: wait, Cause: cause, Retry: r.count}
}

// progress notes a commit with input from these readers.
func (r *retry) progress(readers []int) {
	for _, reader := range readers {
		delete(r.suspects, reader)
	}
	if len(r.suspects) == 0 {
		r.count = 0
	}
}
