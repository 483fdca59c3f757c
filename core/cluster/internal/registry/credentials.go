package registry

import (
	"context"
	"fmt"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/galestream/gale/core/cluster/internal/credentials"
	"github.com/galestream/gale/core/cluster/internal/settings"
)

// WorkerCredentials returns those of a topology's workers: the cluster's, or if there are
// none, the ones that the workers keep in etcd, which it makes if create is set.
func (r *Registry) WorkerCredentials(ctx context.Context, name string, create bool) (credentials.Set, error) {
	if r.Config.Credentials != "" {
		return credentials.Read(r.Config.Credentials)
	}
	for {
		kept, err := Get[credentials.Set](ctx, r, r.stateKey(name, "credentials"))
		if err != nil || kept.Exists() {
			return kept.Value, err
		}
		if !create {
			return credentials.Set{}, fmt.Errorf("the workers of %s keep no credentials in etcd, and %w", name, settings.ErrNoCredentials)
		}
		fresh, err := credentials.New()
		if err == nil {
			_, err = r.Txn(ctx, []clientv3.Cmp{kept.Unchanged()}, []clientv3.Op{OpPut(kept.Key, fresh)})
		}
		if err != nil {
			return credentials.Set{}, err
		}
	}
}
