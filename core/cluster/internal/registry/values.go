package registry

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// Key joins parts under the cluster's root. An empty last part makes a prefix.
// The first parts topologies, state and compaction are this package's.
func (r *Registry) Key(parts ...string) string {
	// No root has a colon, so one root's keys never lie inside another's.
	return r.Config.Etcd.Root + "/:" + strings.Join(parts, "/")
}

// A Record is a key with its JSON value decoded.
type Record[T any] struct {
	Key   string
	Value T
	// Created and Modified are etcd's revisions. They are zero if the key does not exist.
	Created, Modified int64
	Lease             clientv3.LeaseID
}

// Exists reports whether there is such a key.
func (r Record[T]) Exists() bool { return r.Modified != 0 }

// Unchanged is the condition that the key is still as it was read, or still missing.
func (r Record[T]) Unchanged() clientv3.Cmp {
	return clientv3.Compare(clientv3.ModRevision(r.Key), "=", r.Modified)
}

// Decode returns the record that etcd's key and value hold.
func Decode[T any](kv *mvccpb.KeyValue) (Record[T], error) {
	record := Record[T]{Key: string(kv.Key), Created: kv.CreateRevision, Modified: kv.ModRevision, Lease: clientv3.LeaseID(kv.Lease)}
	if err := json.Unmarshal(kv.Value, &record.Value); err != nil {
		return record, fmt.Errorf("the etcd key %s does not hold what Gale writes there: %w", kv.Key, err)
	}
	return record, nil
}

func decodeAll[T any](kvs []*mvccpb.KeyValue) (records []Record[T], err error) {
	records = make([]Record[T], len(kvs))
	for i, kv := range kvs {
		if records[i], err = Decode[T](kv); err != nil {
			return nil, err
		}
	}
	return records, nil
}

// Get reads one key. That it is missing is no error.
func Get[T any](ctx context.Context, r *Registry, key string) (Record[T], error) {
	answer, err := r.Range(ctx, key)
	if err != nil || len(answer.Kvs) == 0 {
		return Record[T]{Key: key}, err
	}
	return Decode[T](answer.Kvs[0])
}

// OpPut is the step of a transaction that stores value, which must be one that JSON can hold.
func OpPut(key string, value any, options ...clientv3.OpOption) clientv3.Op {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return clientv3.OpPut(key, string(text), options...)
}

// Put stores value whatever the key held. A repeat may land after a later write: [Update] has no such fault.
func Put(ctx context.Context, r *Registry, key string, value any, options ...clientv3.OpOption) error {
	_, err := r.Txn(ctx, nil, []clientv3.Op{OpPut(key, value, options...)})
	return err
}

// Update changes a key by compare-and-swap, and returns change's error without writing. It calls change again
// after a conflict, which may be with its own write: so change must be safe to apply twice.
func Update[T any](ctx context.Context, r *Registry, key string, change func(value *T, exists bool) error) (Record[T], error) {
	for {
		record, err := Get[T](ctx, r, key)
		if err == nil {
			err = change(&record.Value, record.Exists())
		}
		if err != nil {
			return record, err
		}
		answer, err := r.Txn(ctx, []clientv3.Cmp{record.Unchanged()}, []clientv3.Op{OpPut(key, record.Value, clientv3.WithLease(record.Lease))})
		if err != nil {
			return record, err
		}
		if answer.Succeeded {
			if !record.Exists() {
				record.Created = answer.Header.Revision
			}
			record.Modified = answer.Header.Revision
			return record, nil
		}
	}
}
