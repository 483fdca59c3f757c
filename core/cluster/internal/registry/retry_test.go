package registry

import (
	"context"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/samber/lo"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"

	"github.com/galestream/gale/core/cluster/internal/etcdtest"
	"github.com/galestream/gale/core/cluster/internal/settings"
)

func open(t *testing.T, config settings.Config, options ...grpc.DialOption) (context.Context, *Registry) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	r := lo.Must(Open(ctx, config, options...))
	t.Cleanup(func() { r.Close() })
	return ctx, r
}

func TestALearnerIsWaitedOut(t *testing.T) {
	etcd := etcdtest.New(t, etcdtest.Options{Plain: true})
	ctx, admin := open(t, etcd.Config)
	endpoint, id := etcd.AddLearner(admin.Etcd)
	_, r := open(t, etcd.Config)
	r.Etcd.SetEndpoints(endpoint)

	// The client goes on using its old connection for a moment.
	for refused := false; !refused; {
		err := r.Retry(ctx, func(ctx context.Context) error {
			_, err := r.Etcd.Get(ctx, "key")
			if rpctypes.ErrorDesc(err) == rpctypes.ErrorDesc(rpctypes.ErrGRPCNotSupportedForLearner) {
				refused = true
				_, _ = admin.Etcd.MemberPromote(ctx, id) // it fails until the learner has caught up
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

// The restart costs the client its first try, and the login that etcd forgot its last.
func TestALoginThatEtcdHasForgottenIsRenewed(t *testing.T) {
	etcd := etcdtest.New(t, etcdtest.Options{Plain: true})
	ctx, admin := open(t, etcd.Config)
	lo.Must(admin.Etcd.UserAdd(ctx, "root", "secret"))
	lo.Must(admin.Etcd.UserGrantRole(ctx, "root", "root"))
	lo.Must(admin.Etcd.AuthEnable(ctx))
	config := etcd.Config
	config.Etcd.User, config.Etcd.PasswordFile = "root", filepath.Join(t.TempDir(), "password")
	lo.Must0(os.WriteFile(config.Etcd.PasswordFile, []byte("secret"), 0o600))

	var armed, forgotten atomic.Bool
	_, r := open(t, config, grpc.WithChainUnaryInterceptor(
		func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
			if armed.Swap(false) {
				return rpctypes.ErrGRPCStopped
			}
			err := invoke(ctx, method, request, reply, conn, options...)
			if rpctypes.ErrorDesc(err) == rpctypes.ErrorDesc(rpctypes.ErrGRPCInvalidAuthToken) {
				forgotten.Store(true)
			}
			return err
		}))
	lo.Must0(Put(ctx, r, "key", 1))
	etcd.Stop(0)
	etcd.Restart()
	armed.Store(true)
	if record, err := Get[int](ctx, r, "key"); err != nil || record.Value != 1 || !forgotten.Load() {
		t.Fatal(record, err, forgotten.Load())
	}
}
