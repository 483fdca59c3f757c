//go:build linux || darwin

package client_test

import (
	"context"
	"crypto/tls"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/core/cluster"
	"github.com/galestream/gale/core/cluster/client"
	"github.com/galestream/gale/core/cluster/internal/control"
	"github.com/galestream/gale/core/cluster/internal/registry"
	"github.com/galestream/gale/core/cluster/nimbus"
	"github.com/galestream/gale/core/cluster/supervisor"
	"github.com/galestream/gale/test/devtest"
)

func (r *rig) write(path string, content []byte) string {
	r.must(os.WriteFile(path, content, 0o700))
	return path
}

func (r *rig) build(dir string) string {
	r.Helper()
	cmd := exec.Command("go", "build", "-ldflags=-s -w", "-o", filepath.Join(r.TempDir(), "program"))
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOWORK=off")
	if output, err := cmd.CombinedOutput(); err != nil {
		r.Fatalf("%v\n%s", err, output)
	}
	return cmd.Args[4]
}

func (r *rig) registry() *registry.Registry {
	opened := lo.Must(registry.Open(r.ctx, r.config))
	r.Cleanup(func() { opened.Close() })
	return opened
}

func TestBadSubmissionsChangeNothing(t *testing.T) {
	r := newRig(t, func(c *cluster.Config) {
		c.Nimbus.MaxBinarySize = 200 << 20
		c.Etcd.Compact = new(false) // compaction writes a key of its own
	})
	r.nimbus()
	r.fails(r.trySubmit("words", 1), client.ErrRefused, "no supervisor")
	r.supervisor()
	running := r.submit("words", 1)

	dir := t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	r.write(in("go.mod"), []byte("module plain\n"))
	r.write(in("main.go"), []byte("package main\nfunc main() {}\n"))
	r.must(devtest.BuildTo(in("local"), "core/cluster/client/testdata/local"))
	r.must(os.Truncate(r.write(in("huge"), nil), 1<<40))
	// Building for another system would take minutes, so only what the file says of itself is changed.
	foreign := strings.Repeat("z", len(runtime.GOOS))
	r.write(in("foreign"), []byte(strings.ReplaceAll(string(lo.Must(os.ReadFile(program))), "\tGOOS="+runtime.GOOS, "\tGOOS="+foreign)))

	etcd := r.registry()
	revision := func() int64 { return lo.Must(etcd.Range(r.ctx, "any")).Header.Revision }
	r.until("words", "is reported by its supervisor", func(client.Topology) bool {
		return lo.Must(control.Read(r.ctx, etcd)).Topologies[0].Processes[0].PID != 0
	})
	before, blobs := revision(), filesIn(r.config.Blobs)
	for _, test := range []struct {
		submission client.Submission
		causes     []string
	}{
		{client.Submission{Binary: in("missing")}, []string{"no such file"}},
		{client.Submission{Binary: dir}, []string{"not a Gale program"}},
		{client.Submission{Binary: r.write(in("empty"), nil)}, []string{"not a Gale program"}},
		{client.Submission{Binary: r.write(in("script"), []byte("#!/bin/sh\ntouch "+in("ran")))}, []string{"not a Gale program"}},
		{client.Submission{Binary: r.build(dir)}, []string{"plain is not a Gale program"}},
		{client.Submission{Binary: in("local")}, []string{"never joins", "cluster.FromEnv()"}},
		{client.Submission{Binary: in("foreign")}, []string{"built for " + foreign, "GOOS=" + runtime.GOOS}},
		{client.Submission{Binary: in("huge")}, []string{"1.0 TiB", "200 MiB"}},
		{client.Submission{Args: []string{"-alone", "-limit", "2"}}, []string{"never joined", "ended by itself"}},
		{client.Submission{Args: []string{"-from", "number"}}, []string{"exit status 1", `did you mean "numbers"`}},
		{client.Submission{Args: []string{"-nope"}}, []string{"exit status 2", "flag provided but not defined: -nope"}},
		{client.Submission{Args: []string{"-input", "absent.json"}}, []string{"absent.json: no such file", "relative path"}},
		{client.Submission{Args: []string{"-input=doc.go"}}, []string{`"doc.go" is a relative path`}},
		{client.Submission{Args: []string{"-input", "testdata/*/main.go"}}, []string{"is a relative path"}},
		{client.Submission{Args: []string{strings.Repeat("x", 1<<20)}}, []string{"the limit is"}},
		{client.Submission{Args: []string{"\xff"}}, []string{"UTF-8"}},
		{client.Submission{Workers: 3}, []string{"needs 3 slots", "2 in all"}},
		{client.Submission{Name: "other", Workers: 2}, []string{"needs 2 slots", "has 1 free slot"}},
		{client.Submission{Workers: -1}, []string{"-1 workers"}},
		{client.Submission{Name: "../words"}, []string{"cannot be a name"}},
	} {
		s := test.submission
		s.Name, s.Binary = lo.CoalesceOrEmpty(s.Name, "words"), lo.CoalesceOrEmpty(s.Binary, program)
		r.fails(r.Submit(r.ctx, s), client.ErrRefused, test.causes...)
	}
	r.equal("etcd's revision", revision(), before)
	r.equal("blobs", filesIn(r.config.Blobs), blobs)
	r.equal("workers", pids(r.topology("words")), pids(running))
	r.equal("Nimbus's files", len(filesIn(r.config.Dir)), 0)
	r.equal("the script ran", len(filesIn(in("ran"))), 0)
}

func TestAProgramThatNeverJoinsIsStopped(t *testing.T) {
	r := newRig(t, func(c *cluster.Config) { c.Nimbus.LaunchTimeout = 3 * time.Second })
	r.nimbus()
	r.supervisor()
	err := r.trySubmit("words", 1, "-alone", "-say", strings.Repeat("loud", 10_000))
	r.fails(err, client.ErrRefused, "never joined", "stopped after 3s")
	r.equal("a short message", len(err.Error()) < 4000, true)
}

func TestDaemonsAskForCredentials(t *testing.T) {
	tokenFile := filepath.Join(t.TempDir(), "token")
	r := newRig(t, func(c *cluster.Config) {
		c.Nimbus.Dashboard = cluster.DashboardConfig{Listen: ":0", TokenFile: tokenFile}
	})
	r.write(tokenFile, []byte("\uFEFFopen sesame\r\n"))
	r.nimbus()
	own := r.supervisor()
	get := func(security *tls.Config, url, token string) (int, error) {
		transport := &http.Transport{TLSClientConfig: security, DisableKeepAlives: true}
		request := lo.Must(http.NewRequestWithContext(r.ctx, http.MethodGet, url, nil))
		request.Header.Set("Authorization", "Bearer "+token)
		answer, err := transport.RoundTrip(request)
		if err != nil {
			return 0, err
		}
		_, err = io.Copy(io.Discard, answer.Body)
		answer.Body.Close()
		return answer.StatusCode, err
	}
	leader, token := r.cluster().Nimbuses[0], "open sesame"
	r.equal("on loopback", strings.HasPrefix(leader.Dashboard, "http://127.0.0.1:"), true)
	r.equal("with no token", lo.Must(get(nil, leader.Dashboard+"api/cluster", "")), http.StatusUnauthorized)
	r.equal("with the token", lo.Must(get(nil, leader.Dashboard+"api/cluster", token)), http.StatusOK)

	other := r.config
	other.Credentials = filepath.Join(t.TempDir(), "other")
	r.must(cluster.MakeCredentials(other.Credentials))
	tokenless := r.config
	for file, cause := range map[string]string{"": "needs nimbus.dashboard.token_file", r.write(tokenFile, []byte("\n")): "must hold the token"} {
		tokenless.Nimbus.Dashboard.TokenFile = file
		r.fails(nimbus.Run(r.ctx, tokenless), nil, cause)
	}

	member := lo.Must(r.config.ClientTLS())
	logs := "https://" + lo.Values(lo.Must(control.Read(r.ctx, r.registry())).Supervisors)[0].Value.Address + "/log?topology=..&slot=.."
	r.equal("a path for a name", lo.Must(get(member, logs, "")), http.StatusNotFound)
	r.fails(control.Remote{Address: leader.Address, Security: member}.Order(r.ctx, control.Order{Name: "words"}), client.ErrNotFound)
	for _, certificates := range [][]tls.Certificate{nil, lo.Must(other.ClientTLS()).Certificates} {
		stranger := member.Clone()
		stranger.Certificates = certificates
		_, err := get(stranger, logs, "")
		r.fails(err, nil)
		r.fails(control.Remote{Address: leader.Address, Security: stranger}.Order(r.ctx, control.Order{Name: "words"}), control.ErrUnavailable)
	}

	r.fails(supervisor.Run(r.ctx, own.config), nil, "a supervisor is running on")
	r.fails(supervisor.StopWorkers(r.ctx, own.config), nil, "a supervisor is running on")
	other.Credentials = ""
	for _, run := range []func(context.Context, cluster.Config) error{nimbus.Run, supervisor.Run} {
		r.fails(run(r.ctx, other), nil, "no credentials")
	}
}
