package drpc

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// A Caller runs named functions. It is safe for concurrent use.
type Caller interface {
	// Call returns the function's result as JSON. It returns when ctx ends, at
	// the latest. Its error wraps one of this package's where one applies.
	Call(ctx context.Context, function, args string) ([]byte, error)
}

// The reasons why a call has no result. They keep their identity over HTTP.
var (
	ErrUnknownFunction = errors.New("unknown function")
	ErrTooLarge        = errors.New("arguments are too large")
	ErrBusy            = errors.New("too many calls in progress")
	ErrUnavailable     = errors.New("the function's topology is not running")
	ErrTimeout         = errors.New("call timed out")
	ErrFailed          = errors.New("call failed")
)

// Limits bounds what callers can ask for. A field that is not positive takes
// its default.
type Limits struct {
	MaxArgs  int           // bytes of one call's arguments: 1 MiB
	MaxCalls int           // calls in progress, over all functions: 256
	Timeout  time.Duration // for one call, waiting included: 30 s
}

func (l Limits) orDefaults() Limits {
	if l.MaxArgs <= 0 {
		l.MaxArgs = 1 << 20
	}
	if l.MaxCalls <= 0 {
		l.MaxCalls = 256
	}
	if l.Timeout <= 0 {
		l.Timeout = 30 * time.Second
	}
	return l
}

func (l Limits) tooLarge() error {
	return fmt.Errorf("%w: the limit is %d bytes; send less, or raise Limits.MaxArgs", ErrTooLarge, l.MaxArgs)
}

func (l Limits) busy() error {
	return fmt.Errorf("%w: the limit is %d; try again later, or raise Limits.MaxCalls", ErrBusy, l.MaxCalls)
}

func (l Limits) withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, l.Timeout, fmt.Errorf("%w after %v", ErrTimeout, l.Timeout))
}
