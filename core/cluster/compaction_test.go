package cluster

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/samber/lo"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/galestream/gale/core/cluster/internal/etcdtest"
	"github.com/galestream/gale/core/cluster/internal/registry"
	"github.com/galestream/gale/core/provider"
)

// warnings has what all the tests have logged.
var warnings lockedText

type lockedText struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *lockedText) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *lockedText) has(text string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Contains(l.text.String(), text)
}

func keepWarnings() {
	slog.SetDefault(slog.New(slog.NewTextHandler(&warnings, &slog.HandlerOptions{Level: slog.LevelWarn})))
}

// overdue makes a compaction due, and returns a revision of the key that it would discard.
func (r *rig) overdue(key string) int64 {
	old := lo.Must(r.registry.Etcd.Put(r.ctx, key, "1")).Header.Revision
	lo.Must(r.registry.Etcd.Put(r.ctx, key, "2"))
	r.must(registry.Put(r.ctx, r.registry, r.registry.Key("compaction"), time.Now().Add(-time.Hour)))
	return old
}

func (r *rig) compacted(revision int64) bool {
	_, err := r.registry.Etcd.Get(r.ctx, r.registry.Key("probe"), clientv3.WithRev(revision))
	if !errors.Is(err, rpctypes.ErrCompacted) {
		r.must(err)
	}
	return err != nil
}

func (r *rig) awaitCompaction(revision int64) {
	for !r.compacted(revision) {
	}
}

func TestAnEtcdOfGaleClustersAloneIsCompacted(t *testing.T) {
	r := newRig(t, etcdtest.Options{})
	old := r.overdue("/other/gale/:topologies/words")
	r.join()
	r.awaitCompaction(old)
}

func TestASharedEtcdKeepsItsHistoryAndIsNotFilled(t *testing.T) {
	r := newRig(t, etcdtest.Options{Quota: 48 << 20})
	old := r.overdue("/registry/pods/web")
	_, epochs := r.start(1)
	if !warnings.has("/registry/pods/web") || !warnings.has("--auto-compaction-retention") {
		t.Error("the start did not say what is needed")
	}
	// The last of these batches ends a stretch of history, with etcd past three quarters of its quota.
	log, data := epochs[0].Storage().Log, make([]byte, 1<<19)
	for range 60 {
		lo.Must(r.registry.Etcd.Put(r.ctx, "/registry/pods/web", string(data)))
	}
	for number := range uint64(16) {
		r.must(log.Append(r.ctx, provider.Entry{Number: number + 1, Data: data}))
	}
	r.wait("the end of the epoch", epochs[0].Context().Done())
	if err := context.Cause(epochs[0].Context()); err == nil || !strings.Contains(err.Error(), "etcd is filling up") {
		t.Errorf("the epoch ended with %v", err)
	}
	if _, err := New(r.config).Join(r.ctx, provider.Program{Name: topology}); err == nil || !strings.Contains(err.Error(), "set etcd.compact to true") {
		t.Errorf("a new worker got %v", err)
	}
	if r.compacted(old) {
		t.Error("another's history was discarded")
	}
	lo.Must(r.registry.Etcd.Put(r.ctx, "/registry/pods/web", "3"))

	r.config.Etcd.Compact = new(true)
	r.join()
	r.awaitCompaction(old)
}

func TestAUserWhoIsNotRootIsToldWhatIsNeeded(t *testing.T) {
	r := newRig(t, etcdtest.Options{Plain: true})
	admin, must := r.registry.Etcd, func(_ any, err error) { r.must(err) }
	for _, name := range []string{"root", "gale"} {
		must(admin.UserAdd(r.ctx, name, "secret"))
		must(admin.RoleAdd(r.ctx, name))
		must(admin.UserGrantRole(r.ctx, name, name))
	}
	must(admin.RoleGrantPermission(r.ctx, "gale", "/gale/", clientv3.GetPrefixRangeEnd("/gale/"), clientv3.PermissionType(clientv3.PermReadWrite)))
	must(admin.AuthEnable(r.ctx))
	r.config.Etcd.User, r.config.Etcd.PasswordFile = "gale", filepath.Join(t.TempDir(), "password")
	r.must(os.WriteFile(r.config.Etcd.PasswordFile, []byte("secret"), 0o600))

	insistent := r.config
	insistent.Etcd.Compact = new(true)
	if _, err := New(insistent).Join(r.ctx, provider.Program{Name: topology}); err == nil || !strings.Contains(err.Error(), "lacks etcd's root role") {
		t.Fatalf("with etcd.compact, got %v", err)
	}
	r.registry = r.open(r.config)
	_, epochs := r.start(1)
	if !warnings.has("lacks etcd's root role") {
		t.Error("the start did not say what is needed")
	}
	r.must(epochs[0].Storage().Log.Append(r.ctx, entry(1)))
}
