//go:build linux

package systemtest

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/samber/lo"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/galestream/gale/core/cluster"
	"github.com/galestream/gale/core/cluster/client"
	"github.com/galestream/gale/core/cluster/supervisor"
	"github.com/galestream/gale/test/devtest"
)

// sessionTimeout is the default. A shorter one would have workers lose their leases to a busy machine.
const sessionTimeout = 5 * time.Second

// A rig is a cluster's stores, the processes that a test starts on them, and a client.
type rig struct {
	*testing.T
	*client.Client
	options
	dir    string
	config cluster.Config
	// env has what the cluster's processes need to reach the blob store.
	env []string

	members []*member
	etcd    *clientv3.Client
}

type options struct {
	// installed takes three members of GALE_TEST_ETCD, and S3, in place of one member and a folder.
	installed bool
	// plain leaves out the credentials.
	plain bool
	// host is etcd's, if not loopback.
	host string
}

func haveServers() bool {
	return os.Getenv("GALE_TEST_ETCD") != "" && os.Getenv("GALE_TEST_WEED") != ""
}

func newRig(t *testing.T, o options) *rig {
	o.host = cmp.Or(o.host, "127.0.0.1")
	r := &rig{T: t, options: o, dir: t.TempDir()}
	r.config = cluster.Config{Blobs: r.in("blobs")}
	r.config.Etcd.ConnectTimeout = time.Minute
	r.config.Etcd.Insecure = o.plain && o.host != "127.0.0.1"
	if !o.plain {
		r.config.Credentials = r.in("credentials")
		r.must(cluster.MakeCredentials(r.config.Credentials))
	}
	r.must(os.Symlink(r.folder("objects"), r.config.Blobs))
	r.startEtcd()
	r.dial() // with the folder in any case: a client's calls do not touch the blobs
	if o.installed {
		r.startS3()
	}
	return r
}

func (r *rig) dial() {
	var err error
	r.Client, err = client.Dial(r.Context(), r.config)
	r.must(err)
	r.Cleanup(func() { r.Close() })
}

func (r *rig) in(names ...string) string { return filepath.Join(append([]string{r.dir}, names...)...) }

func (r *rig) folder(name string) string {
	r.must(os.MkdirAll(r.in(name), 0o700))
	return r.in(name)
}

func (r *rig) write(path string, content []byte) string {
	r.must(os.WriteFile(path, content, 0o700))
	return path
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) equal(what string, got, want any) {
	r.Helper()
	if !reflect.DeepEqual(got, want) {
		r.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// step says in the log how far the test has come, by the clock of the processes' logs.
func (r *rig) step(format string, args ...any) {
	r.Helper()
	r.Log(time.Now().Format("15:04:05.0"), fmt.Sprintf(format, args...))
}

func (r *rig) until(try func() error) {
	r.Helper()
	devtest.Eventually(r.T, try)
}

// throughout checks that something stays so. That nothing happens has no event to wait on.
func (r *rig) throughout(d time.Duration, check func() error) {
	r.Helper()
	for end, ticks := time.Now().Add(d), time.Tick(100*time.Millisecond); time.Now().Before(end); <-ticks {
		r.must(check())
	}
}

// patience is the context for one call.
func (r *rig) patience() context.Context {
	ctx, cancel := context.WithTimeout(r.Context(), devtest.Patience)
	r.Cleanup(cancel)
	return ctx
}

// program builds a package, unless the test that started this one has.
func program(t *testing.T, pkg string) string {
	if built := os.Getenv(programVariable(pkg)); built != "" {
		return built
	}
	return devtest.Build(t, pkg)
}

func programVariable(pkg string) string { return "SYSTEMTEST_PROGRAM_" + filepath.Base(pkg) }

const jobPackage, etcdPackage = "test/systemtest/job", "test/systemtest/etcd"

// spawn starts a process that is killed, with no drain, when the test ends.
func (r *rig) spawn(env []string, command ...string) *devtest.Process {
	p := devtest.Spawn(r.T, append(env, r.env...), command[0], command[1:]...)
	r.Cleanup(func() { p.End(syscall.SIGKILL) })
	return p
}

// daemon starts "gale nimbus" or "gale supervisor" on the folder of that name, and waits until the cluster lists it.
func (r *rig) daemon(kind, name string) *devtest.Process {
	r.Helper()
	config := r.config
	config.Dir, config.Supervisor.ID = r.in(name), name
	// Workers repeat a call that times out. Nimbus does not, and SeaweedFS takes 15 s over its first large object.
	config.BlobTimeout = lo.Ternary(kind == "supervisor", 5*time.Second, time.Minute)
	if _, err := os.Stat(config.Dir); err != nil && kind == "supervisor" {
		r.Cleanup(func() { r.endWorkers(config) })
	}
	r.write(r.in(name+".yaml"), lo.Must(config.Marshal()))
	p := r.spawn(nil, r.daemonCommand(kind, name)...)
	r.until(func() error {
		alive, err := r.Cluster(r.Context())
		listed := lo.SomeBy(alive.Nimbuses, func(n client.Nimbus) bool { return n.PID == p.PID }) ||
			lo.SomeBy(alive.Supervisors, func(s client.Supervisor) bool { return s.PID == p.PID })
		return cmp.Or(err, lo.Validate(listed, "%s is not among %+v", name, alive))
	})
	return p
}

func (r *rig) daemonCommand(kind, name string) []string {
	return []string{program(r.T, "cmd/gale"), kind, "--config", r.in(name + ".yaml")}
}

// daemons starts a Nimbus and two supervisors.
func (r *rig) daemons() []*devtest.Process {
	return []*devtest.Process{r.daemon("nimbus", "n1"), r.daemon("supervisor", "s1"), r.daemon("supervisor", "s2")}
}

// endWorkers kills those of a supervisor that has ended, and shows their logs if the test has failed.
func (r *rig) endWorkers(config cluster.Config) {
	if err := supervisor.StopWorkers(r.Context(), config); err != nil { // the context has ended, so there is no drain
		r.Error(err)
	}
	walk(config.Dir, func(path string, _ int64) {
		if r.Failed() && filepath.Base(path) == "worker.log" {
			text, _ := os.ReadFile(path) // it is only for show
			r.Logf("%s:\n%s", strings.TrimPrefix(path, r.dir), text[max(0, len(text)-8000):])
		}
	})
}

// walk passes on the files under a folder, which may be changing.
func walk(dir string, f func(path string, size int64)) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				f(path, info.Size())
			}
		}
		return nil
	})
}

func (r *rig) signal(pid int, signal syscall.Signal) {
	r.Helper()
	if pid <= 0 {
		r.Fatalf("%d is no process", pid)
	}
	r.must(syscall.Kill(pid, signal))
}

// destroy kills workers and deletes their disks. The disks go first, from under processes that
// are stopped, since a supervisor would start the next on them at once.
func (r *rig) destroy(workers ...client.Worker) {
	r.Helper()
	for _, w := range workers {
		r.signal(w.PID, syscall.SIGSTOP)
	}
	for _, w := range workers {
		r.equal("the worker's folder is the test's", strings.HasPrefix(w.Dir, r.dir), true)
		r.until(func() error { return os.RemoveAll(w.Dir) })
	}
	r.kill(workers...)
}

func (r *rig) kill(workers ...client.Worker) {
	r.Helper()
	for _, w := range workers {
		r.signal(w.PID, syscall.SIGKILL)
	}
	for _, w := range workers {
		r.until(func() error { return lo.Validate(!devtest.Alive(w.PID), "process %d outlives SIGKILL", w.PID) })
	}
}
