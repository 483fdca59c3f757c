package registry

import (
	"bytes"
	"context"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/galestream/gale/internal/backoff"
)

// Watch calls see with all the records under prefix, in order: at once, and after each change.
// It outlasts outages and compaction, and returns when ctx ends or etcd refuses.
func Watch[T any](ctx context.Context, r *Registry, prefix string, see func([]Record[T])) error {
	return r.mirror(ctx, prefix, func(kvs []*mvccpb.KeyValue, _ int64) error {
		records, err := decodeAll[T](kvs)
		if err == nil {
			see(records)
		}
		return err
	})
}

func (r *Registry) mirror(ctx context.Context, prefix string, see func(kvs []*mvccpb.KeyValue, revision int64) error) error {
	for {
		answer, err := r.Range(ctx, prefix, clientv3.WithPrefix())
		if err == nil {
			err = see(answer.Kvs, answer.Header.Revision)
		}
		if err == nil {
			err = r.follow(ctx, prefix, answer.Kvs, answer.Header.Revision, see)
		}
		if err != nil {
			return err
		}
		if !backoff.Sleep(ctx, 100*time.Millisecond) {
			return context.Cause(ctx)
		}
	}
}

// follow applies changes to kvs until the watch is lost. It returns only see's error.
func (r *Registry) follow(ctx context.Context, prefix string, kvs []*mvccpb.KeyValue, revision int64, see func([]*mvccpb.KeyValue, int64) error) error {
	// A member that is cut off from its leader would otherwise just fall silent.
	ctx, cancel := context.WithCancel(clientv3.WithRequireLeader(ctx))
	defer cancel()
	// The client would resume a broken watch by itself, but an older server can then miss
	// a deletion at the revision of a compaction, and one restored from a backup never gets to the
	// revision asked for. So the keys are read afresh now and then.
	refresh := time.AfterFunc(30*time.Second, cancel)
	defer refresh.Stop()
	for changes := range r.Etcd.Watch(ctx, prefix, clientv3.WithPrefix(), clientv3.WithRev(revision+1)) {
		if changes.Err() != nil {
			break
		}
		for _, event := range changes.Events {
			i, found := slices.BinarySearchFunc(kvs, event.Kv.Key, func(kv *mvccpb.KeyValue, key []byte) int { return bytes.Compare(kv.Key, key) })
			if found {
				kvs = slices.Delete(kvs, i, i+1)
			}
			if event.Type == clientv3.EventTypePut {
				kvs = slices.Insert(kvs, i, event.Kv)
			}
			revision = event.Kv.ModRevision
		}
		if err := see(kvs, revision); err != nil {
			return err
		}
	}
	return nil
}
