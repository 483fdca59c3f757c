package control

import (
	"context"
	"errors"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/galestream/gale/core/cluster/internal/registry"
	"github.com/galestream/gale/core/cluster/internal/settings"
)

// ErrFenced is the error of a transaction whose fence no longer holds.
var ErrFenced = errors.New("the right to make this change has passed to another")

// OpenFenced opens a registry whose transactions take effect only while fence holds.
// A registry writes in no other way.
func OpenFenced(ctx context.Context, config settings.Config, fence clientv3.Cmp) (*registry.Registry, error) {
	r, err := registry.Open(ctx, config)
	if err == nil {
		r.Etcd.KV = fencedKV{r.Etcd.KV, fence}
	}
	return r, err
}

type fencedKV struct {
	clientv3.KV
	fence clientv3.Cmp
}

func (kv fencedKV) Txn(ctx context.Context) clientv3.Txn {
	return &fencedTxn{outer: kv.KV.Txn(ctx).If(kv.fence)}
}

// A fencedTxn runs nested in a transaction whose only condition is the fence.
type fencedTxn struct {
	outer           clientv3.Txn
	conditions      []clientv3.Cmp
	then, otherwise []clientv3.Op
}

func (t *fencedTxn) If(conditions ...clientv3.Cmp) clientv3.Txn {
	t.conditions = conditions
	return t
}

func (t *fencedTxn) Then(ops ...clientv3.Op) clientv3.Txn {
	t.then = ops
	return t
}

func (t *fencedTxn) Else(ops ...clientv3.Op) clientv3.Txn {
	t.otherwise = ops
	return t
}

func (t *fencedTxn) Commit() (*clientv3.TxnResponse, error) {
	answer, err := t.outer.Then(clientv3.OpTxn(t.conditions, t.then, t.otherwise)).Commit()
	if err != nil {
		return nil, err
	}
	if !answer.Succeeded {
		return nil, ErrFenced
	}
	inner := answer.Responses[0].GetResponseTxn()
	inner.Header = answer.Header
	return (*clientv3.TxnResponse)(inner), nil
}
