package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/galestream/gale/core/cluster/internal/mesh"
	"github.com/galestream/gale/core/cluster/internal/registry"
	"github.com/galestream/gale/core/provider"
)

// An epoch is one worker's [provider.Epoch]. Its unexported methods run under the worker's lock.
type epoch struct {
	*mesh.Mesh
	worker *worker
	// record is as the epoch began.
	record   registry.Epoch
	self     int
	ctx      context.Context
	cancel   context.CancelCauseFunc
	draining chan struct{}

	// taken is set once Next has returned it.
	taken bool
	// over is set once it has ended for all. Before that, ctx may have ended for this worker alone.
	over bool
	// drains is set once draining is closed, and finished once the input has ended.
	drains, finished bool
	// explained is set once this worker has given a cause of its own.
	explained bool
	inactive  bool
	toggled   chan struct{}
	// released is set once Active has said that spouts should emit.
	released bool
	// stored is set once the program has asked for the storage.
	stored atomic.Bool
}

// news is a change to the record of one epoch. It is safe to apply twice.
type news struct {
	token  string
	change func(*registry.Epoch)
}

func indexOf(record registry.Epoch, id string) int {
	return slices.IndexFunc(record.Workers, func(w provider.WorkerInfo) bool { return w.ID == id })
}

// observe takes in the topology's records, under the lock.
func (w *worker) observe(t registry.Topology) {
	record := t.Epoch.Value
	// After a lost lease the view begins anew. With state, it does no harm to finish once more.
	justFinished := record.Finished && w.unfinished && (w.view.Revision > 0 || !record.Stored)
	w.view = t
	w.seen = w.seen.With(t, time.Now())
	w.unfinished = !record.Finished
	if w.epoch != nil {
		w.epoch.observe(t)
	}
	if w.epoch != nil && w.epoch.record.Claim == record.Claim {
		return
	}
	if self := indexOf(record, w.member.ID); self >= 0 {
		w.enter(t, self)
	} else if justFinished {
		// If it stayed, it would run the input again once the others had gone.
		w.spare = w.cluster.slot == "" && record.Version == w.member.Version
	}
}

func (w *worker) enter(t registry.Topology, self int) {
	record := t.Epoch.Value
	e := &epoch{worker: w, record: record, self: self, draining: make(chan struct{}), toggled: make(chan struct{})}
	e.ctx, e.cancel = context.WithCancelCause(context.Background())
	addresses := make([]string, len(record.Workers))
	for _, m := range t.Members {
		if i := indexOf(record, m.Value.ID); i >= 0 {
			addresses[i] = m.Value.Address
		}
	}
	e.Mesh = w.ports.links.Enter(e.ctx, mesh.Epoch{Number: record.Epoch, Token: record.Claim.Token, Self: self, Addresses: addresses})
	w.epoch = e
	w.member.After = record.Epoch
	w.member.Condition = provider.Condition{}
	e.observe(t)
	if !w.inNext || w.fatal != nil {
		e.leave()
	}
}

func (e *epoch) observe(t registry.Topology) {
	if inactive := t.Spec.Value.Inactive; inactive != e.inactive {
		close(e.toggled)
		e.inactive = inactive
		e.toggled = make(chan struct{})
		e.worker.member.Condition.Paused = false
	}
	record := t.Epoch.Value
	if record.Claim != e.record.Claim {
		e.stop(errors.New("another has begun"))
		return
	}
	e.finished = e.finished || record.Finished
	if record.Draining {
		e.closeDraining()
	}
	if record.Ended != "" {
		e.stop(errors.New(record.Ended))
	}
	if record.Failed {
		e.worker.giveUp(errors.New(record.Ended))
	}
}

func (e *epoch) closeDraining() {
	if !e.drains {
		e.drains = true
		close(e.draining)
	}
}

func (e *epoch) tell(change func(*registry.Epoch)) {
	e.worker.news = append(e.worker.news, news{e.record.Claim.Token, change})
}

// stop ends the epoch here, and tells nobody.
func (e *epoch) stop(cause error) {
	if !errors.Is(cause, provider.ErrEpochEnded) {
		cause = fmt.Errorf("%w: %w", provider.ErrEpochEnded, cause)
	}
	e.over = true
	e.cancel(cause)
}

// end ends the epoch for all. A broken link may bring the end to others before etcd does, and
// they report that. So a worker's own cause takes the place of whatever failure is on record.
func (e *epoch) end(cause error) {
	if cause == nil {
		cause = fmt.Errorf("worker %d has ended it", e.self)
	}
	own := !errors.Is(cause, provider.ErrEpochEnded) && !errors.Is(cause, context.Canceled) && !e.explained
	if own || !e.over {
		e.explained = e.explained || own
		e.tellEnd(clip(cause.Error()), own, !e.finished)
	}
	e.stop(cause)
}

func (e *epoch) tellEnd(text string, overrules, failure bool) {
	e.tell(func(record *registry.Epoch) {
		first := record.Ended == ""
		if first {
			record.Ended = cmp.Or(text, "a worker has ended it")
		}
		if failure && !record.Failed && (first || overrules) {
			record.LastFailure = text
		}
	})
}

// leave ends this worker's part. An epoch that drains goes on for the others.
func (e *epoch) leave() {
	switch {
	case e.over:
	case e.drains && e.taken:
		e.cancel(fmt.Errorf("%w: this worker has drained", provider.ErrEpochEnded))
	default:
		e.quit()
	}
}

// quit ends the epoch for all, by this worker's choice, which is no failure.
func (e *epoch) quit() {
	cause := fmt.Errorf("worker %d has left", e.self)
	e.tellEnd(cause.Error(), false, false)
	e.stop(cause)
}

func (e *epoch) Assignment() provider.Assignment { return e.record.Assignment }

func (e *epoch) Self() int { return e.self }

func (e *epoch) Context() context.Context { return e.ctx }

func (e *epoch) Active() (bool, <-chan struct{}) {
	e.worker.mu.Lock()
	defer e.worker.mu.Unlock()
	e.released = e.released || !e.inactive
	return !e.inactive, e.toggled
}

func (e *epoch) Draining() <-chan struct{} { return e.draining }

func (e *epoch) Drain() {
	e.worker.update(func() {
		if !e.drains && !e.over {
			e.closeDraining()
			e.tell(func(record *registry.Epoch) { record.Draining = true })
		}
	})
}

func (e *epoch) End(cause error) { e.worker.update(func() { e.end(cause) }) }

func (e *epoch) Fail(cause error) {
	text := clip(cmp.Or(fmt.Sprint(cause), "a worker has failed"))
	e.worker.update(func() {
		e.stop(cmp.Or(cause, errors.New(text)))
		e.tell(func(record *registry.Epoch) {
			if !record.Failed {
				record.Failed = true
				record.Ended = text
				record.LastFailure = text
			}
		})
	})
	e.worker.flush()
}

func (e *epoch) Storage() provider.Storage {
	e.stored.Store(true)
	return storageOf(e.worker.registry, e.worker.name, e.record.Claim)
}
