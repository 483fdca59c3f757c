package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/galestream/gale/core/cluster/internal/commitlog"
	"github.com/galestream/gale/core/cluster/internal/registry"
	"github.com/galestream/gale/core/provider"
)

// ErrRunning is wrapped by the error of [OpenStorage] when it may not write because the topology has workers.
var ErrRunning = registry.ErrRunning

var errReadOnly = errors.New("the storage was opened for reading only")

// OpenStorage returns a topology's stored state, for tools. With write it fences the workers
// that the topology once had, and is fenced in turn by any that start later.
func OpenStorage(ctx context.Context, config Config, name string, write bool) (provider.Storage, io.Closer, error) {
	r, err := registry.Open(ctx, config)
	if err != nil {
		return provider.Storage{}, nil, err
	}
	t := &tool{registry: r}
	storage, err := t.open(ctx, name, write)
	if err != nil {
		return provider.Storage{}, nil, errors.Join(fmt.Errorf("open the state of %s: %w", name, err), t.Close())
	}
	return storage, t, nil
}

func storageOf(r *registry.Registry, name string, claim registry.Claim) provider.Storage {
	return provider.Storage{Log: commitlog.New(r, name, claim), Blobs: r.Blobs(name, claim)}
}

// A tool holds a topology's storage without being one of its workers.
type tool struct {
	registry   *registry.Registry
	compacting sync.WaitGroup
}

func (t *tool) open(ctx context.Context, name string, write bool) (provider.Storage, error) {
	r := t.registry
	old, err := r.Claim(ctx, name)
	if err != nil {
		return provider.Storage{}, err
	}
	if !write {
		storage := storageOf(r, name, old.Value)
		return provider.Storage{Log: readOnlyLog{storage.Log}, Blobs: readOnlyBlobs{storage.Blobs}}, nil
	}
	if old.Value.Dropped {
		if err := r.Sweep(ctx, name); err != nil {
			return provider.Storage{}, err
		}
	}
	claim, err := r.Seize(ctx, name, func() (registry.Record[registry.Claim], registry.Claim, error) {
		old, err := r.Claim(ctx, name)
		return old, old.Value.Next(), err
	})
	if err != nil {
		return provider.Storage{}, err
	}
	// A tool writes too little to fill an etcd, so it goes on where a worker would stop.
	t.compacting.Go(func() { _ = r.Compact(r.Etcd.Ctx()) })
	return storageOf(r, name, claim), nil
}

func (t *tool) Close() error {
	defer t.compacting.Wait()
	return t.registry.Close()
}

type readOnlyLog struct{ provider.Log }

func (readOnlyLog) Append(context.Context, provider.Entry) error     { return errReadOnly }
func (readOnlyLog) Checkpoint(context.Context, provider.Entry) error { return errReadOnly }

type readOnlyBlobs struct{ provider.Blobs }

func (readOnlyBlobs) Put(context.Context, string, func(io.Writer) error) error { return errReadOnly }
func (readOnlyBlobs) Delete(context.Context, string) error                     { return errReadOnly }
