package simulation

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/core/provider"
	"github.com/galestream/gale/internal/backoff"
)

// cluster is the world's, as one process reaches it.
type cluster struct{ p *process }

func (c cluster) Join(ctx context.Context, program provider.Program) (provider.Worker, error) {
	if etcd := c.p.world.etcd; etcd.epoch > 0 {
		checkpoint, entries, err := etcd.log(c.p, etcd.epoch).Read(ctx)
		if err == nil {
			err = program.Check(program.Name, lo.LastOr(entries, checkpoint).Data)
		}
		program.Check = nil
		if err != nil {
			return nil, err
		}
	}
	inner, err := c.p.world.cluster.Slot(c.p.machine.name).Join(ctx, program)
	return worker{inner, c.p}, err
}

type worker struct {
	provider.Worker
	p *process
}

func (w worker) Dir() string { return w.p.machine.dir }

func (w worker) Next(ctx context.Context) (core.Epoch, error) {
	if err := w.p.wait(ctx, "asks for an epoch"); err != nil {
		return nil, err
	}
	inner, err := w.Worker.Next(ctx)
	if err != nil {
		return nil, err
	}
	number := inner.Assignment().Epoch
	w.p.epoch = number
	if w.p.world.etcd.begin(number) {
		w.p.world.count("epochs")
	}
	return epoch{inner, w.p}, w.p.wait(ctx, fmt.Sprintf("is worker %d of %d in epoch %d", inner.Self(), len(inner.Assignment().Workers), number))
}

type epoch struct {
	core.Epoch
	p *process
}

// End leaves it to the others to notice a process that has died.
func (e epoch) End(cause error) {
	e.p.world.note(e.p.name, "ends the epoch:", cause)
	if !e.p.dead {
		e.Epoch.End(cause)
	}
}

func (e epoch) Fail(cause error) {
	if !e.p.dead && !e.p.replaced() {
		e.p.world.fail("process %s ends the job: %v", e.p.name, cause)
	}
	e.p.world.note(e.p.name, "fails the epoch:", cause)
	if e.p.wait(context.Background(), "fails") == nil {
		e.Epoch.Fail(cause)
	}
}

func (e epoch) Handle(service string, serve func(context.Context, int, core.Link) error) {
	e.Epoch.Handle(service, func(ctx context.Context, from int, inner core.Link) error {
		return serve(ctx, from, &link{Link: inner, ctx: ctx, p: e.p, service: service})
	})
}

func (e epoch) Dial(ctx context.Context, worker int, service string) (core.Link, error) {
	inner, err := e.Epoch.Dial(ctx, worker, service)
	return &link{Link: inner, ctx: ctx, p: e.p, service: service}, err
}

func (e epoch) Storage() provider.Storage {
	return provider.Storage{Log: e.p.world.etcd.log(e.p, e.Assignment().Epoch), Blobs: blobs{e.Epoch.Storage().Blobs, e.p}}
}

// A link that loses a message is broken, and its reader finds that out some time later.
type link struct {
	core.Link
	ctx     context.Context
	p       *process
	service string
	broken  error
}

func (l *link) Send(message []byte) error {
	if l.p.dead {
		return l.lost(errDead)
	}
	return l.Link.Send(message)
}

func (l *link) Recv() ([]byte, error) {
	if l.broken != nil {
		return nil, l.broken
	}
	message, err := l.Link.Recv()
	if err != nil {
		return nil, err
	}
	if w := l.p.world; w.befalls("link broken") {
		backoff.Sleep(l.ctx, w.upTo(200*time.Millisecond))
		return nil, l.lost(errMishap)
	}
	if err := l.p.wait(l.ctx, "receives on "+l.service); err != nil {
		return nil, l.lost(err)
	}
	return message, nil
}

func (l *link) lost(cause error) error {
	l.broken = fmt.Errorf("%w: %w", provider.ErrEpochEnded, cause)
	return l.broken
}

type blobs struct {
	server provider.Blobs
	p      *process
}

func (b blobs) Put(ctx context.Context, name string, write func(io.Writer) error) error {
	var content bytes.Buffer
	if err := write(&content); err != nil {
		return err
	}
	return order(ctx, b.p, "put "+name, func() error {
		return b.server.Put(context.Background(), name, func(w io.Writer) error {
			_, err := w.Write(content.Bytes())
			return err
		})
	})
}

func (b blobs) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	return request(ctx, b.p, "open "+name, func() (io.ReadCloser, error) { return b.server.Open(context.Background(), name) })
}

func (b blobs) List(ctx context.Context, prefix string) ([]string, error) {
	return request(ctx, b.p, "list "+prefix, func() ([]string, error) { return b.server.List(context.Background(), prefix) })
}

func (b blobs) Delete(ctx context.Context, name string) error {
	return order(ctx, b.p, "delete "+name, func() error { return b.server.Delete(context.Background(), name) })
}
