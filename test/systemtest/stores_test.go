//go:build linux

package systemtest

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/galestream/gale/test/devtest"
)

// A member is one of etcd's.
type member struct {
	*devtest.Process
	url, settings string
}

func (r *rig) startEtcd() {
	count := lo.Ternary(r.installed, 3, 1)
	first := devtest.FreePorts(2 * count)
	url := func(n int) string {
		return fmt.Sprintf("%s://%s:%d", lo.Ternary(r.plain, "http", "https"), r.host, first+n)
	}
	peers := lo.Times(count, func(i int) string { return fmt.Sprintf("etcd%d=%s", i, url(count+i)) })
	for i := range count {
		name := fmt.Sprint("etcd", i)
		settings := map[string]any{
			"name": name, "data-dir": r.in(name), "initial-cluster": strings.Join(peers, ","), "logger": "zap", "log-level": "error",
			"listen-client-urls": url(i), "advertise-client-urls": url(i), "enable-grpc-gateway": false,
			"listen-peer-urls": url(count + i), "initial-advertise-peer-urls": url(count + i),
		}
		if !r.plain {
			in := func(file string) string { return filepath.Join(r.config.Credentials, file) }
			security := map[string]any{"trusted-ca-file": in("ca.crt"), "cert-file": in("tls.crt"), "key-file": in("tls.key"), "client-cert-auth": true}
			settings["client-transport-security"], settings["peer-transport-security"] = security, security
		}
		r.members = append(r.members, &member{url: url(i), settings: r.write(r.in(name+".yaml"), lo.Must(json.Marshal(settings)))})
		r.config.Etcd.Endpoints = append(r.config.Etcd.Endpoints, url(i))
	}
	config := clientv3.Config{Endpoints: r.config.Etcd.Endpoints, Logger: zap.NewNop()}
	if !r.plain {
		config.TLS = lo.Must(r.config.ClientTLS())
	}
	r.etcd = lo.Must(clientv3.New(config))
	r.Cleanup(func() { r.etcd.Close() })
	r.revive(r.members...)
}

// revive starts members on what their folders hold, and waits until etcd has a leader.
func (r *rig) revive(members ...*member) {
	r.Helper()
	etcd := os.Getenv("GALE_TEST_ETCD")
	if !r.installed {
		etcd = program(r.T, etcdPackage)
	}
	for _, m := range members {
		m.Process = r.spawn(nil, etcd, "--config-file", m.settings)
	}
	r.etcdLeader()
}

// etcdLeader waits until all members follow one of them.
func (r *rig) etcdLeader() (leader *member) {
	r.Helper()
	r.until(func() error {
		ctx, cancel := context.WithTimeout(r.Context(), 5*time.Second)
		defer cancel()
		var followed []uint64
		leader = nil
		for _, m := range r.members {
			status, err := r.etcd.Status(ctx, m.url)
			if err != nil {
				return err
			}
			followed = append(followed, status.Leader)
			if status.Leader == status.Header.MemberId {
				leader = m
			}
		}
		return lo.Validate(leader != nil && len(slices.Compact(followed)) == 1, "etcd's members follow %v", followed)
	})
	return leader
}

// keys returns those in etcd that contain a text.
func (r *rig) keys(text string) (keys []string) {
	answer, err := r.etcd.Get(r.patience(), "/", clientv3.WithPrefix(), clientv3.WithKeysOnly())
	r.must(err)
	for _, kv := range answer.Kvs {
		if strings.Contains(string(kv.Key), text) {
			keys = append(keys, string(kv.Key))
		}
	}
	return keys
}

// objects returns the sizes of those in a folder of blobs whose names contain a text.
func (r *rig) objects(text string) map[string]int64 {
	sizes := map[string]int64{}
	walk(r.in("objects"), func(path string, size int64) {
		if name := strings.TrimPrefix(path, r.in("objects")); strings.Contains(name, text) {
			sizes[name] = size
		}
	})
	return sizes
}

func (r *rig) s3(args ...string) string {
	r.Helper()
	env := []string{"GALE_TEST_WEED=" + os.Getenv("GALE_TEST_WEED")}
	result := devtest.Run(r.T, env, "bash", append([]string{"../../.ci/s3", "--dir", r.in("s3")}, args...)...)
	if result.Code != 0 {
		r.Fatalf("s3 %q: exit %d\n%s", args, result.Code, result.Stderr)
	}
	return strings.TrimSpace(result.Stdout)
}

func (r *rig) startS3() {
	r.Cleanup(func() { r.s3("stop") })
	r.s3("--port", fmt.Sprint(devtest.FreePorts(8)), "start")
	r.config.Blobs, r.env = r.s3("url"), strings.Fields(r.s3("env"))
}

// s3Number reads one of the files in which the script keeps a number.
func (r *rig) s3Number(file string) int {
	return lo.Must(strconv.Atoi(strings.TrimSpace(string(lo.Must(os.ReadFile(r.in("s3", file)))))))
}

// breakBlobs has every call to the blob store fail until mend is called.
func (r *rig) breakBlobs() (mend func()) {
	if r.installed {
		r.s3("stop")
		return func() { r.s3("--port", fmt.Sprint(r.s3Number("port")), "start") }
	}
	leadTo := func(target string) {
		r.must(os.Symlink(target, r.in("link")))
		r.must(os.Rename(r.in("link"), r.config.Blobs))
	}
	leadTo(r.write(r.in("no-folder"), nil))
	return func() { leadTo(r.in("objects")) }
}
