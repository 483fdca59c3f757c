package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/galestream/gale/core/cluster/internal/settings"
)

const (
	// defaultQuota stands in for the quota of an etcd before 3.6, which does not tell it.
	defaultQuota = 2 << 30
	// fullPercent leaves room for what is written between two checks, and for etcd's other users.
	fullPercent = 75

	compactionAdvice = "start etcd with --auto-compaction-retention=5m and set etcd.compact to false; " +
		"or, if no one else needs its history, give Gale's user the root role and set etcd.compact to true"
)

var errFilling = errors.New("etcd is filling up")

// anyRoot matches the start of a key of any Gale cluster, as [Registry.Key] makes it.
var anyRoot = regexp.MustCompile(`^(/[A-Za-z0-9_-]+)+/:`)

// CheckCompaction is for a process that starts. It logs what is needed if Gale will not compact etcd,
// and returns an error if that etcd is nearly full, or if the settings ask for what etcd forbids.
func (r *Registry) CheckCompaction(ctx context.Context) error {
	_, err := r.checkCompaction(ctx)
	return err
}

// checkCompaction also reports whether Gale is to compact now.
func (r *Registry) checkCompaction(ctx context.Context) (bool, error) {
	if r.Config.Etcd.Compact != nil && !*r.Config.Etcd.Compact {
		return false, nil
	}
	obstacle, err := r.obstacle(ctx)
	if err != nil {
		return false, fmt.Errorf("find out whether etcd is Gale's to compact: %w", err)
	}
	if obstacle == "" {
		r.warned.Store(false)
		return true, nil
	}
	if r.Config.Etcd.Compact != nil {
		return false, fmt.Errorf("etcd.compact is true, but %s; give it that role, "+
			"or start etcd with --auto-compaction-retention=5m and set etcd.compact to false", obstacle)
	}
	if !r.warned.Swap(true) {
		slog.Warn("Gale does not compact this etcd, which fills up unless something else does", "because", obstacle, "advice", compactionAdvice)
	}
	used, quota := r.usage(ctx)
	if used*100 >= quota*fullPercent {
		return false, fmt.Errorf("%w, at %v of %v, and Gale does not compact it because %s; %s",
			errFilling, settings.Size(used), settings.Size(quota), obstacle, compactionAdvice)
	}
	return false, nil
}

// obstacle says why Gale may not compact, or returns "". Compaction takes the history of every key, whoever owns it.
func (r *Registry) obstacle(ctx context.Context) (string, error) {
	// No revision is older than this one, so the request tests the permission and discards nothing.
	err := r.Retry(ctx, func(ctx context.Context) error {
		_, err := r.Etcd.Compact(ctx, -1)
		return err
	})
	if errors.Is(err, rpctypes.ErrPermissionDenied) {
		return "Gale's user lacks etcd's root role", nil
	}
	if err != nil && !errors.Is(err, rpctypes.ErrCompacted) {
		return "", err
	}
	if r.Config.Etcd.Compact != nil {
		return "", nil
	}
	key, err := r.foreignKey(ctx)
	if errors.Is(err, rpctypes.ErrPermissionDenied) {
		return "Gale's user may not see whether others have keys there", nil
	}
	if key != "" {
		return fmt.Sprintf("it has keys that are not Gale's, such as %.40q", key), nil
	}
	return "", err
}

// foreignKey returns the first key that belongs to no Gale cluster, or "". It takes one request for each root.
func (r *Registry) foreignKey(ctx context.Context) (string, error) {
	from := "\x00"
	for {
		answer, err := r.Range(ctx, from, clientv3.WithFromKey(), clientv3.WithKeysOnly(), clientv3.WithLimit(1))
		if err != nil || len(answer.Kvs) == 0 {
			return "", err
		}
		key := string(answer.Kvs[0].Key)
		root := anyRoot.FindString(key)
		if root == "" {
			return key, nil
		}
		from = clientv3.GetPrefixRangeEnd(root)
	}
}

// usage returns the bytes in use and the quota of the first member that tells them. If none does, none are in use.
func (r *Registry) usage(ctx context.Context) (used, quota int64) {
	for _, endpoint := range r.Config.Etcd.Endpoints {
		limited, cancel := context.WithTimeout(ctx, r.Config.Etcd.SessionTimeout)
		status, err := r.Etcd.Status(limited, endpoint)
		cancel()
		if err == nil {
			return status.DbSizeInUse, cmp.Or(max(status.DbSizeQuota, 0), defaultQuota)
		}
	}
	return 0, defaultQuota
}
