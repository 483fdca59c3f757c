package clustertest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"

	"github.com/samber/lo"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/core/provider"
	"github.com/galestream/gale/core/ui"
)

var errClosed = errors.New("the worker has been closed")

// A slot outlasts the workers that join in it.
type slot struct {
	cluster   *Cluster
	name      string
	number    int
	epoch     uint64 // the last that it was in
	index     int    // in that one
	joins     int
	worker    *worker // nil if it is free
	cut       bool
	condition provider.Condition
}

func (s *slot) dir() string { return filepath.Join(s.cluster.dir, strconv.Itoa(s.number)) }

func (s *slot) Join(ctx context.Context, program provider.Program) (provider.Worker, error) {
	c := s.cluster
	if err := errors.Join(ctx.Err(), os.MkdirAll(s.dir(), 0o700)); err != nil {
		return nil, err
	}
	if program.Check != nil {
		c.mu.Lock()
		newest := bytes.Clone(c.store.newest().Data)
		c.mu.Unlock()
		if err := program.Check(program.Name, newest); err != nil {
			return nil, err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.worker != nil {
		return nil, fmt.Errorf("slot %s already has a worker; close that one first", s.name)
	}
	s.joins++
	s.worker = &worker{slot: s, program: program, id: fmt.Sprintf("%s-%d", s.name, s.joins)}
	return s.worker, nil
}

type worker struct {
	slot    *slot
	program provider.Program
	id      string
	routes  http.Handler

	part      *part  // in its current epoch, or nil
	last      *epoch // the last that it had a part in
	waiting   bool
	lingering bool
	spare     bool // it had no part in the epoch in which the input ended
	closed    bool
}

func (w *worker) Name() string { return w.program.Name }

func (w *worker) Dir() string { return w.slot.dir() }

func (w *worker) Next(ctx context.Context) (provider.Epoch, error) {
	c := w.slot.cluster
	c.mu.Lock()
	defer c.mu.Unlock()
	if w.part != nil {
		w.part.quit(fmt.Errorf("worker %s has gone on to the next", w.id), true)
	}
	w.waiting = ctx.Err() == nil
	c.settle()
	ready := c.await(ctx.Done(), func() bool { return w.part != nil || w.refusal() != nil })
	w.waiting = false
	switch {
	case !ready:
		return nil, ctx.Err()
	case w.part == nil:
		return nil, w.refusal()
	}
	return w.part, nil
}

// refusal returns why the worker knows that it will have no other epoch, or nil.
func (w *worker) refusal() error {
	switch {
	case w.closed:
		return errClosed
	case w.slot.cut:
		return nil
	case w.last != nil && w.last.failure != nil:
		return w.last.failure
	case w.slot.cluster.killed || w.spare:
		return provider.ErrKilled
	}
	return nil
}

var _ core.DashboardServer = (*worker)(nil)

func (w *worker) ServeDashboard(job *core.Job) { w.Serve(ui.New(job, ui.Options{})) }

func (w *worker) Serve(routes http.Handler) {
	w.slot.cluster.update(func() { w.routes = routes })
}

func (w *worker) Report(condition provider.Condition) {
	c := w.slot.cluster
	c.update(func() {
		if w.closed || w.slot.cut {
			return
		}
		w.slot.condition = condition
		if condition.State != "finished" || w.part == nil || w.part.index != 0 || w.last != c.epoch {
			return
		}
		for _, s := range c.slots {
			if s.worker != nil && s.worker.last != c.epoch {
				s.worker.spare = true
			}
		}
	})
}

// Trouble is nil, since a worker that is cut off learns of that only when it is healed.
func (w *worker) Trouble() error { return nil }

func (w *worker) Linger(ctx context.Context) {
	c := w.slot.cluster
	c.mu.Lock()
	defer c.mu.Unlock()
	w.lingering = true
	c.settle()
	c.await(ctx.Done(), func() bool {
		return w.last == nil || w.refusal() != nil || lo.EveryBy(w.last.parts, func(p *part) bool {
			return p.worker.lingering || p.worker.closed || p.worker.slot.cut
		})
	})
}

func (w *worker) Close() error {
	w.slot.cluster.update(w.leave)
	return nil
}

func (w *worker) leave() {
	if w.closed {
		return
	}
	if w.part != nil {
		w.part.quit(fmt.Errorf("worker %s has left", w.id), false)
	}
	w.closed, w.slot.worker = true, nil
}
