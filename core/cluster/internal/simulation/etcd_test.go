package simulation

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/galestream/gale/core/cluster/internal/commitlog"
	"github.com/galestream/gale/core/cluster/internal/registry"
	"github.com/galestream/gale/core/provider"
)

const jobName = "job"

// etcd is as much of one as the commit log uses.
type etcd struct {
	// revisions has all keys as of each revision, and so the index is the revision.
	revisions []map[string]*mvccpb.KeyValue
	epoch     uint64
}

func newEtcd() *etcd { return &etcd{revisions: []map[string]*mvccpb.KeyValue{{}}} }

func claim(epoch uint64) registry.Claim {
	return registry.Claim{State: "state", Epoch: epoch, Token: strconv.FormatUint(epoch, 10)}
}

// begin stores an epoch's claim, which is the fence, unless that has been done.
func (e *etcd) begin(epoch uint64) bool {
	if epoch <= e.epoch {
		return false
	}
	r := new(registry.Registry)
	old, steps := registry.Record[registry.Claim]{Key: r.ClaimKey(jobName), Modified: int64(e.epoch)}, []*pb.RequestOp{}
	for _, op := range r.ClaimOps(jobName, old, claim(epoch)) {
		steps = append(steps, &pb.RequestOp{Request: &pb.RequestOp_RequestPut{RequestPut: &pb.PutRequest{Key: op.KeyBytes(), Value: op.ValueBytes()}}})
	}
	e.epoch = epoch
	e.txn(&pb.TxnRequest{Success: steps})
	return true
}

// log returns the real commit log, over this etcd.
func (e *etcd) log(p *process, epoch uint64) provider.Log {
	client := clientv3.NewCtxClient(context.Background())
	client.KV = clientv3.NewKVFromKVClient(etcdClient{server: e, p: p}, nil)
	return commitlog.New(&registry.Registry{Etcd: client}, jobName, claim(epoch))
}

func (e *etcd) txn(r *pb.TxnRequest) *pb.TxnResponse {
	keys, revision := maps.Clone(e.revisions[len(e.revisions)-1]), int64(len(e.revisions))
	answer, steps := &pb.TxnResponse{Header: &pb.ResponseHeader{Revision: revision}}, r.Failure
	answer.Succeeded = !slices.ContainsFunc(r.Compare, func(c *pb.Compare) bool { return !holds(c, keys[string(c.Key)]) })
	if answer.Succeeded {
		steps = r.Success
	}
	for _, step := range steps {
		response := new(pb.ResponseOp)
		switch step := step.Request.(type) {
		case *pb.RequestOp_RequestPut:
			put := step.RequestPut
			keys[string(put.Key)] = &mvccpb.KeyValue{Key: put.Key, Value: put.Value, ModRevision: revision}
		case *pb.RequestOp_RequestDeleteRange:
			for _, kv := range find(keys, step.RequestDeleteRange.Key, step.RequestDeleteRange.RangeEnd).Kvs {
				delete(keys, string(kv.Key))
			}
		case *pb.RequestOp_RequestRange:
			response.Response = &pb.ResponseOp_ResponseRange{ResponseRange: find(keys, step.RequestRange.Key, step.RequestRange.RangeEnd)}
		}
		answer.Responses = append(answer.Responses, response)
	}
	e.revisions = append(e.revisions, keys)
	return answer
}

func holds(c *pb.Compare, kv *mvccpb.KeyValue) bool {
	switch {
	case c.Result == pb.Compare_EQUAL && c.Target == pb.Compare_VALUE:
		return kv != nil && bytes.Equal(kv.Value, c.GetValue())
	case c.Result == pb.Compare_EQUAL && c.Target == pb.Compare_MOD:
		return kv.GetModRevision() == c.GetModRevision()
	}
	panic(fmt.Sprint("the simulated etcd does not know the condition ", c))
}

func find(keys map[string]*mvccpb.KeyValue, from, end []byte) *pb.RangeResponse {
	found := new(pb.RangeResponse)
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if key == string(from) || key > string(from) && key < string(end) {
			found.Kvs, found.Count = append(found.Kvs, keys[key]), found.Count+1
		}
	}
	return found
}

type etcdClient struct {
	pb.KVClient
	server *etcd
	p      *process
}

func (c etcdClient) Txn(ctx context.Context, r *pb.TxnRequest, _ ...grpc.CallOption) (*pb.TxnResponse, error) {
	return asGRPC(request(ctx, c.p, "etcd txn", func() (*pb.TxnResponse, error) { return c.server.txn(r), nil }))
}

func (c etcdClient) Range(ctx context.Context, r *pb.RangeRequest, _ ...grpc.CallOption) (*pb.RangeResponse, error) {
	return asGRPC(request(ctx, c.p, "etcd range", func() (*pb.RangeResponse, error) {
		return find(c.server.revisions[cmp.Or(int(r.Revision), len(c.server.revisions)-1)], r.Key, r.RangeEnd), nil
	}))
}

func asGRPC[T any](answer T, err error) (T, error) {
	if errors.Is(err, errNoAnswer) {
		err = status.Error(codes.Unavailable, err.Error())
	}
	return answer, err
}
