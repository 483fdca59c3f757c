package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/galestream/gale/core/cluster/internal/etcdtest"
	"github.com/galestream/gale/core/cluster/internal/registry"
	"github.com/galestream/gale/core/provider"
)

// beWorker goes from epoch to epoch until its standard input closes.
func beWorker() error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	w, err := FromEnv().Join(ctx, provider.Program{Name: "own-name", Shape: "shape", Check: func(name string, newest []byte) error {
		if newest != nil {
			return fmt.Errorf("%s has %s", name, newest)
		}
		return nil
	}})
	if err != nil {
		return err
	}
	defer w.Close()
	go func() { _, _ = io.Copy(io.Discard, os.Stdin); cancel() }()
	for {
		e, err := w.Next(ctx)
		if err != nil {
			return err
		}
		select {
		case <-e.Context().Done():
		case <-e.Draining():
		case <-ctx.Done():
			return nil
		}
	}
}

func (r *rig) command(env ...string) *exec.Cmd {
	cmd := exec.CommandContext(r.ctx, os.Args[0])
	cmd.Env = append(env, beWorkerEnv+"=1", "GALE_NAME="+topology, "GALE_DIR="+r.config.Dir,
		"GALE_ETCD="+strings.Join(r.config.Etcd.Endpoints, ","), "GALE_BLOBS="+r.config.Blobs)
	return cmd
}

// replicas are processes that are given only etcd and a folder.
type replicas struct {
	*rig
	env   []string
	byPID map[int]*exec.Cmd
}

func (p *replicas) spawn() {
	cmd := p.command(p.env...)
	_, err := cmd.StdinPipe()
	p.must(errors.Join(err, cmd.Start()))
	p.byPID[cmd.Process.Pid] = cmd
	p.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
}

func (p *replicas) kill(pid int) {
	p.must(p.byPID[pid].Process.Kill())
	_ = p.byPID[pid].Wait() // it was killed
	delete(p.byPID, pid)
}

// settled waits for an epoch of exactly the processes that are alive.
func (p *replicas) settled() registry.Topology {
	return p.until("an epoch of the survivors", func(t registry.Topology) bool {
		e := t.Epoch.Value
		return e.Ended == "" && len(e.Workers) == len(p.byPID) &&
			!slices.ContainsFunc(e.Workers, func(w provider.WorkerInfo) bool { return p.byPID[w.PID] == nil })
	})
}

func startReplicas(r *rig, env ...string) *replicas {
	p := &replicas{rig: r, env: append(env, "GALE_WORKERS=3"), byPID: map[int]*exec.Cmd{}}
	for range 3 {
		p.spawn()
	}
	return p
}

func TestSurvivorsGoOnAfterTheProposerIsKilled(t *testing.T) {
	p := startReplicas(newRig(t, etcdtest.Options{Plain: true}))
	proposer, killed := p.settled().Members[0].Value, time.Now()
	p.kill(proposer.PID)
	after := p.settled().Epoch.Value
	t.Log("with the default settings, the next epoch began after", time.Since(killed))
	if !strings.Contains(after.LastFailure, fmt.Sprintf("process %d on %s) is gone", proposer.PID, proposer.Host)) {
		t.Errorf("the last failure is %q", after.LastFailure)
	}
}

func TestAReplacementTakesItsPlaceWithoutWaitingForTheLease(t *testing.T) {
	r := newRig(t, etcdtest.Options{Plain: true})
	file := filepath.Join(t.TempDir(), "gale.yaml")
	r.must(os.WriteFile(file, []byte("etcd: {session_timeout: 1h}"), 0o600))
	p := startReplicas(r, "GALE_CONFIG="+file)
	before := p.settled()
	p.kill(before.Members[0].Value.PID)
	p.spawn()
	if after := p.settled(); !slices.Equal(after.Epoch.Value.Slots, before.Epoch.Value.Slots) {
		t.Errorf("the slots %v became %v", before.Epoch.Value.Slots, after.Epoch.Value.Slots)
	}
}

func TestCheckModeGivesAVerdictAndWritesNothing(t *testing.T) {
	r := newRig(t, etcdtest.Options{Plain: true})
	revision := func() int64 { return r.until("a view", func(registry.Topology) bool { return true }).Revision }
	check := func(want string, env ...string) {
		t.Helper()
		file, before := filepath.Join(t.TempDir(), "verdict"), revision()
		if output, err := r.command(append(env, "GALE_WORKER=1", "GALE_CHECK="+file)...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		text, err := os.ReadFile(file)
		var verdict registry.Verdict
		r.must(errors.Join(err, json.Unmarshal(text, &verdict)))
		if !reflect.DeepEqual(verdict, registry.Verdict{Error: want, Name: "own-name", Shape: "shape"}) || revision() != before {
			t.Errorf("the verdict is %s, and the revision went from %d to %d", text, before, revision())
		}
	}
	check("")
	for _, path := range []string{r.config.Dir, r.config.Blobs} {
		if _, err := os.Stat(path); err == nil {
			t.Error("the check made", path)
		}
	}
	check(`GALE_WORKERS is "two"; give a whole number`, "GALE_WORKERS=two")

	storage, closer, err := OpenStorage(r.ctx, r.config, topology, true)
	r.must(err)
	r.must(errors.Join(storage.Log.Append(r.ctx, entry(1)), storage.Log.Append(r.ctx, entry(2))))
	r.must(closer.Close())
	r.setSpec(func(s *registry.Spec) { s.Killed = true })
	check("words has entry 2")
}

func TestFromEnv(t *testing.T) {
	for _, name := range []string{"GALE_WORKER", "GALE_ETCD", "GALE_BLOBS", "GALE_NAME", "GALE_CHECK"} {
		t.Setenv(name, "")
	}
	t.Setenv("GALE_CONFIG", "client.yaml")
	if c := FromEnv(); c != nil {
		t.Fatal("GALE_CONFIG alone gave a cluster")
	}
	t.Setenv("GALE_CONFIG", "")
	t.Setenv("GALE_ETCD", "127.0.0.1:1")
	if _, err := FromEnv().Join(t.Context(), provider.Program{Name: topology}); err == nil || !strings.Contains(err.Error(), "GALE_BLOBS") {
		t.Error(err)
	}
	t.Setenv("GALE_BLOBS", t.TempDir())
	for _, name := range []string{"", "..", "../up", "a/b", "a b", "dot.", strings.Repeat("n", 64)} {
		if _, err := FromEnv().Join(t.Context(), provider.Program{Name: name}); err == nil || !strings.Contains(err.Error(), "cannot be a name") {
			t.Errorf("%q: %v", name, err)
		}
	}
}
