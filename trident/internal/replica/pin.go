package replica

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"

	"github.com/galestream/gale/state"
)

var (
	// ErrUnavailable is the class of a read's errors while workers come and go. The read can be tried again.
	ErrUnavailable = errors.New("the job's workers are changing")
	// ErrGone means that the batch asked for is neither the newest nor pinned.
	ErrGone = fmt.Errorf("%w to a batch that is no longer pinned", state.ErrClosed)
)

// Pin is one batch, pinned on every worker. It has the reads of a [state.Pin], and lasts no longer than its epoch.
type Pin struct {
	session *Session
	own     *hold
	// claims has one for each worker.
	claims []claim
	// ctx ends with Release.
	ctx     context.Context
	release func()
}

// claim is a hold on one worker.
type claim struct {
	held
	end func()
}

// Pin pins the batch txid, or for zero the newest. ctx covers the call alone.
func (s *Session) Pin(ctx context.Context, txid uint64) (*Pin, error) {
	p := &Pin{session: s, claims: make([]claim, s.workers)}
	life, cancel := context.WithCancel(s.ctx)
	p.ctx = life
	p.release = sync.OnceFunc(func() {
		cancel()
		for _, c := range p.claims {
			if c.end != nil {
				c.end()
			}
		}
	})
	stop := context.AfterFunc(ctx, cancel)
	want := wanted{Txid: txid, Exact: true}
	if txid == 0 {
		want = wanted{Txid: s.Store.Head().Batch.Txid}
	}
	err := p.gather(want)
	if !stop() {
		err = context.Cause(ctx)
	}
	if err != nil {
		p.Release()
		return nil, s.readError(ctx, err)
	}
	return p, nil
}

// gather asks again those workers that a commit had yet to reach. They are never
// more than one batch apart, and commits do not wait for reads.
func (p *Pin) gather(want wanted) error {
	for {
		var group errgroup.Group
		for worker, c := range p.claims {
			if c.end == nil || c.Txid < want.Txid {
				group.Go(func() error { return p.claim(worker, want) })
			}
		}
		if err := group.Wait(); err != nil {
			return err
		}
		txids := lo.Map(p.claims, func(c claim, _ int) uint64 { return c.Txid })
		want.Txid = lo.Max(txids)
		if lo.Min(txids) == want.Txid {
			return nil
		}
	}
}

// claim takes a hold on a worker, in place of any that the pin has there.
func (p *Pin) claim(worker int, want wanted) error {
	c := &p.claims[worker]
	if c.end != nil {
		c.end()
	}
	ctx, end := context.WithCancel(p.ctx)
	*c = claim{end: end}
	var err error
	if worker == p.session.self {
		err = p.claimOwn(ctx, c, want)
	} else {
		err = p.claimOther(ctx, c, worker, want)
	}
	if err == nil && c.Gone {
		return ErrGone
	}
	return err
}

func (p *Pin) claimOwn(ctx context.Context, c *claim, want wanted) error {
	s := p.session
	own, err := s.holds.take(ctx, s.Store, want)
	p.own = own
	c.held = own.describe()
	if own != nil {
		cancel := c.end
		c.end = func() {
			cancel()
			s.holds.release(own)
		}
	}
	return err
}

func (p *Pin) claimOther(ctx context.Context, c *claim, worker int, want wanted) error {
	link, err := p.session.dial(ctx, worker, holdService, want)
	if err != nil {
		return err
	}
	return receive(link, &c.held)
}

// readError puts down to a change of workers whatever is not the reader's own doing.
// A worker whose store fails a read ends the epoch.
func (s *Session) readError(ctx context.Context, err error) error {
	if err == nil || ctx.Err() != nil || errors.Is(err, ErrGone) {
		return err
	}
	return fmt.Errorf("%w: %s", ErrUnavailable, s.noteFault(err).Error())
}

// Release ends the pin. It may be repeated.
func (p *Pin) Release() { p.release() }

// Head returns the batch and its commit record.
func (p *Pin) Head() state.Head { return p.own.Head() }

// Memory returns what the pin takes on this worker.
func (p *Pin) Memory() int64 { return p.own.Memory() }

// Size returns the bytes of a table's keys and values.
func (p *Pin) Size(table string) int64 {
	return lo.SumBy(p.claims, func(c claim) int64 { return c.Sizes[table] })
}

// Backlog describes a journal.
func (p *Pin) Backlog(journal string) state.Backlog { return p.claims[0].Backlogs[journal] }
