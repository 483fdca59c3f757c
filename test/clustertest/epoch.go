package clustertest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/core/provider"
)

// DrainLimit is the longest that an epoch lasts once it is draining.
const DrainLimit = time.Minute

// An epoch is what the cluster knows. Each worker sees it through its part.
type epoch struct {
	cluster    *Cluster
	assignment provider.Assignment
	parts      []*part
	limit      *time.Timer // set once it is draining
	cause      error       // set once it has ended
	failure    error       // what Next then returns
}

func (c *Cluster) begin(workers []*worker) {
	e := &epoch{cluster: c, assignment: provider.Assignment{Epoch: 1, Settings: c.settings}}
	if c.epoch != nil {
		e.assignment.Epoch += c.epoch.assignment.Epoch
	}
	for i, w := range workers {
		p := &part{
			epoch: e, worker: w, index: i, inactive: c.inactive,
			toggled: make(chan struct{}), draining: make(chan struct{}), services: make(map[string]service),
		}
		p.ctx, p.cancel = context.WithCancelCause(context.Background())
		w.part, w.last, w.waiting, w.slot.epoch, w.slot.index = p, e, false, e.assignment.Epoch, i
		e.parts = append(e.parts, p)
		e.assignment.Workers = append(e.assignment.Workers, provider.WorkerInfo{ID: w.id, Host: w.slot.name, PID: os.Getpid(), Cores: runtime.GOMAXPROCS(0)})
	}
	c.epoch = e
}

// drain accepts a nil epoch.
func (e *epoch) drain() {
	if e != nil && e.limit == nil && e.cause == nil {
		e.limit = time.AfterFunc(DrainLimit, func() {
			e.cluster.update(func() { e.end(fmt.Errorf("it had not drained after %v", DrainLimit)) })
		})
	}
}

func (e *epoch) end(cause error) {
	if e.cause == nil {
		e.cause = ended(cause)
	}
	if e.limit != nil {
		e.limit.Stop()
	}
}

func ended(cause error) error {
	if errors.Is(cause, provider.ErrEpochEnded) {
		return cause
	}
	return fmt.Errorf("%w: %s", provider.ErrEpochEnded, fmt.Sprint(cause))
}

// A part is one worker's [provider.Epoch].
type part struct {
	epoch    *epoch
	worker   *worker
	index    int
	ctx      context.Context
	cancel   context.CancelCauseFunc
	services map[string]service

	inactive bool
	toggled  chan struct{}
	drained  bool // draining is closed
	draining chan struct{}
}

// learn brings the worker's view up to date.
func (p *part) learn() {
	e := p.epoch
	if p.inactive != e.cluster.inactive {
		close(p.toggled)
		p.inactive, p.toggled = e.cluster.inactive, make(chan struct{})
	}
	if e.limit != nil && !p.drained {
		p.drained = true
		close(p.draining)
	}
	if e.cause != nil {
		p.cancel(e.cause)
	}
}

// quit ends the worker's part. A draining epoch outlasts those that move on in order.
func (p *part) quit(cause error, orderly bool) {
	e := p.epoch
	p.cancel(ended(cause))
	p.worker.part = nil
	if !orderly || e.limit == nil || lo.NoneBy(e.parts, func(other *part) bool { return other.worker.part == other }) {
		e.end(cause)
	}
}

func (p *part) Assignment() provider.Assignment { return p.epoch.assignment }

func (p *part) Self() int { return p.index }

func (p *part) Context() context.Context { return p.ctx }

func (p *part) Active() (bool, <-chan struct{}) {
	p.epoch.cluster.mu.Lock()
	defer p.epoch.cluster.mu.Unlock()
	return !p.inactive, p.toggled
}

func (p *part) Draining() <-chan struct{} { return p.draining }

func (p *part) Drain() { p.epoch.cluster.update(p.epoch.drain) }

func (p *part) End(cause error) { p.epoch.cluster.update(func() { p.end(cause) }) }

func (p *part) Fail(cause error) {
	e := p.epoch
	e.cluster.update(func() {
		p.end(cause)
		if e.cluster.epoch == e && e.failure == nil && !p.worker.slot.cut {
			e.failure = errors.New(fmt.Sprint(cause))
		}
	})
}

func (p *part) end(cause error) {
	p.cancel(ended(cause))
	p.epoch.end(cause)
}

func (p *part) Storage() provider.Storage {
	return (&access{cluster: p.epoch.cluster, fence: p.epoch}).storage()
}
