package registry

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/galestream/gale/internal/backoff"
)

// History is discarded in stretches, and the newest whole one is kept. A stretch
// ends after a time, or when one process has written so much, but is never very short.
const (
	stretchTime  = time.Minute
	stretchBytes = 8 << 20
	stretchLeast = time.Second
	// revisionBytes is about what etcd stores for a change, beside its value.
	revisionBytes = 256
)

// Wrote tells [Registry.Compact] of a write of so many keys and bytes.
func (r *Registry) Wrote(keys, bytes int) {
	if r.written.Add(int64(keys*revisionBytes+bytes)) >= stretchBytes {
		select {
		case r.full <- struct{}{}:
		default:
		}
	}
}

// Compact keeps etcd's history short until ctx ends, in an etcd that is Gale's to compact. By default
// etcd keeps all of it, and stops taking anyone's writes at 2 GiB. Compact returns an error only if
// another etcd is getting near that, and the caller must then stop writing.
func (r *Registry) Compact(ctx context.Context) error {
	for age := stretchTime; ; {
		own, err := r.checkCompaction(ctx)
		if errors.Is(err, errFilling) {
			return err
		}
		if own {
			err = r.endStretch(ctx, age)
		}
		if err != nil && ctx.Err() == nil && r.Etcd.Ctx().Err() == nil {
			slog.Warn("etcd's history could not be compacted; if etcd does that itself, set etcd.compact to false", "error", err)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(stretchTime):
			age = stretchTime
		case <-r.full:
			age = stretchLeast
			if !backoff.Sleep(ctx, stretchLeast) {
				return nil
			}
			r.written.Store(0)
			select {
			case <-r.full:
			default:
			}
		}
	}
}

// endStretch begins a new stretch if the current one has the given age. The mark of its
// beginning is in etcd, so that processes take turns, and short-lived ones do their part.
func (r *Registry) endStretch(ctx context.Context, age time.Duration) error {
	mark, err := Get[time.Time](ctx, r, r.Key("compaction"))
	if err != nil || time.Since(mark.Value).Abs() < age {
		return err
	}
	answer, err := r.Txn(ctx, []clientv3.Cmp{mark.Unchanged()}, []clientv3.Op{OpPut(mark.Key, time.Now())})
	if err != nil || !answer.Succeeded || !mark.Exists() {
		return err
	}
	return r.Retry(ctx, func(ctx context.Context) error {
		if _, err := r.Etcd.Compact(ctx, mark.Modified); !errors.Is(err, rpctypes.ErrCompacted) {
			return err
		}
		return nil
	})
}
