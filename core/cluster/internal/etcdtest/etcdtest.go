// Package etcdtest runs real etcd servers inside a test, on loopback.
package etcdtest

import (
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"

	"github.com/galestream/gale/core/cluster/internal/credentials"
	"github.com/galestream/gale/core/cluster/internal/settings"
)

// Start runs one server until the test ends, and returns the settings of a cluster on it.
func Start(t testing.TB) settings.Config { return New(t, Options{}).Config }

// Options describes an etcd cluster. The zero value is one member with mutual TLS.
type Options struct {
	Members int
	// Plain leaves out TLS and the credentials.
	Plain bool
	// Quota is the size at which it stops taking writes, if not the default.
	Quota int64
}

// Etcd is a running etcd cluster. Its methods are for the test's own goroutine.
type Etcd struct {
	// Config has a folder for blobs, a local folder, credentials and short timeouts.
	Config settings.Config

	t       testing.TB
	configs []*embed.Config
	members []*embed.Etcd
}

// New runs an etcd cluster until the test ends.
func New(t testing.TB, options Options) *Etcd {
	t.Helper()
	dir := t.TempDir()
	config := settings.Config{
		Blobs: filepath.Join(dir, "blobs"), Dir: filepath.Join(dir, "local"),
		Etcd:   settings.Etcd{SessionTimeout: 3 * time.Second, ConnectTimeout: time.Minute},
		Nimbus: settings.Nimbus{SupervisorTimeout: 5 * time.Second, MonitorPeriod: 500 * time.Millisecond},
		Worker: settings.Worker{Wait: time.Second},
	}
	scheme := "http"
	security := transport.TLSInfo{}
	if !options.Plain {
		config.Credentials = filepath.Join(dir, "credentials")
		if err := credentials.Make(config.Credentials); err != nil {
			t.Fatal(err)
		}
		in := func(name string) string { return filepath.Join(config.Credentials, name) }
		scheme = "https"
		security = transport.TLSInfo{
			TrustedCAFile: in(credentials.CAFile), CertFile: in(credentials.CertFile), KeyFile: in(credentials.KeyFile), ClientCertAuth: true,
		}
	}

	e := &Etcd{t: t, members: make([]*embed.Etcd, max(1, options.Members))}
	urls := freeURLs(t, scheme, 2*len(e.members))
	var peers []string
	for i := range e.members {
		c := embed.NewConfig()
		place(c, dir, i, urls[2*i], urls[2*i+1])
		c.ClientTLSInfo = security
		c.PeerTLSInfo = security
		c.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
		c.UnsafeNoFsync = true
		c.EnableGRPCGateway = false
		c.QuotaBackendBytes = options.Quota
		e.configs = append(e.configs, c)
		peers = append(peers, c.Name+"="+c.ListenPeerUrls[0].String())
		config.Etcd.Endpoints = append(config.Etcd.Endpoints, c.ListenClientUrls[0].String())
	}
	for _, c := range e.configs {
		c.InitialCluster = strings.Join(peers, ",")
	}
	var err error
	if e.Config, err = config.Resolve(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		for i := range e.members {
			e.Stop(i)
		}
	})
	e.Restart()
	return e
}

// place gives a member its name, folder and addresses.
func place(c *embed.Config, dir string, member int, client, peer url.URL) {
	c.Name = fmt.Sprint("etcd", member)
	c.Dir = filepath.Join(dir, c.Name)
	c.ListenClientUrls = []url.URL{client}
	c.ListenPeerUrls = []url.URL{peer}
	c.AdvertiseClientUrls = c.ListenClientUrls
	c.AdvertisePeerUrls = c.ListenPeerUrls
}

func freeURLs(t testing.TB, scheme string, n int) (urls []url.URL) {
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = listener.Close() }()
		urls = append(urls, url.URL{Scheme: scheme, Host: listener.Addr().String()})
	}
	return urls
}

// Stop stops a member as a crash would, with no handing over of the lead.
func (e *Etcd) Stop(member int) {
	if m := e.members[member]; m != nil {
		m.Server.HardStop()
		m.Close()
		e.members[member] = nil
	}
}

// Restart starts the members that are stopped, with their data and ports, and waits until they serve.
func (e *Etcd) Restart() {
	e.t.Helper()
	for i, m := range e.members {
		if m == nil {
			var err error
			if e.members[i], err = embed.StartEtcd(e.configs[i]); err != nil {
				e.t.Fatal(err)
			}
		}
	}
	for _, m := range e.members {
		select {
		case <-m.Server.ReadyNotify():
		case <-time.After(time.Minute):
			e.t.Fatal("etcd did not start")
		}
	}
}

// AddLearner starts a member that has no vote yet, and returns its URL and its id.
func (e *Etcd) AddLearner(client *clientv3.Client) (endpoint string, id uint64) {
	e.t.Helper()
	c := new(*e.configs[0])
	urls := freeURLs(e.t, c.ListenClientUrls[0].Scheme, 2)
	place(c, filepath.Dir(c.Dir), len(e.members), urls[0], urls[1])
	c.InitialCluster = c.InitialCluster + "," + c.Name + "=" + urls[1].String()
	c.ClusterState = embed.ClusterStateFlagExisting
	added, err := client.MemberAddAsLearner(e.t.Context(), []string{urls[1].String()})
	if err != nil {
		e.t.Fatal(err)
	}
	e.configs = append(e.configs, c)
	e.members = append(e.members, nil)
	e.Restart()
	return urls[0].String(), added.Member.ID
}

// Leader returns the member that leads, or -1.
func (e *Etcd) Leader() int {
	for i, m := range e.members {
		if m != nil && m.Server.Leader() == m.Server.MemberID() {
			return i
		}
	}
	return -1
}
