package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	kafkago "github.com/segmentio/kafka-go"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/internal/backoff"
)

// timedOut is the cause of a write's end after so long.
type timedOut time.Duration

func (t timedOut) Error() string { return fmt.Sprintf("gave up after trying for %v", time.Duration(t)) }

// withWriteTimeout bounds one step of a sink's work.
func (c *config) withWriteTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, c.writeTimeout, timedOut(c.writeTimeout))
}

// overdue is also true in the moment when a connection has noticed the deadline and ctx has not.
func overdue(ctx context.Context) bool {
	deadline, set := ctx.Deadline()
	return ctx.Err() != nil || set && !time.Now().Before(deadline)
}

// persist repeats a request while a broker answers that it cannot serve it yet.
// One that got no answer is not repeated, as it may still be on its way.
func persist(ctx context.Context, ask func() error) error {
	var busy error
	for failures := 0; ; failures++ {
		err := ask()
		switch code, _ := errors.AsType[kafkago.Error](err); {
		case err == nil, coordinator.IsPermanent(err):
			return err
		case code.Temporary(), code == kafkago.ConcurrentTransactions, errors.Is(err, errHeldUp), errors.Is(err, errUnlisted), errors.Is(err, errWithheld):
			busy = err
		case busy == nil || !overdue(ctx):
			return err
		default:
			<-ctx.Done()
		}
		if !backoff.Sleep(ctx, backoff.Doubling(failures, time.Millisecond, 200*time.Millisecond)) {
			return fmt.Errorf("%w: %w", context.Cause(ctx), busy)
		}
	}
}
