package cluster

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/galestream/gale/core/cluster/internal/commitlog"
	"github.com/galestream/gale/core/cluster/internal/etcdtest"
	"github.com/galestream/gale/core/cluster/internal/registry"
	"github.com/galestream/gale/core/provider"
)

func (r *rig) storage(write bool) provider.Storage {
	r.Helper()
	storage, closer, err := OpenStorage(r.ctx, r.config, topology, write)
	r.must(err)
	r.Cleanup(func() { closer.Close() })
	return storage
}

func (r *rig) append(log provider.Log, from, to uint64) {
	r.Helper()
	for number := from; number <= to; number++ {
		r.must(log.Append(r.ctx, entry(number)))
	}
}

func (r *rig) wantLog(log provider.Log, checkpoint, last uint64) {
	r.Helper()
	want := []provider.Entry{{}}
	if checkpoint > 0 {
		want[0] = entry(checkpoint)
	}
	for number := checkpoint + 1; number <= last; number++ {
		want = append(want, entry(number))
	}
	first, rest, err := log.Read(r.ctx)
	r.must(err)
	if diff := cmp.Diff(want, append([]provider.Entry{first}, rest...)); diff != "" {
		r.Fatal(diff)
	}
}

func (r *rig) put(blobs provider.Blobs, name string) {
	r.Helper()
	r.must(blobs.Put(r.ctx, name, func(w io.Writer) error { _, err := io.WriteString(w, name); return err }))
}

// intercepted returns the log, under the claim in force, with intercept around each call to etcd.
func (r *rig) intercepted(intercept func(request any, send func() error) error) provider.Log {
	var armed atomic.Bool
	through := r.open(r.config, grpc.WithChainUnaryInterceptor(
		func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
			send := func() error { return invoke(r.ctx, method, request, reply, conn, options...) }
			if !armed.Load() {
				return send()
			}
			return intercept(request, send)
		}))
	claim, err := through.Claim(r.ctx, topology)
	r.must(err)
	armed.Store(true)
	return commitlog.New(through, topology, claim.Value)
}

func isWrite(request any) bool {
	txn, ok := request.(*etcdserverpb.TxnRequest)
	return ok && len(txn.Compare) > 0
}

func TestLog(t *testing.T) {
	r := newRig(t, etcdtest.Options{})
	r.wantLog(r.storage(false).Log, 0, 0)
	log := r.storage(true).Log
	r.wantLog(log, 0, 0)
	r.append(log, 1, 100)
	r.append(log, 100, 100)
	r.wantLog(log, 0, 100)
	r.must(log.Checkpoint(r.ctx, entry(40)))
	r.must(log.Checkpoint(r.ctx, entry(40)))
	reader := r.storage(false)
	for what, err := range map[string]error{
		"a gap":                  log.Append(r.ctx, entry(102)),
		"another entry 100":      log.Append(r.ctx, provider.Entry{Number: 100}),
		"entry 0":                log.Append(r.ctx, entry(0)),
		"too large an entry":     log.Append(r.ctx, provider.Entry{Number: 101, Data: make([]byte, provider.MaxEntry+1)}),
		"an older checkpoint":    log.Checkpoint(r.ctx, entry(39)),
		"a checkpoint too ahead": log.Checkpoint(r.ctx, entry(102)),
		"a reader's append":      reader.Log.Append(r.ctx, entry(101)),
		"a reader's delete":      reader.Blobs.Delete(r.ctx, "a"),
	} {
		if err == nil || errors.Is(err, provider.ErrEpochEnded) {
			t.Errorf("%s gave %v", what, err)
		}
	}
	r.wantLog(reader.Log, 40, 100)
	r.must(log.Checkpoint(r.ctx, entry(101)))
	r.append(log, 102, 103)
	r.wantLog(log, 101, 103)

	largest := bytes.Repeat([]byte{0xff}, provider.MaxEntry)
	r.must(errors.Join(log.Checkpoint(r.ctx, provider.Entry{Number: 103, Data: largest}), log.Append(r.ctx, provider.Entry{Number: 104, Data: largest})))
	if checkpoint, entries, err := log.Read(r.ctx); err != nil || !bytes.Equal(checkpoint.Data, largest) || !bytes.Equal(entries[0].Data, largest) {
		t.Error("the largest entries did not come back:", err)
	}
}

func TestAWriteThatTimesOutTakesEffectOnce(t *testing.T) {
	r := newRig(t, etcdtest.Options{})
	direct := r.storage(true).Log
	timeout := status.Error(codes.DeadlineExceeded, "context deadline exceeded")
	var first func(send func() error)
	log := r.intercepted(func(request any, send func() error) error {
		if do := first; do != nil && isWrite(request) {
			first = nil
			do(send)
			return timeout
		}
		return send()
	})
	var late []func() error
	lose, delay := func(send func() error) { r.must(send()) }, func(send func() error) { late = append(late, send) }

	for i, fault := range []func(func() error){lose, delay} {
		base := uint64(3 * i)
		first = fault
		r.append(log, base+1, base+3)
		first = fault
		r.must(log.Checkpoint(r.ctx, entry(base+2)))
	}
	r.must(log.Checkpoint(r.ctx, entry(6)))
	for _, send := range late {
		r.must(send())
	}
	r.wantLog(direct, 6, 6)

	// The write is on its way while another writer takes over and looks.
	var successor provider.Log
	first = func(send func() error) {
		successor = r.storage(true).Log
		r.wantLog(successor, 6, 6)
		r.must(send())
	}
	if err := log.Append(r.ctx, entry(7)); !errors.Is(err, provider.ErrEpochEnded) || len(late) != 2 {
		t.Errorf("%v, with %d late writes", err, len(late))
	}
	r.wantLog(successor, 6, 6)
}

func TestReadIsOfOneInstant(t *testing.T) {
	r := newRig(t, etcdtest.Options{})
	direct := r.storage(true).Log
	r.append(direct, 1, 70)
	var meanwhile func()
	log := r.intercepted(func(request any, send func() error) error {
		if _, page := request.(*etcdserverpb.RangeRequest); page && meanwhile != nil {
			meanwhile()
			meanwhile = nil
		}
		return send()
	})
	meanwhile = func() { r.must(direct.Checkpoint(r.ctx, entry(50))) }
	r.wantLog(log, 0, 70)
	meanwhile = func() {
		r.must(direct.Checkpoint(r.ctx, entry(60)))
		_, err := r.registry.Etcd.Compact(r.ctx, r.until("a view", func(registry.Topology) bool { return true }).Revision)
		r.must(err)
	}
	r.wantLog(log, 60, 70)
}

func TestAMissingPieceIsAnError(t *testing.T) {
	r := newRig(t, etcdtest.Options{})
	prefix := r.registry.LogPrefix(topology)
	for _, piece := range []string{
		prefix + "checkpoint", prefix + "entries/00000000000000000004", prefix + "entries/00000000000000000005",
		prefix + "entries/", prefix, r.registry.LastKey(topology), r.registry.ClaimKey(topology),
	} {
		r.must(r.registry.Drop(r.ctx, topology))
		log := r.storage(true).Log
		r.append(log, 1, 5)
		r.must(log.Checkpoint(r.ctx, entry(2)))
		_, err := r.registry.Etcd.Delete(r.ctx, piece, clientv3.WithPrefix())
		r.must(err)
		if _, _, err := r.storage(true).Log.Read(r.ctx); !errors.Is(err, commitlog.ErrDamaged) {
			t.Errorf("without %s: %v", piece, err)
		}
	}
}

func TestToolsAndWorkersKeepEachOtherOut(t *testing.T) {
	r := newRig(t, etcdtest.Options{})
	tool := r.storage(true)
	r.append(tool.Log, 1, 1)
	workers, epochs := r.start(1)
	_, _, openErr := OpenStorage(r.ctx, r.config, topology, true)
	for _, err := range []error{openErr, r.registry.Drop(r.ctx, topology), r.registry.Remove(r.ctx, topology)} {
		if !errors.Is(err, ErrRunning) {
			t.Error("with a live worker:", err)
		}
	}
	if err := tool.Log.Append(r.ctx, entry(2)); !errors.Is(err, provider.ErrEpochEnded) {
		t.Error("the tool's append gave", err)
	}
	r.append(epochs[0].Storage().Log, 2, 2)

	r.must(errors.Join(workers[0].Close(), r.registry.Remove(r.ctx, topology)))
	_, again := r.start(1)
	r.wantLog(again[0].Storage().Log, 0, 2)
	if before, after := epochs[0].Assignment().Epoch, again[0].Assignment().Epoch; after <= before {
		t.Errorf("epoch %d came after %d", after, before)
	}
}

func (r *rig) blobFiles() (names []string) {
	r.must(filepath.WalkDir(r.config.Blobs, func(_ string, file fs.DirEntry, err error) error {
		if err == nil && !file.IsDir() {
			names = append(names, file.Name())
		}
		return err
	}))
	return names
}

func TestLostEtcdIsRefusedUntilTheStateIsDropped(t *testing.T) {
	r := newRig(t, etcdtest.Options{})
	zombie := r.storage(true)
	r.append(zombie.Log, 1, 1)
	r.put(zombie.Blobs, "deltas/old")
	_, err := r.registry.Etcd.Delete(r.ctx, r.registry.Key(), clientv3.WithPrefix())
	r.must(err)
	if _, err := New(r.config).Join(r.ctx, provider.Program{Name: topology}); !errors.Is(err, registry.ErrLostLog) {
		t.Fatal("Join gave", err)
	}

	// Another root, though it lies inside this one, has a state of its own.
	root := r.config.Etcd.Root
	r.config.Etcd.Root += "/state"
	r.put(r.storage(true).Blobs, "neighbour")
	r.config.Etcd.Root = root

	r.must(r.registry.Drop(r.ctx, topology))
	r.put(zombie.Blobs, "deltas/late")
	fresh := r.storage(true)
	r.wantLog(fresh.Log, 0, 0)
	r.put(fresh.Blobs, "deltas/new")
	r.must(zombie.Blobs.Delete(r.ctx, "deltas/new"))
	if err := zombie.Log.Append(r.ctx, entry(1)); !errors.Is(err, provider.ErrEpochEnded) {
		t.Error("the zombie's append gave", err)
	}
	if got := strings.Join(r.blobFiles(), " "); got != "new neighbour" {
		t.Error("the blobs are", got)
	}
}

func TestAnInterruptedDropLeavesNoState(t *testing.T) {
	r := newRig(t, etcdtest.Options{})
	old := r.storage(true)
	r.append(old.Log, 1, 3)
	r.put(old.Blobs, "old")
	ctx, interrupt := context.WithCancel(r.ctx)
	defer interrupt()
	dropper := r.open(r.config, grpc.WithChainUnaryInterceptor(
		func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
			if isWrite(request) {
				defer interrupt()
			}
			return invoke(ctx, method, request, reply, conn, options...)
		}))
	if err := dropper.Drop(ctx, topology); err == nil || len(r.blobFiles()) != 1 {
		t.Fatal("the drop was not interrupted:", err)
	}
	fresh := r.storage(true)
	r.wantLog(fresh.Log, 0, 0)
	if files := r.blobFiles(); len(files) != 0 {
		t.Error("the blobs are", files)
	}
}

// GALE_TEST_APPENDS=100000 runs it at length, with entries of a usual size.
func TestEtcdStaysBounded(t *testing.T) {
	if testing.Short() {
		t.Skip("100 MB of commits")
	}
	r := newRig(t, etcdtest.Options{})
	appends, size := 3000, 32<<10
	if n, err := strconv.Atoi(os.Getenv("GALE_TEST_APPENDS")); err == nil {
		appends, size = n, 1<<10
	}
	_, epochs := r.start(1)
	log, data := epochs[0].Storage().Log, make([]byte, size)
	// A stretch of history lasts a second at least, so its size is bounded only if the rate is.
	pace := rate.NewLimiter(12<<20, 1<<20)
	for number := uint64(1); number <= uint64(appends); number++ {
		r.must(errors.Join(pace.WaitN(r.ctx, size), log.Append(r.ctx, provider.Entry{Number: number, Data: data})))
		if number%128 == 0 {
			r.must(log.Checkpoint(r.ctx, provider.Entry{Number: number, Data: data}))
		}
	}
	state, err := r.registry.Etcd.Status(r.ctx, r.config.Etcd.Endpoints[0])
	r.must(err)
	t.Logf("after %d appends of %d bytes, the database has %.1f MiB", appends, size, float64(state.DbSize)/(1<<20))
	if state.DbSize > 72<<20 {
		t.Error("that is too much")
	}
	// The worker's watch has outlasted the compactions.
	r.setSpec(func(s *registry.Spec) { s.Killed = true })
	r.wait("the drain", epochs[0].Draining())
}

func TestAWatchThatFallsBehindACompactionCatchesUp(t *testing.T) {
	r := newRig(t, etcdtest.Options{})
	overtaken := false
	r.until("the change", func(t registry.Topology) bool {
		if !overtaken {
			overtaken = true
			for range 3 {
				r.setSpec(func(s *registry.Spec) { s.Workers++ })
			}
			_, err := r.registry.Etcd.Compact(r.ctx, t.Revision+3)
			r.must(err)
		}
		return t.Spec.Value.Workers == 3
	})
}
