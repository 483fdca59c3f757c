//go:build linux || darwin

package client_test

import (
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/core/cluster"
	"github.com/galestream/gale/core/cluster/client"
	"github.com/galestream/gale/core/cluster/internal/control"
	"github.com/galestream/gale/core/cluster/internal/registry"
)

func TestTheStandbyTakesOver(t *testing.T) {
	r := newRig(t)
	first, second := r.nimbus(), r.nimbus()
	r.supervisor()
	standby := r.cluster().Nimbuses[1]

	submitted := make(chan error, 1)
	go func() { submitted <- r.trySubmit("sales", 1, "-key", "shop") }()
	r.eventually("the submission is under way", func() bool { return len(filesIn(r.config.Dir)) > 0 || len(submitted) > 0 })
	first.stop()
	r.must(<-submitted)
	standby.Leader = true
	r.equal("Nimbuses", r.cluster().Nimbuses, []client.Nimbus{standby})
	running := r.topology("sales")
	r.equal("submission", running.Submission, uint64(1))

	// A suspended worker holds up the kill until the Nimbus that took the order has gone.
	pid := running.Workers[0].PID
	r.must(syscall.Kill(pid, syscall.SIGSTOP))
	killed := make(chan error, 1)
	go func() { killed <- r.Kill(r.ctx, "sales", true) }()
	r.until("sales", "is being killed", func(t client.Topology) bool { return t.Status == client.Killed })
	r.fails(r.trySubmit("sales", 1), client.ErrRefused, "being dropped")
	second.stop()
	r.must(syscall.Kill(pid, syscall.SIGCONT))
	r.eventually("the worker has gone", func() bool { return !alive(pid) })
	r.equal("the state is still there", len(filesIn(r.config.Blobs)) > 0, true)
	r.nimbus()
	r.must(<-killed)
	r.eventually("the state has gone", func() bool { return len(filesIn(r.config.Blobs)) == 0 })
}

func TestReadsNeedNoNimbus(t *testing.T) {
	r := newRig(t)
	only := r.nimbus()
	r.supervisor()
	r.submit("sales", 1, "-key", "shop")
	only.stop()
	r.equal("status", lo.Must(r.List(r.ctx))[0].Status, client.Active)
	r.equal("txid", r.rows("sales")[:2], "1:")
	r.equal("log", r.logs("sales", client.LogOptions{})[:5], "began")

	hasty := r.config
	hasty.Etcd = cluster.EtcdConfig{Endpoints: hasty.Etcd.Endpoints, SessionTimeout: 2 * time.Second, ConnectTimeout: 3 * time.Second}
	c := lo.Must(client.Dial(r.ctx, hasty))
	defer c.Close()
	r.fails(c.Deactivate(r.ctx, "sales"), nil, "no Nimbus is running")
}

func TestRepeatedCallsChangeNothing(t *testing.T) {
	r := newRig(t)
	r.nimbus()
	r.supervisor()
	r.submit("words", 1)
	leader := control.Remote{Address: r.cluster().Nimbuses[0].Address, Security: lo.Must(r.config.ClientTLS())}
	for range 2 {
		file := lo.Must(os.Open(program))
		submission, err := leader.Submit(r.ctx, control.Submit{Request: "once", Name: "words", Size: lo.Must(file.Stat()).Size()}, file)
		file.Close()
		r.must(err)
		r.equal("submission", submission, uint64(2))
	}
	r.fails(leader.Order(r.ctx, control.Order{Name: "words", Submission: 1, Kill: true, Drop: true}), client.ErrRefused, "submitted again")
}

func TestAFenceHoldsAndNimbusStandsAgain(t *testing.T) {
	r := newRig(t)
	r.nimbus()
	r.supervisor()
	r.submit("words", 1)
	etcd := r.registry()
	old := lo.Must(control.Read(r.ctx, etcd)).Nimbuses[0]
	fenced := lo.Must(control.OpenFenced(r.ctx, r.config, old.Unchanged()))
	defer fenced.Close()
	r.must(registry.Put(r.ctx, fenced, etcd.Key("trial"), 1))

	// Its lease goes on, so its own clock tells it nothing.
	_, err := etcd.Etcd.Delete(r.ctx, old.Key)
	r.must(err)
	r.fails(registry.Put(r.ctx, fenced, etcd.Key("trial"), 2), control.ErrFenced)
	r.equal("the value", lo.Must(registry.Get[int](r.ctx, etcd, etcd.Key("trial"))).Value, 1)
	r.fails(fenced.Drop(r.ctx, "other"), control.ErrFenced)
	r.must(r.Deactivate(r.ctx, "words"))
}
