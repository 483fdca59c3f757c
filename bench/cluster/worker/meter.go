package main

import (
	"context"
	"io"
	"maps"
	"sync"

	"github.com/galestream/gale/core/provider"
)

// A meter counts what a worker asks of the cluster, through the wrappers below.
type meter struct {
	mu     sync.Mutex
	counts map[string]int64
}

func (m *meter) add(what string, n int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.counts[what] += int64(n)
}

func (m *meter) read() map[string]int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.counts)
}

type meteredCluster struct {
	provider.Cluster
	*meter
}

func (c meteredCluster) Join(ctx context.Context, program provider.Program) (provider.Worker, error) {
	worker, err := c.Cluster.Join(ctx, program)
	return meteredWorker{worker, c.meter}, err
}

type meteredWorker struct {
	provider.Worker
	*meter
}

func (w meteredWorker) Next(ctx context.Context) (provider.Epoch, error) {
	epoch, err := w.Worker.Next(ctx)
	if err == nil {
		w.add("places", 1)
	}
	return meteredEpoch{epoch, w.meter}, err
}

type meteredEpoch struct {
	provider.Epoch
	*meter
}

// Dial counts only links between processes. Their messages, both ways, are counted at this end.
func (e meteredEpoch) Dial(ctx context.Context, worker int, service string) (provider.Link, error) {
	link, err := e.Epoch.Dial(ctx, worker, service)
	if worker == e.Self() {
		return link, err
	}
	e.add("links", 1)
	return meteredLink{link, e.meter}, err
}

func (e meteredEpoch) Storage() provider.Storage {
	storage := e.Epoch.Storage()
	return provider.Storage{Log: meteredLog{storage.Log, e.meter}, Blobs: meteredBlobs{storage.Blobs, e.meter}}
}

type meteredLink struct {
	provider.Link
	*meter
}

func (l meteredLink) Send(message []byte) error {
	l.add("messages", 1)
	return l.Link.Send(message)
}

func (l meteredLink) Recv() ([]byte, error) {
	message, err := l.Link.Recv()
	if err == nil {
		l.add("messages", 1)
	}
	return message, err
}

type meteredLog struct {
	provider.Log
	*meter
}

func (l meteredLog) Append(ctx context.Context, entry provider.Entry) error {
	l.add("log bytes", len(entry.Data))
	return l.Log.Append(ctx, entry)
}

func (l meteredLog) Checkpoint(ctx context.Context, entry provider.Entry) error {
	l.add("log bytes", len(entry.Data))
	return l.Log.Checkpoint(ctx, entry)
}

// meteredBlobs leaves out Open, which only a restore calls.
type meteredBlobs struct {
	provider.Blobs
	*meter
}

func (b meteredBlobs) Put(ctx context.Context, name string, write func(io.Writer) error) error {
	b.add("puts", 1)
	return b.Blobs.Put(ctx, name, write)
}

func (b meteredBlobs) List(ctx context.Context, prefix string) ([]string, error) {
	b.add("lists", 1)
	return b.Blobs.List(ctx, prefix)
}

func (b meteredBlobs) Delete(ctx context.Context, name string) error {
	b.add("deletes", 1)
	return b.Blobs.Delete(ctx, name)
}
