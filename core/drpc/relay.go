package drpc

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/galestream/gale/core/provider"
)

// On a cluster a call belongs to the Server of a worker that has one of its function's
// spouts. Other workers forward their calls to such a one, and return bolts find it
// from the top of the call's id.
const (
	workerShift = 48
	serialMask  = 1<<workerShift - 1
)

var errMalformed = errors.New("another worker sent a malformed message")

// serviceOf names the service of a spout or a return bolt, whose id may be any text.
func serviceOf(component string) string { return "core/drpc/" + hex.EncodeToString([]byte(component)) }

// A relay leads to a function's spouts for one epoch.
type relay struct {
	life    context.Context
	epoch   provider.Epoch
	service string
	workers []int
	turn    int
}

// offer makes a function known on this worker for one epoch.
func (s *Server) offer(life context.Context, epoch provider.Epoch, name string, workers []int) {
	var r *relay
	if slices.Contains(workers, epoch.Self()) {
		epoch.Handle(serviceOf(name), func(ctx context.Context, _ int, link provider.Link) error { return s.takeCall(ctx, life, name, link) })
	} else {
		r = &relay{life: life, epoch: epoch, service: serviceOf(name), workers: workers, turn: epoch.Self()}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.functions[name].relay = r
}

// relayOf returns nil unless calls of the function must go to another worker.
func (s *Server) relayOf(name string) *relay {
	s.mu.Lock()
	defer s.mu.Unlock()
	if f := s.functions[name]; f != nil && len(f.spouts) == 0 && f.relay != nil && f.relay.life.Err() == nil {
		return f.relay
	}
	return nil
}

func (s *Server) forward(ctx context.Context, r *relay, args string) ([]byte, error) {
	if len(args) > s.limits.MaxArgs {
		return nil, s.limits.tooLarge()
	}
	s.mu.Lock()
	if s.full() {
		s.mu.Unlock()
		return nil, s.limits.busy()
	}
	s.relaying++
	r.turn = (r.turn + 1) % len(r.workers)
	worker := r.workers[r.turn]
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.relaying--
	}()
	return exchange(ctx, r.epoch, worker, r.service, []byte(args))
}

// takeCall serves a call that another worker has forwarded.
func (s *Server) takeCall(ctx, life context.Context, name string, link provider.Link) error {
	args, err := link.Recv()
	if err != nil {
		return err
	}
	f, c, err := s.admit(name, string(args), true)
	if err != nil {
		return link.Send(pack(nil, err))
	}
	reply := pack(s.await(ctx, f, c))
	if c.spout != nil {
		// The spout's Close waits for this, which an abort ends even while Send is blocked.
		release := sync.OnceFunc(c.spout.relayed.Done)
		defer release()
		defer context.AfterFunc(life, release)()
	}
	if err = link.Send(reply); err == nil {
		<-ctx.Done() // the caller hangs up once it has the answer
	}
	return err
}

// exchange sends one request to another worker and returns what it answers.
func exchange(ctx context.Context, epoch provider.Epoch, worker int, service string, request []byte) ([]byte, error) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	var reply []byte
	link, err := epoch.Dial(ctx, worker, service)
	if err == nil {
		_ = link.Send(request) // If it fails, Recv says why.
		reply, err = link.Recv()
	}
	switch {
	case err == nil:
		return unpack(reply)
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	}
	return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
}

// relayedErrors keep their identity between workers, as their position plus one.
var relayedErrors = []error{ErrFailed, ErrUnknownFunction, ErrTooLarge, ErrBusy, ErrUnavailable, ErrTimeout}

// pack returns a zero and the result, or an error's number and its text.
func pack(result []byte, err error) []byte {
	if err == nil {
		return append([]byte{0}, result...)
	}
	kind := max(0, slices.IndexFunc(relayedErrors, func(kind error) bool { return errors.Is(err, kind) }))
	return append([]byte{byte(1 + kind)}, err.Error()...)
}

func unpack(message []byte) ([]byte, error) {
	switch {
	case len(message) == 0 || int(message[0]) > len(relayedErrors):
		return nil, errMalformed
	case message[0] > 0:
		return nil, &relayedError{relayedErrors[message[0]-1], string(message[1:])}
	}
	return message[1:], nil
}

type relayedError struct {
	kind error
	text string
}

func (e *relayedError) Error() string { return e.text }

func (e *relayedError) Unwrap() error { return e.kind }
