package replica

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/core/provider"
	"github.com/galestream/gale/state"
)

// Session is a worker's part in one epoch: its store, and its links to the others'.
type Session struct {
	Store *state.Store
	// Last is the commit that the epoch builds on. It is zero for a new job.
	Last protocol.Record

	epoch         core.Epoch
	self, workers int
	blobs         *blobs
	committed     func(protocol.Record)
	leader        leader
	holds         holds
	// buffer serves one upload after another.
	buffer *bufio.Writer

	// ctx ends with the epoch or with Leave. Its cause is this worker's own, if it has one.
	ctx    context.Context
	cancel context.CancelCauseFunc
	// busy counts the goroutines that may use the store. None is added once ctx has ended.
	busy sync.WaitGroup
	mu   sync.Mutex
}

func newSession(epoch core.Epoch, store *state.Store, b *blobs, h history) *Session {
	s := &Session{Store: store, Last: h.newest().record, epoch: epoch, self: epoch.Self(), workers: len(epoch.Assignment().Workers), blobs: b}
	s.buffer = bufio.NewWriterSize(nil, 64<<10)
	s.ctx, s.cancel = context.WithCancelCause(epoch.Context())
	s.holds.moved = make(chan struct{})
	s.leader.resume(h)
	return s
}

// Serve begins to answer the other workers. committed is called for each batch, once it can be read here.
func (s *Session) Serve(committed func(protocol.Record)) {
	s.committed = committed
	uploadService.Serve(s, s.upload)
	applyService.Serve(s, s.apply)
	exportService.Serve(s, s.export)
	getService.Serve(s, s.get)
	s.handle(holdService, s.serveHold)
	s.handle(readService, s.serveRead)
}

// Leads reports whether this worker has the coordinator and the journals.
func (s *Session) Leads() bool { return s.self == 0 }

// Workers returns how many the epoch has.
func (s *Session) Workers() int { return s.workers }

// Context ends with the epoch, or when this worker's store has failed, which is then its cause.
func (s *Session) Context() context.Context { return s.ctx }

// Leave waits until nothing of this epoch uses the store.
func (s *Session) Leave() {
	s.mu.Lock()
	s.cancel(fmt.Errorf("%w: this worker has left it", provider.ErrEpochEnded))
	s.mu.Unlock()
	s.busy.Wait()
	s.holds.releaseAll()
}

// begin reports whether work may start. If so, the caller calls s.busy.Done.
func (s *Session) begin() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return false
	}
	s.busy.Add(1)
	return true
}

func (s *Session) handle(service string, serve func(context.Context, int, core.Link) error) {
	s.epoch.Handle(service, func(ctx context.Context, from int, link core.Link) error {
		if !s.begin() {
			return context.Cause(s.ctx)
		}
		defer s.busy.Done()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(s.ctx, cancel)()
		return s.noteFault(serve(ctx, from, link))
	})
}

// noteFault ends the session if err says that this worker's store cannot go on.
func (s *Session) noteFault(err error) error {
	if errors.Is(err, state.ErrCorrupt) || errors.Is(err, state.ErrNoSpace) || errors.Is(err, state.ErrFailed) {
		s.cancel(err)
	}
	return err
}
