package trident

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/samber/lo"

	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/trident/internal/replica"
)

// The leader's services, beside those of the state.
const (
	// outcomeService answers, once the leader's tasks have ended, whether the input has.
	outcomeService replica.Service[struct{}, bool] = "job/outcome"
	syncService    replica.Service[struct{}, bool] = "job/sync"
)

var errCalledOff = fmt.Errorf("%w before all its workers were ready", core.ErrEpochEnded)

// runEpoch returns nil after a drain, and otherwise what ended the epoch for this worker.
func (m *member) runEpoch(epoch core.Epoch) error {
	var helpers sync.WaitGroup
	defer helpers.Wait()
	// Nothing is in flight until the tasks run, so until then a drain has nothing to wait for.
	starting, callOff := context.WithCancelCause(epoch.Context())
	defer callOff(nil)
	helpers.Go(func() {
		select {
		case <-epoch.Draining():
		case <-m.life.Done():
		case <-starting.Done():
		}
		callOff(errCalledOff)
	})

	seat, err := m.replica.Enter(starting, epoch)
	if err != nil {
		return cmp.Or(context.Cause(starting), err)
	}
	defer seat.Leave()
	r := &run{store: seat.Store, seat: seat}
	defer func() { _ = r.closeSinks() }() // the next leader reads the markers in any case
	if err := m.start(starting, epoch, r); err != nil {
		return cmp.Or(context.Cause(starting), err)
	}
	m.setRun(r)
	defer m.endRun()
	helpers.Go(func() { m.exchangeReports(r) })
	return m.supervise(epoch, r)
}

func (m *member) start(starting context.Context, epoch core.Epoch, r *run) error {
	j, assignment := m.job, epoch.Assignment()
	cores := lo.Min(lo.Map(assignment.Workers, func(w core.WorkerInfo, _ int) int { return max(1, w.Cores) }))
	p := m.plan.spread(len(assignment.Workers), cores)
	batches, err := j.prepare(starting, p, r, r.seat.Last)
	if err != nil {
		return err
	}
	active, _ := epoch.Active()
	r.spout.Config.Epoch, r.spout.Config.Paused = assignment.Epoch, !active
	r.inactive.Store(!active)
	j.monitor.reset(m.lasting().Retries)
	r.seat.Serve(func(record protocol.Record) { j.committed(r, record) })

	// The tasks outlast starting, and end with the seat.
	ctx, abort := context.WithCancelCause(r.seat.Context())
	stop := context.AfterFunc(starting, func() { abort(context.Cause(starting)) })
	if r.tasks, err = batches.StartIn(ctx, epoch, p.settings()); !stop() || err != nil {
		if abort(err); r.tasks != nil {
			_ = r.tasks.Wait() // it was called off
		}
		return cmp.Or(err, errCalledOff)
	}
	if r.leads() {
		reportService.Serve(r.seat, m.hear)
		syncService.Serve(r.seat, func(ctx context.Context, _ int, _ struct{}) (bool, error) {
			synced, err := r.sync(ctx)
			return synced || err == nil && r.spout.Finished(), err
		})
		outcomeService.Serve(r.seat, func(ctx context.Context, _ int, _ struct{}) (bool, error) {
			select {
			case <-r.tasks.Done():
				return r.spout.Finished(), nil
			case <-ctx.Done():
				return false, ctx.Err()
			}
		})
	}
	return nil
}

// supervise follows the cluster's orders until the run is over.
func (m *member) supervise(epoch core.Epoch, r *run) error {
	err := m.await(epoch, r)
	// This worker's own failure explains whatever its tasks made of it.
	if own := context.Cause(r.seat.Context()); own != nil && !errors.Is(own, core.ErrEpochEnded) {
		err = errors.Join(own, lo.Ternary(errors.Is(err, errStuck), errStuck, nil))
	}
	if err != nil {
		return err
	}
	if r.leads() {
		if err := r.seat.SaveAcks(); err != nil {
			m.plan.config.Logger.Warn("the last deliveries could not be noted in the log", "job", m.plan.name, "cause", err)
		}
	}
	if finished, _ := outcomeService.Ask(r.seat.Context(), r.seat, 0, struct{}{}); finished { // an error means that the leader has drained and gone
		r.finished.Store(true)
		m.job.finished.Store(true)
		m.job.end(nil)
		m.worker.Report(m.condition())
		select {
		case <-epoch.Draining():
		case <-m.life.Done():
		case <-r.seat.Context().Done():
			return context.Cause(r.seat.Context())
		}
	}
	return nil
}

// await returns the result of the tasks.
func (m *member) await(epoch core.Epoch, r *run) error {
	leaving := m.life.Done()
	if m.aborted.Load() { // before Abort could see this run
		r.tasks.Abort(nil)
	}
	for {
		active, changed := epoch.Active()
		if r.inactive.Store(!active); r.leads() {
			r.spout.Tell(protocol.Pause{On: !active})
		}
		select {
		case <-changed:
		case <-leaving:
			if leaving = nil; m.aborted.Load() {
				return r.drain()
			}
			epoch.Drain()
		case <-epoch.Draining():
			return r.drain()
		case <-r.seat.Context().Done():
			return r.drain()
		case <-r.tasks.Done():
			return r.tasks.Wait()
		}
	}
}
