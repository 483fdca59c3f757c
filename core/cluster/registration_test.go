package cluster

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"

	"github.com/galestream/gale/core/cluster/internal/etcdtest"
	"github.com/galestream/gale/core/cluster/internal/registry"
	"github.com/galestream/gale/core/provider"
)

// A process that is paused as it starts loses its lease before it has written its record.
func TestAWorkerThatLosesItsFirstLeaseStillJoins(t *testing.T) {
	for _, noticedBy := range []string{"the worker", "etcd"} {
		t.Run(noticedBy, func(t *testing.T) {
			r := newRig(t, etcdtest.Options{})
			r.config.Topology.Workers, r.config.Etcd.SessionTimeout = 1, 16*time.Second
			var lost atomic.Bool
			through := r.open(r.config, grpc.WithChainUnaryInterceptor(
				func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
					if lease := leaseOf(request); lease != 0 && !lost.Swap(true) {
						if _, err := r.registry.Etcd.Revoke(r.ctx, lease); err != nil {
							return err
						}
					}
					// The write stalls until the next renewal has found the lease gone.
					if lease := leaseOf(request); lease != 0 && noticedBy == "the worker" {
						if left, err := r.registry.Etcd.TimeToLive(r.ctx, lease); err == nil && left.TTL < 0 {
							<-ctx.Done()
							return ctx.Err()
						}
					}
					return invoke(ctx, method, request, reply, conn, options...)
				}))

			w, err := (&cluster{config: r.config}).start(r.ctx, through, topology, provider.Program{Name: topology, Shape: "shape"})
			r.must(err)
			t.Cleanup(func() { w.Close() })
			r.next(w)
			r.until("one record", func(t registry.Topology) bool { return len(t.Members) == 1 })
			if !lost.Load() {
				t.Error("no lease was lost")
			}
		})
	}
}

// leaseOf returns the lease under which a transaction first writes, or zero.
func leaseOf(request any) clientv3.LeaseID {
	if txn, ok := request.(*etcdserverpb.TxnRequest); ok && len(txn.Success) > 0 {
		return clientv3.LeaseID(txn.Success[0].GetRequestPut().GetLease())
	}
	return 0
}
