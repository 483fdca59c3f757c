package core

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/galestream/gale/core/internal/wire"
	"github.com/galestream/gale/core/provider"
)

// A worker dials the links on which it receives, and sends from their handlers. So
// it can break off its own reading, and the cause of its end reaches the others
// as its handlers' error.

// connect opens the links to and from every other worker.
func (m *mesh) connect() {
	j := m.job
	m.layout = wire.AppendID(nil, xxh3.Hash(fmt.Append(nil, wire.Version, j.topology, j.config.Ackers)))
	m.findTasks()

	ctx, cancel := context.WithCancel(context.WithoutCancel(j.ctx))
	detach := context.AfterFunc(m.epoch.Context(), func() { m.lose(context.Cause(m.epoch.Context())) })
	m.hangUp = func() {
		detach()
		cancel()
	}
	for _, service := range []string{wire.DataService, wire.ControlService} {
		m.epoch.Handle(service, func(ctx context.Context, from int, link provider.Link) error {
			if from < 0 || from >= len(m.shares) || from == m.self {
				return fmt.Errorf("worker %d is not one of the others", from)
			}
			return m.write(ctx, m.peer(from), link, service)
		})
		for _, p := range m.peers {
			m.readers.Go(func() { m.read(ctx, p, service) })
		}
	}
}

// disconnect returns once nothing more will be put into a mailbox. The handlers
// belong to the epoch, and return when the job's context ends.
func (m *mesh) disconnect() {
	m.hangUp()
	for _, p := range m.peers {
		p.data.Close()
		p.control.Close()
	}
	m.readers.Wait()
}

func (m *mesh) awaitOpened() {
	for _, p := range m.peers {
		m.tellStats(p)
	}
	m.tellAll(false, wire.RecordOpened)
	for _, p := range m.peers {
		m.job.await(p.opened)
	}
}

func (m *mesh) name(p *peer) string {
	w := m.epoch.Assignment().Workers[p.index]
	return fmt.Sprintf("worker %d (%s, pid %d)", p.index, w.Host, w.PID)
}

// lose aborts the job for the loss of its epoch, unless it is as good as over.
func (m *mesh) lose(cause error) {
	if m.over.Load() {
		m.parted.Store(true)
		m.news.Ring()
		return
	}
	if !errors.Is(cause, provider.ErrEpochEnded) {
		cause = fmt.Errorf("%w: %w", provider.ErrEpochEnded, cause)
	}
	m.job.Abort(cause)
}

func (m *mesh) read(ctx context.Context, p *peer, service string) {
	link, err := m.epoch.Dial(ctx, p.index, service)
	if err == nil {
		_ = link.Send(m.layout) // If it fails, Recv says why.
	}
	in := newLinkReader(m, p)
	for err == nil && !m.job.aborted() {
		var message []byte
		if message, err = link.Recv(); err != nil {
			break
		}
		// Only a fault in a codec can make this fail, and it would do so in the next epoch too.
		if stack, err := guard(func() error { return in.accept(message) }); err != nil {
			if stack != nil {
				m.job.config.Logger.Error("codec panicked", "topology", m.job.topology.name, "error", err, "stack", string(stack))
			}
			m.job.Abort(fmt.Errorf("cannot decode what %s sent: %w", m.name(p), err))
		}
	}
	if err != nil {
		m.lose(fmt.Errorf("%s: %w", m.name(p), err))
	}
}

func (m *mesh) write(ctx context.Context, p *peer, link provider.Link, service string) error {
	j := m.job
	layout, err := link.Recv()
	if err == nil && !bytes.Equal(layout, m.layout) {
		j.Abort(fmt.Errorf("%s has other components, executors or ackers than this one; run the same program with the same Config on all workers", m.name(p)))
	}
	l := &p.data
	var stats <-chan time.Time
	if service == wire.ControlService {
		l = &p.control
		stats = time.Tick(statsPeriod)
	}
	for err == nil && j.ctx.Err() == nil {
		select {
		case <-l.Bell:
		case <-stats:
			m.tellStats(p)
		case <-ctx.Done():
			err = context.Cause(ctx)
			continue
		case <-j.ctx.Done():
			continue
		}
		if l == &p.control && p.spoutsChanged.Swap(false) {
			m.tellSpouts(p)
		}
		messages := l.Take()
		for i := 0; i < len(messages) && err == nil; i++ {
			err = link.Send(messages[i])
			messages[i] = nil
		}
	}
	if err != nil {
		m.lose(fmt.Errorf("%s: %w", m.name(p), err))
	}
	return j.cause()
}
