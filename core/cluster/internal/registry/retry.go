package registry

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/galestream/gale/internal/backoff"
)

// Retry calls try until it gives something other than an outage of etcd, or ctx ends.
// A try that timed out may yet take effect, so a write must be safe to repeat. So may one that
// etcd refused for lack of space.
func (r *Registry) Retry(ctx context.Context, try func(context.Context) error) error {
	for failures := 0; ; failures++ {
		// The first limit is short, since another member may answer where this one hangs.
		limit := time.Duration(min(2+failures, 10)) * time.Second
		attempt, cancel := context.WithTimeout(clientv3.WithRequireLeader(ctx), limit)
		err := try(attempt)
		cancel()
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.Is(err, rpctypes.ErrNoSpace):
			return fmt.Errorf("%w; compact and defragment etcd, then disarm its alarm", err)
		case !isOutage(err) || r.Etcd.Ctx().Err() != nil:
			return err
		case !backoff.Sleep(ctx, backoff.Doubling(failures, 20*time.Millisecond, 500*time.Millisecond)):
			return context.Cause(ctx)
		}
	}
}

// refusedForNow has the answers that a later try gets past, though their codes say otherwise. The
// client itself tries again after most of them, but may have no try left.
var refusedForNow = []error{
	rpctypes.ErrGRPCRequestTooManyRequests,
	// A member that replaces another is a learner until it has caught up.
	rpctypes.ErrGRPCNotSupportedForLearner,
	// The client has by now logged in again.
	rpctypes.ErrGRPCInvalidAuthToken, rpctypes.ErrGRPCAuthOldRevision,
}

func isOutage(err error) bool {
	if slices.ContainsFunc(refusedForNow, func(refusal error) bool { return errors.Is(rpctypes.Error(err), rpctypes.Error(refusal)) }) {
		return true
	}
	code := status.Code(err)
	if answer, ok := errors.AsType[rpctypes.EtcdError](err); ok {
		code = answer.Code()
	}
	switch code {
	case codes.Unavailable, codes.DeadlineExceeded, codes.Canceled, codes.Internal:
		return true
	}
	// A server passes on some errors of its own contexts and of raft as bare text.
	_, fromServer := status.FromError(err)
	return errors.Is(err, context.DeadlineExceeded) || fromServer && code == codes.Unknown
}

// Txn runs a transaction under [Registry.Retry].
func (r *Registry) Txn(ctx context.Context, conditions []clientv3.Cmp, then []clientv3.Op, otherwise ...clientv3.Op) (answer *clientv3.TxnResponse, _ error) {
	err := r.Retry(ctx, func(ctx context.Context) (err error) {
		answer, err = r.Etcd.Txn(ctx).If(conditions...).Then(then...).Else(otherwise...).Commit()
		return err
	})
	return answer, err
}

// Range reads under [Registry.Retry].
func (r *Registry) Range(ctx context.Context, key string, options ...clientv3.OpOption) (answer *clientv3.GetResponse, _ error) {
	err := r.Retry(ctx, func(ctx context.Context) (err error) {
		answer, err = r.Etcd.Get(ctx, key, options...)
		return err
	})
	return answer, err
}

// probe waits for etcd's first answer. It goes around the client, which
// would report a refused connection or certificate as a timeout.
func (r *Registry) probe(ctx context.Context) error {
	patience := r.Config.Etcd.ConnectTimeout
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	cause := "it does not answer"
	err := r.Retry(limited, func(ctx context.Context) error {
		request := &etcdserverpb.RangeRequest{Key: []byte(r.Key("probe"))}
		_, err := etcdserverpb.NewKVClient(r.Etcd.ActiveConnection()).Range(ctx, request, grpc.WaitForReady(false))
		if status.Code(err) == codes.Unavailable {
			cause = status.Convert(err).Message()
		}
		// Waiting mends no certificate, but another member's may be good.
		if len(r.Config.Etcd.Endpoints) == 1 && strings.Contains(cause, "tls: ") {
			return fmt.Errorf("%s; check the credentials, and whether etcd uses https", cause)
		}
		return rpctypes.Error(err)
	})
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		return fmt.Errorf("gave up after %v: %s", patience, cause)
	}
	return err
}
